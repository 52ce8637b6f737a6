"""The sorts."""

import operator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.operations.item_types import native
from workbench.operations.job import Job
from workbench.operations.operation import Item
from workbench.operations.sort import reference
from workbench.operations.sort.gather import GatherJob
from workbench.operations.sort.job import CARRIED_SIZES, SortProblem
from workbench.operations.sort.ordering import INDEX_AXIS, Ordering, checked_flag
from workbench.operations.sort.plan import plan_sort
from workbench.policies import Policy


@dataclass(kw_only=True, unsafe_hash=True)
class Sort(Ordering):
    name = "sort"
    shape_axes = ("row_length", "segments")

    descending: bool = False
    bits: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        self.descending = checked_flag("descending", self.descending)
        if self.bits is not None:
            self.bits = _check_bits(self.bits, self.dtype)

    @property
    def is_tunable(self) -> bool:
        return super().is_tunable and self.bits is None

    def plan(self, gpu: GpuModel, policy: Policy) -> Job:
        return plan_sort(gpu, self._problem(), policy)

    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        return (reference.sort(*inputs, descending=self.descending, bits=self.bits),)

    def _order(self, *keys_and_offsets: NDArray[Any]) -> NDArray[np.intp]:
        return reference.argsort(*keys_and_offsets, descending=self.descending, bits=self.bits)

    def _problem(self, value_bytes: int = 0, index_bytes: int = 0) -> SortProblem:
        return SortProblem(
            native(self.dtype),
            self.length,
            self.rows,
            value_bytes,
            index_bytes,
            self.descending,
            self.bits,
            offsets=self.offsets,
        )


@dataclass(kw_only=True, unsafe_hash=True)
class Argsort(Sort):
    name = "argsort"
    axes: ClassVar = INDEX_AXIS

    index_dtype: Any = np.int64

    def __post_init__(self) -> None:
        super().__post_init__()
        self.index_dtype = self._index_type(self.index_dtype)

    @property
    def outputs(self) -> tuple[Item, ...]:
        return (Item(self.index_dtype),)

    def plan(self, gpu: GpuModel, policy: Policy) -> Job:
        return plan_sort(gpu, self._problem(index_bytes=self.index_dtype.itemsize), policy)

    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        return (self._order(*inputs).astype(self.index_dtype, copy=False),)


@dataclass(kw_only=True, unsafe_hash=True)
class SortWithIndices(Argsort):
    name = "sort_with_indices"

    @property
    def outputs(self) -> tuple[Item, ...]:
        return (*self.inputs, Item(self.index_dtype))

    def plan(self, gpu: GpuModel, policy: Policy) -> Job:
        problem = self._problem(index_bytes=self.index_dtype.itemsize)
        return plan_sort(gpu, problem._replace(keeps_keys=True), policy)

    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        (order,) = super().reference(*inputs)
        return np.take_along_axis(inputs[0], order, -1), order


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
        keys, values, *offsets = inputs
        rows, order = np.arange(self.rows)[:, None], self._order(keys, *offsets)
        return keys[rows, order], values[rows, order]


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
