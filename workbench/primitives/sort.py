"""A whole sort of keys, by the strategy that a SortPolicy names."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.policies import SortPolicy
from workbench.primitives.base import P
from workbench.primitives.jobs import AbsentGpu, JobPrimitive
from workbench.primitives.workload import Input, Workload
from workbench.runtime import Backend, Queue
from workbench.sort.job import SortArrays, SortJob, SortProblem
from workbench.sort.order import is_key_type
from workbench.sort.plan import plan_sort


class Sorting(JobPrimitive[P]):
    def takes_keys(self, dtype: np.dtype[Any]) -> bool:
        return is_key_type(dtype)

    def job(self, backend: Backend, policy: P, workload: Workload) -> SortJob:
        return plan_sort(backend, SortProblem(workload.dtype, workload.size), policy)

    def launcher(
        self, job: SortJob, queue: Queue, source: int, target: int, scratch: int
    ) -> Callable[[], None]:
        return partial(job.enqueue, queue, SortArrays(source, target), scratch)

    def expected(self, source: Input) -> NDArray[Any]:
        return source.reference("sorted", lambda: np.sort(source.host))


class Sort(Sorting[SortPolicy]):
    name = "sort"
    default = SortPolicy()


class UntunedSort(Sort):
    """What `sort` does with no policy, given or saved. That may decide on the device, so no policy
    stands for it exactly."""

    def policy_for(self, workload: Workload, gpu: GpuModel) -> SortPolicy:
        return cast(SortPolicy, self.job(AbsentGpu(gpu), self.default, workload).policy)

    def job(self, backend: Backend, policy: SortPolicy, workload: Workload) -> SortJob:
        return plan_sort(backend, SortProblem(workload.dtype, workload.size))
