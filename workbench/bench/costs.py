"""What a call costs besides its time on the device: its scratch, and a new process's first sort."""

import subprocess
import sys
from collections.abc import Iterator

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


def costs() -> Iterator[str]:
    for name in ("sort", "sort_pairs", "argsort"):
        (row,) = configurations(name, dtype="uint32", size=LARGE_SIZE)
        assert isinstance(row.primitive, OperationSubject)
        scratch = loaded_job(open_cuda(), row.primitive.operation(row.workload)).scratch_bytes
        yield f"scratch, {name} of uint32: {scratch / LARGE_SIZE:.2f} bytes a key"
    command = [sys.executable, "-c", _FIRST_SORT]
    _, warm = (subprocess.run(command, capture_output=True, check=True).stdout for _ in range(2))
    yield f"import and first sort in a new process, with a warm cache: {float(warm):.0f} ms"
