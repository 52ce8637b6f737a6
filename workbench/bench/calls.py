"""The suites that time whole calls by the clock, beside CuPy and PyTorch; and a call's costs."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.bench.operations import Operation
from workbench.bench.results import Result
from workbench.runtime import DeviceError
from workbench.sort import argsort, sort, sort_pairs
from workbench.subjects.inputs import generate, suits

if TYPE_CHECKING:
    from workbench.runtime.cuda import Cuda

ROW_ITEMS = 2**24
ROW_LENGTHS = tuple(2**power for power in range(4, 21, 2))
HOST_SIZE = 2**26

# The CUDA context is made before the clock starts: its cost is the driver's, whoever asks for it.
_FIRST_SORT = """
import time, numpy, cuda.bindings.driver as cu
keys = numpy.random.default_rng(0).integers(0, 2**31, 2**20, "int32")
cu.cuInit(0), cu.cuDevicePrimaryCtxRetain(0)
start = time.perf_counter()
from workbench.sort import sort
sort(keys, backend="cuda")
print(1000 * (time.perf_counter() - start))
"""


def library_cells(
    gpu: "Cuda", operation: Operation, size: int, inputs: Sequence[str]
) -> Iterator[Result]:
    """Each library's own sort beside ours, on its own arrays. Both allocate their results."""
    peers = {"CuPy": _cupy_calls, "PyTorch": _torch_calls}
    for peer, calls in peers.items():
        if operation.kind == "pairs" or not find_spec(peer.lower().removeprefix("py")):
            continue
        for name in inputs:
            if suits(name, operation.dtype) and (pair := calls(gpu, operation, size, name)):
                yield Result("calls", operation.name, name, size, *_race(gpu, peer, *pair))


def _cupy_calls(gpu: "Cuda", operation: Operation, size: int, name: str) -> tuple[Any, ...]:
    import cupy

    keys = cupy.empty(size, operation.dtype)
    with gpu.queue() as queue:
        generate(queue, keys.data.ptr, name, operation.dtype, size)
    ours, theirs = (sort, cupy.sort) if operation.kind == "keys" else (argsort, cupy.argsort)
    return partial(ours, keys), partial(theirs, keys), partial(cupy.array_equal, equal_nan=True)


def _torch_calls(gpu: "Cuda", operation: Operation, size: int, name: str) -> tuple[Any, ...]:
    import torch

    if operation.dtype.kind == "u":  # torch.sort has no unsigned keys wider than a byte.
        return ()
    keys = torch.empty(size, dtype=getattr(torch, operation.dtype.name), device="cuda")
    with gpu.queue() as queue:
        generate(queue, keys.data_ptr(), name, operation.dtype, size)
    same = partial(torch.allclose, rtol=0, atol=0, equal_nan=True)
    if operation.kind == "keys":
        return partial(sort, keys), lambda: torch.sort(keys).values, same
    return partial(argsort, keys), partial(torch.argsort, keys, stable=True), torch.equal


def row_cells(gpu: "Cuda") -> Iterator[Result]:
    """torch.sort always finds the indices too, so it is also set beside our argsort."""
    if not find_spec("torch"):
        return
    import torch

    for length in ROW_LENGTHS:
        rows = torch.randn(ROW_ITEMS // length, length, device="cuda")
        for name, ours, part, stable in ("keys", sort, 0, False), ("argsort", argsort, 1, True):
            theirs = partial(torch.sort, rows, dim=-1, stable=stable)
            same = partial(lambda part, a, b: torch.equal(a, b[part]), part)
            times = _race(gpu, "PyTorch", partial(ours, rows), theirs, same)
            yield Result("rows", f"float32_{name}", "normal", length, *times)


def host_cells(gpu: "Cuda") -> Iterator[Result]:
    if not find_spec("cupy"):
        return
    import cupy

    keys = np.random.default_rng(0).integers(-(2**31), 2**31, HOST_SIZE, np.int32)
    ours = partial(sort, keys, backend="cuda")
    times = _race(
        gpu, "CuPy", ours, lambda: cupy.asnumpy(cupy.sort(cupy.asarray(keys))), np.array_equal
    )
    yield Result("host", "int32_keys", "uniform", HOST_SIZE, *times)


def costs(gpu: "Cuda") -> Iterator[str]:
    """Lines on the scratch that a large sort keeps, and on a new process's first sort."""
    import pycuda.gpuarray

    with gpu.activated():
        keys, values = (pycuda.gpuarray.zeros(HOST_SIZE, np.uint32) for _ in range(2))
        calls = {
            "sort of uint32": (partial(sort, keys), keys.nbytes),
            "sort_pairs of uint32 and uint32": (partial(sort_pairs, keys, values), 2 * keys.nbytes),
            "argsort of uint32 to int64": (partial(argsort, keys), 3 * keys.nbytes),
        }
        for name, (call, nbytes) in calls.items():
            gpu.peak_scratch_bytes()
            call()
            yield f"scratch, {name}: {gpu.peak_scratch_bytes() / nbytes:.3f} of the keys and values"
    command = [sys.executable, "-c", _FIRST_SORT]
    _, warm = (subprocess.run(command, capture_output=True, check=True).stdout for _ in range(2))
    yield f"import and first sort in a new process, with a warm cache: {float(warm):.0f} ms"


def _race(
    gpu: "Cuda",
    peer: str,
    ours: Callable[[], Any],
    theirs: Callable[[], Any],
    same: Callable[..., Any],
) -> tuple[float, str, float]:
    """Our median milliseconds, the peer's name and its median, each until the device is done."""
    if not same(ours(), theirs()):
        raise DeviceError(f"our result differs from {peer}'s")
    rounds: list[list[float]] = []
    with gpu.queue() as queue:

        def timed(call: Callable[[], Any]) -> float:
            queue.synchronize()
            start = time.perf_counter()
            call()
            queue.synchronize()
            return 1000 * (time.perf_counter() - start)

        while len(rounds) < 3 or (len(rounds) < 51 and sum(map(sum, rounds)) < 20):
            rounds.append([timed(ours), timed(theirs)])
    ms, peer_ms = map(statistics.median, zip(*rounds, strict=True))
    return ms, peer, peer_ms
