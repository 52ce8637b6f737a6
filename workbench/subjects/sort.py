"""A whole sort of keys, by the strategy that a SortPolicy names."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.policies import SortPolicy
from workbench.runtime import Backend, Queue
from workbench.sort.job import SortArrays, SortJob, SortProblem
from workbench.sort.order import is_key_type
from workbench.sort.plan import plan_sort
from workbench.sort.tuning import default_policy
from workbench.subjects.base import Build, P
from workbench.subjects.jobs import AbsentGpu, JobPrimitive
from workbench.subjects.workload import Input, Workload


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

    def __init__(self, gpu: GpuModel, sm_count: int) -> None:
        self._gpu = gpu, sm_count

    def policy_for(self, workload: Workload) -> SortPolicy:
        return default_policy(AbsentGpu(*self._gpu), SortProblem(workload.dtype, workload.size))

    def build(self, policy: SortPolicy, workload: Workload, gpu: GpuModel) -> Build:
        job = self.job(AbsentGpu(*self._gpu), policy, workload)
        return Build(job.program, job.main_kernel, job.policy.block_threads)

    def job(self, backend: Backend, policy: SortPolicy, workload: Workload) -> SortJob:
        return plan_sort(backend, SortProblem(workload.dtype, workload.size))
