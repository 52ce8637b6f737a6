"""Scratch comes from the array's own library, and idle caches give way when the GPU is full."""

import gc
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import workbench as wb
from workbench.runtime import open_cuda

pytestmark = [pytest.mark.gpu, pytest.mark.whole_gpu]

COUNT = 2**24
NBYTES = 4 * COUNT


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.fixture(autouse=True)
def _empty_caches(cupy, torch):
    def empty():
        gc.collect()
        cupy.get_default_memory_pool().free_all_blocks()
        torch.cuda.empty_cache()
        wb.release_memory()

    empty()
    yield
    empty()


@pytest.fixture
def keys():
    return np.arange(COUNT, dtype=np.int32)[::-1].copy()


def our_own_bytes():
    return open_cuda().memory.held_bytes()


def all_but(cupy, nbytes):
    return max(cupy.cuda.runtime.memGetInfo()[0] - nbytes, 0)


@pytest.mark.parametrize("current_device", [0, 1])
def test_scratch_shows_in_pytorchs_statistics(torch, keys, current_device, monkeypatch):
    tensor = torch.tensor(keys, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    with monkeypatch.context() as patch:
        patch.setattr(torch._C, "_cuda_getDevice", lambda: current_device)
        wb.sort(tensor, out=tensor)
    assert torch.cuda.max_memory_allocated() - before >= NBYTES
    assert (torch.cuda.memory_allocated(), our_own_bytes()) == (before, 0)


def test_scratch_shows_in_cupys_statistics(cupy, keys):
    pool = cupy.cuda.MemoryPool()
    array = cupy.asarray(keys)
    with cupy.cuda.using_allocator(pool.malloc):
        wb.sort(array, out=array)
    assert pool.total_bytes() >= NBYTES
    assert (pool.used_bytes(), our_own_bytes()) == (0, 0)
    assert_array_equal(array.get(), keys[::-1])


def test_scratch_obeys_pytorchs_limit(torch, keys):
    tensor = torch.tensor(keys, device="cuda")
    limit = torch.cuda.memory_reserved() + NBYTES // 2
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(MemoryError, match=r"cannot be had: .*out of memory"):
            wb.sort(tensor, out=tensor)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert_array_equal(tensor.cpu().numpy(), keys)


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_a_capture_that_finds_no_room_says_so_and_is_not_spoilt(cupy, torch, library):
    """The input is one item many times over, so that it needs no room itself."""
    one = cupy.zeros(1, np.int32) if library == "cupy" else torch.zeros(1, device="cuda").int()
    keys = (cupy if library == "cupy" else torch).broadcast_to(one, (2**38,))
    wb.sort(one)
    refusal = pytest.raises(MemoryError, match="are free")
    if library == "torch":
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()), refusal:
            one += 1
            wb.sort(keys)
        graph.replay()
    else:
        with cupy.cuda.Stream() as stream:
            one += 0  # CuPy compiles this before the capture.
            stream.begin_capture()
            with refusal:
                one += 1
                wb.sort(keys)
            stream.end_capture().launch()
            stream.synchronize()
    assert one.item() == 1


def test_scratch_obeys_cupys_limit(cupy, keys):
    array, pool = cupy.asarray(keys), cupy.cuda.MemoryPool()
    pool.set_limit(size=NBYTES // 2)
    refusal = pytest.raises(MemoryError, match=r"cannot be had: .*limit set to")
    with cupy.cuda.using_allocator(pool.malloc), refusal:
        wb.sort(array, out=array)
    assert_array_equal(array.get(), keys)


@pytest.mark.parametrize("cache", ["cupy", "torch"])
@pytest.mark.parametrize("library", ["cupy", "torch", "numpy"])
def test_a_sort_runs_while_an_idle_cache_holds_the_free_memory(cupy, torch, keys, cache, library):
    array, to_host = {
        "cupy": lambda: (cupy.asarray(keys), cupy.asnumpy),
        "torch": lambda: (torch.tensor(keys, device="cuda"), lambda each: each.cpu().numpy()),
        "numpy": lambda: (keys, np.asarray),
    }[library]()
    wb.sort(keys, backend="cuda")  # Its kernels need room too.
    wb.release_memory()
    if cache == "cupy":
        cupy.empty(all_but(cupy, NBYTES // 2), np.uint8)
    else:
        torch.empty(all_but(cupy, NBYTES // 2), dtype=torch.uint8, device="cuda")
    assert cupy.cuda.runtime.memGetInfo()[0] < NBYTES
    assert_array_equal(to_host(wb.sort(array, backend="cuda")), keys[::-1])


@pytest.mark.parametrize("library", ["cupy", "interface"])
@pytest.mark.parametrize("free_bytes", [500_000_000, 580_000_000, 602_000_000])
def test_with_barely_enough_memory_it_runs_or_the_message_adds_up(cupy, library, free_bytes):
    array = cupy.arange(2**27, 0, -1, dtype=np.int32)
    given = array
    if library == "interface":  # whose scratch is our own
        given = type("Foreign", (), {"__cuda_array_interface__": array.__cuda_array_interface__})()
    wb.sort(array)
    cupy.get_default_memory_pool().free_all_blocks()
    ballast = cupy.cuda.Memory(all_but(cupy, free_bytes))
    try:
        wb.sort(given, out=given)
        refusal = None
    except MemoryError as error:
        refusal = str(error)
    del ballast
    if refusal is None:
        assert array[:: 2**20].get().tolist() == list(range(1, 2**27, 2**20))
    else:
        needed, free = (int(n.replace(",", "")) for n in re.findall(r"\d[\d,]{5,}", refusal)[:2])
        assert needed > free or (free - needed < 8 << 20 and "cannot be had" in refusal)


def test_a_gpu_that_was_too_full_to_open_is_used_once_it_has_room(cupy):
    script = """
import numpy as np, workbench as wb
from workbench import runtime
for _ in range(2):
    input()
    print(wb.sort(np.int32([2, 1])), len(runtime._gpus), flush=True)
"""
    wb.sort(np.int32([2, 1]), backend="cuda")
    ballast = cupy.cuda.Memory(all_but(cupy, NBYTES))  # A context takes several times this.
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as child:
        print(file=child.stdin, flush=True)
        first = child.stdout.readline()
        del ballast
        second, warning = child.communicate("\n")
    assert (first, second) == ("[1 2] 0\n", "[1 2] 1\n")
    assert "workbench is using NumPy" in warning


def test_too_little_memory(cupy):
    keys = cupy.empty(cupy.cuda.runtime.memGetInfo()[0] * 6 // 10 // 4, np.uint32)
    keys[:3] = cupy.asarray([3, 1, 2])
    with pytest.raises(MemoryError, match=r"[\d,]+ more bytes .* but [\d,]+ are free"):
        wb.sort(keys, out=keys)
    assert keys[:3].tolist() == [3, 1, 2]
    assert wb.sort(keys[:3]).tolist() == [1, 2, 3]
    with pytest.raises(MemoryError, match="are free"):
        wb.sort(keys)
