import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from workbench import PolicyError, sort
from workbench.runtime import (
    BackendUnavailableError,
    CompileError,
    DeviceError,
    Program,
    backend_name,
    open_backend,
    toolchain,
)
from workbench.runtime.emulator import Emulator
from workbench.runtime.nvcc import compile_offline

HERE = Path(__file__).parent
KERNELS = Program("#include <runtime_kernels.cuh>\n", (HERE,))


def run(backend, name, threads=1, index=0, program=KERNELS):
    kernel = backend.kernel(program, name)
    with backend.queue() as queue:
        output = queue.allocate(256)
        queue.launch(kernel, 1, threads, output, index)
        return queue.to_host(output, 64, np.int32)


def test_grids_and_blocks_of_three_dimensions(backend):
    places = np.indices((2, 3, 4, 3, 2, 7))
    expected = 9_000_000 + np.tensordot(10 ** np.arange(5, -1, -1), places, 1)
    kernel = backend.kernel(KERNELS, "coordinates")
    with backend.queue() as queue:
        output = queue.allocate(4 * expected.size)
        queue.launch(kernel, (4, 3, 2), (7, 2, 3), output, 9_000_000 << 32)
        np.testing.assert_array_equal(queue.to_host(output, expected.shape, np.int32), expected)


@pytest.mark.parametrize("size", [2, 1001, 9_000_001])  # The last goes in several pieces.
def test_upload_fill_copy_and_download(backend, rng, size):
    data = rng.integers(0, 256, 2 * size, dtype=np.uint8)[::2]
    with backend.queue() as queue:
        source, target = queue.to_device(data), queue.allocate(size)
        queue.fill(target, 7, size)
        queue.copy(target + 1, source + 1, size - 1)
        result = queue.to_host(target, size, np.uint8)
    assert source % 256 == target % 256 == 0
    assert result[0] == 7
    assert np.array_equal(result[1:], data[1:])


def test_dynamic_shared_memory_past_48_kb_from_several_threads(backend):
    def reverse(first):
        items = np.arange(first, first + 15000, dtype=np.int32)
        kernel = backend.kernel(KERNELS, "reverse")
        with backend.queue() as queue:
            address = queue.to_device(items)
            queue.launch(kernel, 1, 96, address)
            return np.array_equal(queue.to_host(address, items.shape, items.dtype), items[::-1])

    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(reverse, range(8)))


def test_too_much_shared_memory_is_refused(backend):
    with pytest.raises(PolicyError, match="300,000 bytes of shared memory"):
        backend.kernel(KERNELS, "greedy")


def test_an_unknown_kernel_is_named(backend):
    with pytest.raises(CompileError, match="named 'missing'"):
        backend.kernel(KERNELS, "missing")


def test_a_compile_error_carries_the_compilers_message(backend):
    with pytest.raises(CompileError, match="no_such_header"):
        backend.compile(Program("#include <no_such_header.cuh>\n"))


def test_an_offline_compile_error_is_not_cached_as_a_result():
    for _ in range(2):
        with pytest.raises(CompileError, match="no_such_header"):
            compile_offline(Program("#include <no_such_header.cuh>\n"), "sm_90")


def answering(number, folder):
    """The same source each time; only a header that it reaches through another one changes."""
    (folder / "outer.cuh").write_text('#include "inner.cuh"\n')
    (folder / "inner.cuh").write_text(f"#define ANSWER {number}\n")
    return Program("#include <answer.cuh>\n", (HERE, folder))


def test_a_changed_header_is_compiled_again(backend, tmp_path):
    for number in (1234, 5678, 1234):
        assert run(backend, "answer", program=answering(number, tmp_path))[0] == number


def test_a_changed_header_is_compiled_again_offline(tmp_path):
    for number in (1234, 5678):
        assert f", {number};" in compile_offline(answering(number, tmp_path), "sm_90").ptx


