"""A device-wide inclusive sum, in the items' own type."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.policies import WARP_THREADS, ScanPolicy
from workbench.runtime import Backend, Queue
from workbench.scan.job import ScanJob, ScanProblem, plan_scan
from workbench.subjects.jobs import JobPrimitive
from workbench.subjects.verification import require_same, sum_tolerance
from workbench.subjects.workload import Input, Workload


class Scan(JobPrimitive[ScanPolicy]):
    name = "scan"
    default = ScanPolicy()

    def job(self, backend: Backend, policy: ScanPolicy, workload: Workload) -> ScanJob:
        return plan_scan(
            backend, ScanProblem(workload.dtype, workload.dtype, workload.size), policy
        )

    def launcher(
        self, job: ScanJob, queue: Queue, source: int, target: int, scratch: int
    ) -> Callable[[], None]:
        return partial(job.enqueue, queue, source, target, scratch)

    def expected(self, source: Input) -> NDArray[Any]:
        dtype = source.workload.dtype
        exact = np.float64 if dtype.kind == "f" else dtype
        return source.reference("summed", lambda: np.cumsum(source.host, dtype=exact).astype(dtype))

    def check(self, actual: NDArray[Any], policy: ScanPolicy, source: Input) -> None:
        tiles = source.workload.size // policy.tile_items
        tolerance = sum_tolerance(source.host, tiles + 2 * (policy.items_per_thread + WARP_THREADS))
        require_same(actual, self.expected(source), tolerance=tolerance)
