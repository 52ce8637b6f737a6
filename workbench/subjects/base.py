"""What a sweep needs to know of anything that it can measure."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from workbench.hardware import GpuModel
from workbench.policies import Policy
from workbench.runtime import Backend, Program, Queue, Resources, nvcc
from workbench.subjects.workload import Input, Workload

P = TypeVar("P", bound=Policy)

INTEGERS = tuple(f"{sign}int{bits}" for bits in (32, 64, 16, 8) for sign in ("u", ""))
FLOATS = ("float32", "float64")


@dataclass(frozen=True)
class Build:
    """The code of one configuration. `kernel`, in `program`, is the one that a row reports on."""

    program: Program
    kernel: str
    policy: Policy  # that kernel's, with nothing left to be chosen

    @property
    def threads(self) -> int:
        return self.policy.block_threads


@dataclass(frozen=True)
class Trial:
    """One configuration, loaded and with its buffers allocated."""

    run: Callable[[], object]  # queues the work that is timed
    verify: Callable[[], None]  # runs into poisoned outputs; raises WrongAnswerError, DeviceError
    check: Callable[[], None]  # raises the same of what the last `run` left, after a `verify`
    items: int
    bytes_moved: int
    resources: Resources | None  # known only on a GPU
    reset: Callable[[], None] = lambda: None  # undoes a run, and is not timed
    other_runs: Sequence[Callable[[], object]] = ()  # that do the same; the fastest counts
    verifies_run: bool = True  # False if `verify` launches with other arguments than `run`
    passes: float = 1  # how many times `bytes_moved` counts each byte
    peer: Callable[[], object] | None = None  # another library's call: both are timed by the clock


class Primitive(ABC, Generic[P]):
    """The fields of its default policy are its axes."""

    name: str
    default: P
    dtypes: tuple[str, ...]  # the first is the default
    axes: Mapping[str, tuple[str, ...]] = {}  # more of them, each with some usual values
    reads_input = True
    takes_values = False

    @property
    def label(self) -> str:
        """Its cell in a table's `primitive` column."""
        return self.name

    def policy(self, **fields: Any) -> P:
        """The default policy with these fields changed. Raises PolicyError."""
        return dataclasses.replace(self.default, **fields)

    def settings(self, given: Mapping[str, Any], workload: Workload) -> dict[str, Any]:
        """Every field of the policy: the `given` ones, and defaults that suit them."""
        return {**vars(self.default), **given}

    def completed(self, workload: Workload) -> Workload:
        """With a value for each of `axes`, by its usual name. Raises ValueError or TypeError."""
        return workload

    @abstractmethod
    def build(self, policy: P, workload: Workload, gpu: GpuModel) -> Build:
        """Compiles nothing. Raises PolicyError where it is plain that the policy cannot work."""

    @abstractmethod
    def trial(self, queue: Queue, policy: P, source: Input) -> Trial: ...

    def compile(self, backend: Backend, build: Build) -> None:
        """Fills the cache for `trial`. Threads may do so in parallel."""
        backend.compile(build.program)

    def resources(self, build: Build, gpu: GpuModel) -> Resources | None:
        """What the main kernel would use on a GPU that is not here."""
        return nvcc.compile_offline(build.program, gpu.arch).resources_of(build.kernel)

    def small(self, policy: P, workload: Workload) -> Workload:
        """As much of the workload as the emulator should run."""
        return workload.at_most(2 * policy.tile_items)

    def takes_keys(self, dtype: np.dtype[Any]) -> bool:
        """Whether the user's own array may be of this type."""
        return dtype.name in self.dtypes

    def identity(self) -> tuple[object, ...]:
        """What decides its rows besides its name and the library, the same in any process."""
        return ()

    def run_small(self, backend: Backend, policy: P, workload: Workload) -> None:
        """Makes the launches that a row times, once, on a few tiles."""
        with backend.queue() as queue:
            trial = self.trial(queue, policy, Input(queue, self.small(policy, workload)))
            trial.reset()
            trial.run()
            queue.synchronize()
