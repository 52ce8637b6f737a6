"""Real CuPy, PyTorch, JAX and PyCUDA arrays; streams; huge sizes."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import workbench as wb
from workbench.arrays import to_numpy
from workbench.runtime import open_cuda

pytestmark = pytest.mark.gpu


@pytest.fixture
def cupy():
    module = pytest.importorskip("cupy")
    yield module
    module.get_default_memory_pool().free_all_blocks()
    wb.release_memory()


@pytest.fixture
def keys(rng):
    return rng.standard_normal((7, 3000)).astype(np.float32)


@pytest.fixture
def _no_host_transfers(monkeypatch):
    for transfer in "upload", "download":
        monkeypatch.setattr(f"workbench.runtime.cuda.CudaQueue.{transfer}", None)


def check_library(array, keys, to_host):
    for axis in -1, 0, None:
        order = np.argsort(keys, axis, kind="stable")
        results = wb.sort(array, axis), wb.argsort(array, axis), *wb.sort_pairs(array, array, axis)
        for result, expected in zip(
            results, (np.sort(keys, axis), order, *[np.sort(keys, axis)] * 2), strict=True
        ):
            assert type(result) is type(array)
            assert_array_equal(to_host(result), expected)
    maxima = wb.inclusive_scan(array, op="max")
    assert type(maxima) is type(array)
    assert_array_equal(to_host(maxima), np.maximum.accumulate(keys.ravel()))
    assert_array_equal(to_host(wb.inclusive_scan(array, 0, op="max")), np.maximum.accumulate(keys))
    assert_array_equal(to_host(wb.topk(array, 5)[0]), np.sort(keys)[:, :-6:-1])


@pytest.mark.parametrize("library", ["cupy", "torch", "jax.numpy", "pycuda.gpuarray"])
def test_the_family_on_each_library(library, rng):
    module = pytest.importorskip(library)
    if library.startswith("pycuda"):
        pytest.importorskip("pycuda.autoprimaryctx")
    to_device = getattr(module, "to_gpu", None) or module.asarray
    to_device = partial(to_device, device="cuda") if library == "torch" else to_device
    host, offsets = rng.integers(0, 900, 20_000, "i4"), np.int32([3, 3, 40, 15_000, 19_999])
    keys, distinct = to_device(host), to_device(np.arange(host.size, dtype="i4")[::-1].copy())

    def check(result, expected):
        assert type(result) is type(keys)
        assert_array_equal(to_numpy("result", result), expected)

    for given in offsets.tolist(), to_device(offsets):
        for function in wb.sort, wb.argsort, wb.exclusive_scan:
            check(function(keys, offsets=given), function(host, offsets=offsets, backend="numpy"))
    check(wb.lexsort([distinct, keys]), np.lexsort([-np.arange(host.size), host]))
    for pair in zip(
        wb.unique(keys, True, True, True), np.unique(host, True, True, True), strict=True
    ):
        check(*pair)
    check(wb.unique(distinct), np.arange(host.size))
    with pytest.raises(ValueError, match="offsets is on GPU 0, but keys is on the host"):
        wb.sort(host, offsets=to_device(offsets))


@pytest.mark.usefixtures("_no_host_transfers")
class TestLibraries:
    def test_cupy(self, cupy, keys):
        check_library(cupy.asarray(keys), keys, cupy.asnumpy)
        check_library(cupy.asarray(keys)[::-1, ::-3].T, keys[::-1, ::-3].T, cupy.asnumpy)

    def test_cupy_misaligned_and_in_place(self, cupy, keys):
        memory = cupy.empty(keys.nbytes + 1, np.uint8)
        memory[1:] = cupy.asarray(keys.ravel().view(np.uint8))
        array = cupy.ndarray(keys.shape, keys.dtype, memory.data + 1)
        assert wb.sort(array, out=array) is array
        assert memory[1:].get().tobytes() == np.sort(keys).tobytes()
        with pytest.raises(ValueError, match="out overlaps keys"):
            wb.sort(memory[1:], out=memory[:-1])
        with pytest.raises(ValueError, match="out is on the host, but keys is on GPU 0"):
            wb.sort(array, out=keys)
        with pytest.raises(ValueError, match="backend 'numpy' takes host arrays"):
            wb.sort(array, backend="numpy")

    def test_cupy_rows_of_values_and_argsort_in_place(self, cupy, rng):
        keys, rows = rng.integers(0, 999, 50_000), rng.random((50_000, 5), np.float32)
        order = np.argsort(keys, kind="stable")
        array, values = cupy.asarray(keys), cupy.asarray(rows)
        wb.sort_pairs(array, values, out=(None, values))
        assert_array_equal(values.get(), rows[order])
        assert_array_equal(wb.argsort(array, out=array).get(), order)

    def test_torch(self, torch, keys):
        tensor = torch.tensor(keys, device="cuda", requires_grad=True)
        check_library(tensor, keys, lambda result: result.cpu().numpy())
        check_library(tensor.T[::2], keys.T[::2], lambda result: result.cpu().numpy())
        assert wb.sort(tensor).device == tensor.device
        assert wb.argsort(tensor, dtype=torch.int32).dtype == torch.int32

    def test_jax(self, jax, keys):
        array = jax.numpy.asarray(keys)
        check_library(array, keys, np.asarray)
        assert wb.sort(array).devices() == array.devices()
        assert not np.asarray(jax.numpy.zeros(keys.shape, keys.dtype)).any()
        with pytest.raises(ValueError, match="out is read-only"):
            wb.sort(array, out=array)

    def test_pycuda(self, keys):
        from pycuda import driver, gpuarray

        with open_cuda().activated():
            check_library(gpuarray.to_gpu(keys), keys, lambda result: result.get())
            swapped = wb.sort(gpuarray.to_gpu(keys.astype(">f4")), stream=driver.Stream())
            driver.Context.synchronize()
            assert_array_equal(swapped.get(), np.sort(keys))

    @pytest.mark.parametrize(
        "protocol", [["__cuda_array_interface__"], ["__dlpack__", "__dlpack_device__"]]
    )
    def test_any_array_with_a_protocol(self, cupy, keys, protocol):
        array = cupy.asarray(keys)[:, ::2]
        result = wb.sort(SimpleNamespace(**{name: getattr(array, name) for name in protocol}))
        assert_array_equal(cupy.asarray(result).get(), np.sort(keys[:, ::2]))


@pytest.mark.parametrize("axis", [-1, 0, None])
def test_jax_in_column_major_layout(jax, rng, axis):
    from jax.experimental.layout import Format, Layout

    keys = rng.standard_normal((300, 200)).astype(np.float32)
    sharding = jax.sharding.SingleDeviceSharding(jax.devices()[0])
    array = jax.device_put(jax.numpy.asarray(keys), Format(Layout((1, 0)), sharding))
    assert array.format.layout.major_to_minor == (1, 0)
    assert_array_equal(wb.sort(array, axis), np.sort(keys, axis))


def test_jax_in_pinned_host_memory(jax, keys):
    pinned = jax.sharding.SingleDeviceSharding(jax.devices()[0], memory_kind="pinned_host")
    result = wb.sort(jax.device_put(keys, pinned))
    assert result.sharding.memory_kind == "pinned_host"
    assert_array_equal(result, np.sort(keys))


def test_pycuda_contexts_in_turn_though_their_handles_are_reused():
    script = """
