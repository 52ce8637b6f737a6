"""What a call costs besides its time on the device: its scratch, and a process's first calls."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from tempfile import TemporaryDirectory

from workbench.bench.suites import LARGE_SIZE
from workbench.measure import configurations
from workbench.operations.call import loaded_job
from workbench.runtime import open_cuda
from workbench.subjects.operations import OperationSubject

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
_GROWING_ARGSORTS = """
import sys, timeit, numpy
from workbench.sort import argsort
backend, *sizes = sys.argv[1:]
if backend == "cuda":
    import cuda.bindings.driver as cu
    cu.cuInit(0), cu.cuDevicePrimaryCtxRetain(0)
for size in sizes:
    keys = numpy.random.default_rng(0).standard_normal(int(size), "float32")
    first, again = timeit.repeat(lambda: argsort(keys, backend=backend), repeat=2, number=1)
    print(first, again)
"""
_GROWING_SIZES = tuple(round(10 ** (half / 2)) for half in range(6, 17))


def cold_calls(sizes: Sequence[int], backend: str) -> list[tuple[float, float]]:
    """The seconds of each size's first argsort and its second, from an empty cache."""
    with TemporaryDirectory() as cache:
        printed = subprocess.check_output(
            [sys.executable, "-c", _GROWING_ARGSORTS, backend, *map(str, sizes)],
            env=os.environ | {"WORKBENCH_CACHE_DIR": cache},
        )
    return [(float(first), float(again)) for first, again in map(bytes.split, printed.splitlines())]


def costs() -> Iterator[str]:
    for name in ("sort", "sort_pairs", "argsort"):
        (row,) = configurations(name, dtype="uint32", size=LARGE_SIZE)
        assert isinstance(row.primitive, OperationSubject)
        scratch = loaded_job(open_cuda(), row.primitive.operation(row.workload)).scratch_bytes
        yield f"scratch, {name} of uint32: {scratch / LARGE_SIZE:.2f} bytes a key"
    command = [sys.executable, "-c", _FIRST_SORT]
    _, warm = (subprocess.run(command, capture_output=True, check=True).stdout for _ in range(2))
    yield f"import and first sort in a new process, with a warm cache: {float(warm):.0f} ms"
    calls = cold_calls(_GROWING_SIZES, "cuda")
    stalls, longest = sum(first - again for first, again in calls), max(calls)[0]
    yield f"stalls of float32 argsorts of 10^3 to 10^8 keys, from an empty cache: {stalls:.1f} s"
    yield f"the longest of those first calls: {longest:.1f} s"
