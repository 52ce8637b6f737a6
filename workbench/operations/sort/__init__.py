"""The three sorts."""

import operator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from workbench.algorithms import SortStrategy
from workbench.arrays import as_dtype
from workbench.hardware import GpuModel
from workbench.operations.item_types import native
from workbench.operations.job import Job
from workbench.operations.operation import Item, Operation
from workbench.operations.sort import reference
from workbench.operations.sort.gather import GatherJob
from workbench.operations.sort.job import CARRIED_SIZES, SortProblem
from workbench.operations.sort.plan import check_shape, plan_sort
from workbench.policies import DownsweepPolicy, Policy, SortPolicy


@dataclass(kw_only=True, unsafe_hash=True)
class Sort(Operation):
    name = "sort"
    input_names: ClassVar[tuple[str, ...]] = ("keys",)
    policy_kinds = (SortPolicy, DownsweepPolicy)

    descending: bool = False
    bits: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.descending, np.ndarray) or self.descending not in (False, True):
            raise TypeError(f"descending must be True or False, not {self.descending!r}")
        if self.bits is not None:
            self.bits = _check_bits(self.bits, self.dtype)

    @property
    def is_tunable(self) -> bool:
        return self.rows == 1 and self.bits is None

    def default_policy(self) -> Policy:
        return SortPolicy(strategy=SortStrategy.AUTO)

    def check_policy(self, policy: Any) -> None:
        super().check_policy(policy)
        if self.rows and self.length:
            check_shape(policy, self.rows, self.length)

    def plan(self, gpu: GpuModel, policy: Policy) -> Job:
        return plan_sort(gpu, self._problem(), policy)

    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        return (reference.sort(*inputs, descending=self.descending, bits=self.bits),)

    def _order(self, keys: NDArray[Any]) -> NDArray[np.intp]:
        return reference.argsort(keys, descending=self.descending, bits=self.bits)

    def _problem(self, value_bytes: int = 0, index_bytes: int = 0) -> SortProblem:
        sizes = self.length, self.rows, value_bytes, index_bytes
        return SortProblem(native(self.dtype), *sizes, bool(self.descending), self.bits)


@dataclass(kw_only=True, unsafe_hash=True)
class Argsort(Sort):
    name = "argsort"
    axes: ClassVar = {"index_dtype": ("int64", "int32")}

    index_dtype: Any = np.int64

    def __post_init__(self) -> None:
        super().__post_init__()
        self.index_dtype = self.supported(as_dtype(self.index_dtype))
        if self.index_dtype not in (np.int32, np.int64):
            raise TypeError(f"dtype must be int32 or int64, not {self.index_dtype}")
        if self.index_dtype.itemsize == 4 and self.length > 2**31:
            raise ValueError(f"dtype int32 cannot index {self.length:,} keys")

    @property
    def outputs(self) -> tuple[Item, ...]:
        return (Item(self.index_dtype),)

    def plan(self, gpu: GpuModel, policy: Policy) -> Job:
        return plan_sort(gpu, self._problem(index_bytes=self.index_dtype.itemsize), policy)

    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        return (self._order(*inputs).astype(self.index_dtype, copy=False),)


@dataclass(kw_only=True, unsafe_hash=True)
class SortPairs(Sort):
    name = "sort_pairs"
    input_names = ("keys", "values")
    axes: ClassVar = {"value_dtype": ("uint32", "uint64", "uint16", "uint8", "void96", "void128")}

    @property
    def value_dtype(self) -> np.dtype[Any]:
        values = self.inputs[1]
        return np.dtype(f"V{values.nbytes}") if values.shape else values.dtype

    def plan(self, gpu: GpuModel, policy: Policy) -> Job:
        if (size := self.inputs[1].nbytes) in CARRIED_SIZES:
            return plan_sort(gpu, self._problem(size), policy)
        return GatherJob(
            plan_sort(gpu, self._problem(4 if self.length <= 2**32 else 8), policy), size
        )

    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        rows, order = np.arange(self.rows)[:, None], self._order(inputs[0])
        return tuple(array[rows, order] for array in inputs)


def _check_bits(bits: Any, dtype: np.dtype[Any]) -> tuple[int, int]:
    if dtype.kind not in "iu":
        raise TypeError(f"bits is for integer keys, but keys has dtype {dtype}")
    try:
        begin, end = map(operator.index, bits)
    except (TypeError, ValueError):
        raise TypeError(f"bits must be two integers, (begin, end), not {bits!r}") from None
    if not 0 <= begin <= end <= 8 * dtype.itemsize:
        raise ValueError(
            f"bits is {bits!r}, but {dtype} needs 0 <= begin <= end <= {8 * dtype.itemsize}"
        )
    return begin, end