import numpy as np, pycuda.driver, pycuda.gpuarray, workbench as wb
pycuda.driver.init()
keys = np.arange(3000, dtype=np.float32)
for _ in range(6):
    context = pycuda.driver.Device(0).make_context()
    print((wb.sort(pycuda.gpuarray.to_gpu(keys[::-1].copy())).get() == keys).all())
    context.pop()
    context.detach()
wb.release_memory()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr, done.returncode) == ("True\n" * 6, "", 0)


def test_pycuda_arrays_in_a_context_of_their_own():
    script = """
import numpy as np, pycuda.autoinit, pycuda.gpuarray, workbench as wb
keys = np.arange(3000, dtype=np.float32)
array = pycuda.gpuarray.to_gpu(keys[::-1].copy())
wb.sort(array, out=array)
print((array.get() == keys).all(), (wb.sort(keys) == wb.sort(array).get()).all())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr, done.returncode) == ("True True\n", "", 0)


@pytest.mark.parametrize("passed", ["current", "object", "handle", "another"])
def test_the_sort_waits_for_keys_still_being_written(torch, passed):
    source = torch.randn(100_000, device="cuda")
    keys, stream, another = torch.zeros_like(source), torch.cuda.Stream(), torch.cuda.Stream()
    given = {"current": None, "object": stream, "handle": stream.cuda_stream, "another": another}[
        passed
    ]
    with torch.cuda.stream(stream):
        wb.sort(keys, stream=given).clone()  # Loading a kernel or growing a pool may wait.
        torch.cuda.synchronize()
        torch.cuda._sleep(400_000_000)
        keys.copy_(source)
        result = wb.sort(keys, stream=given)
        assert not stream.query(), "the call waited for the device"
    with torch.cuda.stream(another if passed == "another" else stream):
        read_on_the_stream = result.clone()
    torch.cuda.synchronize()
    assert torch.equal(read_on_the_stream, source.sort().values)


def test_threads_with_streams_of_their_own(cupy):
    def sorts_well(seed):
        with cupy.cuda.Stream(non_blocking=True):
            host = np.random.default_rng(seed).random(300_000 + seed, np.float32)
            results = [wb.sort(cupy.asarray(host)) for _ in range(10)]
            return all(np.array_equal(result.get(), np.sort(host)) for result in results)

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(sorts_well, range(12)))


def test_scratch_for_host_arrays_is_reused_and_can_be_released():
    gpu, keys = open_cuda(), np.zeros(2**24, np.float32)
    wb.release_memory()
    wb.sort(keys)
    held = gpu.memory.held_bytes()
    for _ in range(5):
        wb.sort(keys)
    assert keys.nbytes < held == gpu.memory.held_bytes()
    wb.release_memory()
    assert gpu.memory.held_bytes() == 0


@pytest.mark.whole_gpu
@pytest.mark.parametrize(
    ("count", "operation"),
    [
        (2**28 + 1024, "uint32_keys"),
        (2**29 + 5, "uint64_keys"),
        (2**31 + 77, "uint32_pairs"),
        (2**32 + 12_345, "uint32_keys"),
    ],
)
def test_huge_sorts(cupy, count, operation):
    from workbench.arrays.rearrange import number_items
    from workbench.subjects.inputs import generate
    from workbench.subjects.sort_check import is_sorted

    dtype, kind = operation.split("_")
    nbytes = count * (np.dtype(dtype).itemsize + 4 * (kind == "pairs"))
    if 3.4 * nbytes > open_cuda().device.total_memory():
        pytest.skip("this GPU is too small")
    keys = cupy.empty(count, dtype)
    with open_cuda().queue() as queue:
        generate(queue, keys.data.ptr, "uniform", keys.dtype, count)
        if kind == "pairs":
            values = cupy.empty(count, np.uint32)
            number_items(queue, values.data.ptr, 4, 1, count)
            result, order = wb.sort_pairs(keys, values, out=(None, values))
        else:
            result, order = wb.sort(keys), None
        indices = 0 if order is None else order.data.ptr
        arrays = {"input": keys.data.ptr, "sorted": result.data.ptr, "indices": indices}
        assert is_sorted(queue, keys.dtype, 4, count, **arrays)


@pytest.mark.whole_gpu
def test_scan_of_over_2_to_the_32_items(cupy):
    count = 2**32 + 12_345
    totals = wb.inclusive_scan(cupy.ones(count, np.uint8))
    assert totals[:: 2**20].get().tolist() == list(range(1, count + 1, 2**20))
    assert_array_equal(totals[-20_000:].get(), np.arange(count - 19_999, count + 1))