def test_the_cache_serves_only_the_same_compiler_and_gpu(monkeypatch):
    def compile_everywhere():
        Emulator().compile(KERNELS)
        return compile_offline(KERNELS, "sm_90")

    def refuse(*command, **options):
        raise CompileError("compiled again")

    first = compile_everywhere()
    monkeypatch.setattr(toolchain, "run", refuse)
    assert compile_everywhere() == first
    with pytest.raises(CompileError, match="compiled again"):
        compile_offline(KERNELS, "sm_88")
    with monkeypatch.context() as patch:
        patch.setenv("NVCC_APPEND_FLAGS", "--use_fast_math")
        with pytest.raises(CompileError, match="compiled again"):
            compile_offline(KERNELS, "sm_90")

    monkeypatch.setattr(toolchain, "version", lambda compiler: "another release")
    with pytest.raises(CompileError, match="compiled again"):
        compile_offline(KERNELS, "sm_90")
    with pytest.raises(CompileError, match="compiled again"):
        Emulator().compile(KERNELS)


def test_a_sort_of_a_new_size_reuses_the_loaded_kernels(backend, monkeypatch):
    keys = np.arange(30, dtype=np.int32)
    sort(keys[:20], backend=backend.name)
    monkeypatch.setattr(type(backend), "kernel", None)
    np.testing.assert_array_equal(sort(keys[::-1], backend=backend.name), keys)


def test_offline_resources_count_static_and_dynamic_shared_memory():
    resources = compile_offline(KERNELS, "sm_90").resources
    shared = [resources[name].shared_bytes for name in ("reverse", "no_barrier", "write_at")]
    assert shared == [60_000, 256, 0]
    assert all(0 < each.registers < 256 for each in resources.values())


@pytest.mark.parametrize(
    ("name", "index", "reason"),
    [
        ("write_at", 64, "outside its buffers"),
        ("write_at", -1, "outside its buffers"),
        ("misaligned", 0, "misaligned address"),
        ("trap", 0, "trapped"),
        ("wrong_mask", 0, "missing from the mask"),
        ("deadlock", 0, "deadlock"),
    ],
)
def test_the_emulator_reports_a_fault_and_goes_on(name, index, reason):
    with pytest.raises(DeviceError, match=f"{name}: .*{reason}"):
        run(Emulator(), name, threads=32, index=index)
    assert run(Emulator(), "write_at", index=63)[63] == 1


@pytest.mark.parametrize(
    ("positional", "named", "message"),
    [
        ([0], {}, r"takes 2 arguments \(output, base\), not 1"),
        ([0, np.int32(1)], {}, "base of coordinates is int64, but its argument is int32"),
        ([], {"output": 0}, "do not fit coordinates: base is missing"),
        ([], {"output": 0, "bias": 0}, "do not fit coordinates: base is missing; bias is unknown"),
        ([], {"output": 0, "base": 2**63}, "do not fit coordinates: base is int64, which cannot"),
    ],
)
def test_arguments_that_do_not_fit_are_named(backend, positional, named, message):
    with backend.queue() as queue, pytest.raises(TypeError, match=message):
        queue.launch(backend.kernel(KERNELS, "coordinates"), 1, 1, *positional, **named)


def test_a_missing_barrier_gives_a_wrong_result_in_the_emulator():
    assert not np.array_equal(run(Emulator(), "no_barrier", threads=64), np.arange(63, -1, -1))


def test_scrambled_lanes_take_their_turns_in_a_seeded_order():
    def tickets(emulator):
        return run(emulator, "take_tickets", threads=32)[:32].tolist()

    first, again, other = (tickets(Emulator(seed, scramble_lanes=True)) for seed in (1, 1, 2))
    assert tickets(Emulator()) == sorted(first) == list(range(32))
    assert sorted(first) != first == again != other


def test_back_ends_by_name_and_by_environment(monkeypatch):
    monkeypatch.setenv("WORKBENCH_BACKEND", "")
    assert backend_name(None) is None
    monkeypatch.setenv("WORKBENCH_BACKEND", " Emulator")
    assert (backend_name(None), backend_name("CUDA")) == ("emulator", "cuda")
    monkeypatch.setenv("WORKBENCH_BACKEND", "opencl")
    with pytest.raises(ValueError, match="WORKBENCH_BACKEND is 'opencl': choose cuda, emulator"):
        backend_name(None)


def test_cuda_asked_for_by_name_raises_without_pycuda(monkeypatch):
    monkeypatch.setitem(sys.modules, "pycuda.driver", None)
    with pytest.raises(BackendUnavailableError, match="PyCUDA"):
        open_backend("cuda", device=99)
