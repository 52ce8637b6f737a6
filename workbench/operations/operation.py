"""The description of an operation, which calls, sweeps, tuning and the checks all work from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.operations.job import Job
from workbench.operations.offsets import Offsets
from workbench.policies import Policy, PolicyError


class Item(NamedTuple):
    """What an array has at each position of a row: one number, or an array of this shape."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...] = ()

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize * prod(self.shape)


@dataclass(kw_only=True, unsafe_hash=True)
class Operation(ABC):
    """A subclass is an operation, and its further fields are the call's options, which
    `__post_init__` checks. An instance is one problem. It is a key to plans, so never change it.

    Every input has `rows` of `length` items, and with `offsets` one row. Output i is made from
    input i, or else from the last.
    """

    name: ClassVar[str]
    input_names: ClassVar[tuple[str, ...]]
    number_inputs: ClassVar[int | None] = 1  # The others may be of any type. None stands for all.
    policy_kinds: ClassVar[tuple[type[Policy], ...]]
    # Attributes that a sweep can vary and a saved policy is kept by, each with some usual values.
    axes: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    # How a sweep may cut up its items: see subjects/segments.py.
    shape_axes: ClassVar[tuple[str, ...]] = ()

    inputs: tuple[Item, ...]
    length: int
    rows: int = 1
    offsets: Offsets | None = None
    # The type that the caller's library has in place of one: JAX may have none of 64 bits.
    supported: Callable[[np.dtype[Any]], np.dtype[Any]] = field(default=np.dtype, compare=False)

    @classmethod
    def name_inputs(cls, count: int) -> Sequence[str]:
        return cls.input_names

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.inputs[0].dtype

    @property
    def outputs(self) -> tuple[Item, ...]:
        return self.inputs

    @property
    def output_lengths(self) -> tuple[int, ...]:
        """That of a row of each, or the most that it may be."""
        return (self.length,) * len(self.outputs)

    @property
    def trimmed_outputs(self) -> tuple[int, ...]:
        """Those whose length only a run can tell. The last output is then that length."""
        return ()

    @property
    def bytes_moved(self) -> int:
        """The least that any algorithm must read and write."""
        sizes = enumerate(zip(self.output_lengths, self.outputs, strict=True))
        written = sum(n * item.nbytes for at, (n, item) in sizes if at not in self.trimmed_outputs)
        read = self.length * sum(item.nbytes for item in self.inputs)
        offsets = self.offsets.length * self.offsets.item_bytes if self.offsets else 0
        return self.rows * (read + written) + offsets

    @property
    def is_tunable(self) -> bool:
        """Whether it is of the kind that `tune` measures, so that a saved policy suits it."""
        return self.rows == 1 and not self.offsets

    @property
    def axis_values(self) -> dict[str, str | int]:
        values = {axis: getattr(self, axis) for axis in self.axes}
        return {axis: getattr(value, "name", value) for axis, value in values.items()}

    @abstractmethod
    def default_policy(self) -> Policy:
        """What a call runs with no policy, given or saved."""

    @abstractmethod
    def plan(self, gpu: GpuModel, policy: Any) -> Job:
        """The job that runs this policy. Compiles nothing. Raises PolicyError."""

    @abstractmethod
    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """The outputs by NumPy. Each array's shape starts with (rows, length). Any offsets come
        after the inputs."""

    def expected(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        """What a sweep holds the kernels to, which may round less than `reference`."""
        return self.reference(*inputs)

    def tolerance(self, policy: Any, *inputs: NDArray[Any]) -> NDArray[Any] | None:
        """How far rounding may take each item of the first output from what is expected."""
        return None

    def shortest_row(self, policy: Policy) -> int:
        """The fewest items on which a job's policy runs the kernels that it runs on these."""
        return 1

    def check_policy(self, policy: object) -> None:
        """Refuses, on every back end, what can be refused with no GPU in mind."""
        if not isinstance(policy, self.policy_kinds):
            error = PolicyError if isinstance(policy, Policy) else TypeError
            wanted = " or a ".join(kind.__name__ for kind in self.policy_kinds)
            raise error(f"policy must be a {wanted}, not {type(policy).__name__}")
