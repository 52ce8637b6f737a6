"""An operation's launches, planned for one problem on one GPU."""

import dataclasses
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any, Self

from workbench.policies import Policy
from workbench.runtime import Backend, Module, Program, Queue, aligned
from workbench.runtime.backend import Extent
from workbench.runtime.signature import kernel_names

LaunchShape = tuple[Extent, int]  # blocks, and the threads of each


class Job(ABC):
    """Making one needs no GPU and no compiler. Once loaded, it can be queued again and again."""

    program: Program
    main_kernel: str  # the one that the policy shapes
    in_place: tuple[bool, ...] = ()  # whether each output can overwrite its own input
    leaner: Policy | None = None  # one that needs less scratch, for a call that finds no room
    parts: tuple["Job", ...] = ()  # other jobs that it runs

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.scratch_bytes = 0  # known once it is loaded

    @property
    def programs(self) -> list[Program]:
        """All that it needs compiled."""
        within = [program for part in self.parts for program in part.programs]
        return list(dict.fromkeys([self.program, *within]))

    def load(self, backend: Backend) -> Self:
        """Loads all its kernels, so that one that cannot work is refused before any has run."""
        for part in self.parts:
            part.load(backend)
        self.backend, self.module = backend, _load(backend, self.program)
        self.scratch_bytes = 0
        self._lay_out_scratch()
        return self

    @abstractmethod
    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        """`arrays` are the addresses of the inputs, any offsets and then the outputs, each dense.
        `scratch` is that of `scratch_bytes`, whose contents do not matter."""

    def _lay_out_scratch(self) -> None:
        """Calls `_reserve` for each part. `module.size_of` gives the size of a C++ type."""
        return

    def _reserve(self, nbytes: int) -> int:
        """Adds to the scratch, and returns where in it the new part begins."""
        offset = self.scratch_bytes
        self.scratch_bytes += aligned(nbytes)
        return offset

    def _reuse(self, offset: int, nbytes: int) -> int:
        """For a part that takes the place of those from `offset` on, once they are done with."""
        self._reserve(max(offset + nbytes - self.scratch_bytes, 0))
        return offset

    def _launch(
        self, queue: Queue, name: str, shape: LaunchShape, early: bool = True, /, **arguments: Any
    ) -> None:
        """The kernel takes those of the arguments that it names. Unless `early`, it is launched
        only once the kernel before it has ended."""
        kernel = self.module.kernel(name)
        kernel = kernel if early else dataclasses.replace(kernel, starts_early=False)
        queue.launch(kernel, *shape, **{each: arguments[each] for each in kernel.signature.names})


class CompositeJob(Job):
    """One that is made of others. The policy is that of the first."""

    def __init__(self, main: Job, *others: Job) -> None:
        super().__init__(main.policy)
        self.program, self.main_kernel, self.leaner = main.program, main.main_kernel, main.leaner
        self.parts = main, *others


@lru_cache(maxsize=1024)
def _load(backend: Backend, program: Program) -> Module:
    """Each new size is a new job, which should neither read the headers nor wait for the GPU."""
    module = backend.load(program)
    for name in kernel_names(program):
        module.kernel(name)
    return module
