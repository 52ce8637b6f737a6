"""What the device-wide primitives share: each runs the very job that `sort` or `scan` would."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.runtime import Backend, Kernel, Program, Queue
from workbench.runtime.job import Job
from workbench.subjects.base import FLOATS, INTEGERS, Build, P, Primitive, Trial
from workbench.subjects.guards import Guards
from workbench.subjects.verification import fetch, poison, require_same
from workbench.subjects.workload import Input, Workload


class AbsentGpu(Backend):
    """Enough of a GPU to plan a job for, where the GPU may not be here."""

    name = "absent"

    def __init__(self, gpu: GpuModel, sm_count: int = 1) -> None:
        self.sm_count = sm_count  # Under a given policy it sizes grids, and changes no program.
        self.max_shared_bytes = gpu.max_shared_bytes

    def compile(self, program: Program) -> None:
        raise NotImplementedError

    def kernel(self, program: Program, name: str, signature: str) -> Kernel:
        raise NotImplementedError

    def queue(self, stream: int = 0) -> Queue:
        raise NotImplementedError


class JobPrimitive(Primitive[P]):
    """Reads its input, and writes an output of the same size and type."""

    dtypes = (*INTEGERS, *FLOATS)

    @abstractmethod
    def job(self, backend: Backend, policy: P, workload: Workload) -> Job: ...

    @abstractmethod
    def launcher(
        self, job: Any, queue: Queue, source: int, target: int, scratch: int
    ) -> Callable[[], None]: ...

    @abstractmethod
    def expected(self, source: Input) -> NDArray[Any]: ...

    def check(self, actual: NDArray[Any], policy: P, source: Input) -> None:
        require_same(actual, self.expected(source))

    def bytes_moved(self, policy: P, workload: Workload) -> int:
        return 2 * workload.nbytes

    def build(self, policy: P, workload: Workload, gpu: GpuModel) -> Build:
        job = self.job(AbsentGpu(gpu), policy, workload)
        return Build(job.program, job.main_kernel, job.policy.block_threads)

    def trial(self, queue: Queue, policy: P, source: Input) -> Trial:
        workload = source.workload
        job = self.job(queue.backend, policy, workload)
        resources = job.load()[job.main_kernel].resources
        guards = Guards(queue)
        target = guards.allocate("the output", workload.nbytes)
        scratch = guards.allocate("the scratch", job.scratch_bytes)
        run = self.launcher(job, queue, source.address, target, scratch)

        def check() -> None:
            guards.check()
            self.check(fetch(queue, target, self.expected(source)), policy, source)

        def verify() -> None:
            guards.arm()
            poison(queue, target, self.expected(source))
            queue.fill(scratch, 0xA5, job.scratch_bytes)  # It may hold an earlier row's answer.
            run()
            check()

        moved = self.bytes_moved(policy, workload)
        passes = moved / (2 * workload.nbytes)
        return Trial(run, verify, check, workload.size, moved, resources, passes=passes)
