"""The first k of each row's stable sort."""

import operator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from workbench.arrays.rearrange import copy_strided
from workbench.hardware import GpuModel
from workbench.operations.item_types import is_integer, native
from workbench.operations.job import CompositeJob, Job
from workbench.operations.operation import Item
from workbench.operations.sort import reference
from workbench.operations.sort.job import SortJob, SortProblem
from workbench.operations.sort.ordering import INDEX_AXIS, Ordering, checked_flag
from workbench.operations.sort.plan import plan_sort
from workbench.operations.topk.plan import plan_selection, shortest_like
from workbench.policies import Policy
from workbench.runtime import Queue


@dataclass(kw_only=True, unsafe_hash=True)
class TopK(Ordering):
    """AUTO selects where k is small. Any other policy sorts the whole rows."""

    name = "topk"
    axes: ClassVar = {"k": ("8", "1", "64", "256", "2048"), **INDEX_AXIS}
    shape_axes = ("row_length",)

    k: Any
    largest: bool = True
    index_dtype: Any = np.int64

    def __post_init__(self) -> None:
        if not is_integer(self.k):
            raise TypeError(f"k must be an integer, not {self.k!r}")
        self.k = operator.index(self.k)
        if not 0 <= self.k <= self.length:
            raise ValueError(
                f"k is {self.k:,}, but must be from 0 to the row's {self.length:,} keys"
            )
        self.largest = checked_flag("largest", self.largest)
        self.index_dtype = self._index_type(self.index_dtype)

    @property
    def outputs(self) -> tuple[Item, ...]:
        return (*self.inputs, Item(self.index_dtype))

    @property
    def output_lengths(self) -> tuple[int, ...]:
        return self.k, self.k

    def plan(self, gpu: GpuModel, policy: Policy) -> Job:
        problem = SortProblem(
            native(self.dtype),
            self.length,
            self.rows,
            index_bytes=self.index_dtype.itemsize,
            descending=self.largest,
            keeps_keys=True,
        )
        if selection := plan_selection(gpu, problem, policy, self.k):
            return selection
        sort = plan_sort(gpu, problem, policy)
        return sort if self.k == self.length else SortedPrefixJob(sort, self.k)

    def shortest_row(self, policy: Policy) -> int:
        return shortest_like(self.rows, self.length, self.k, policy)

    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        order = reference.argsort(inputs[0], descending=self.largest)[:, : self.k]
        return np.take_along_axis(inputs[0], order, -1), order.astype(self.index_dtype)


class SortedPrefixJob(CompositeJob):
    """Sorts the whole rows into the scratch, and copies out the first k of each."""

    def __init__(self, sort: SortJob, k: int) -> None:
        super().__init__(sort)
        self._sort, self._k = sort, k
        self._item_bytes = sort.problem.key_bytes, sort.problem.index_bytes

    def _lay_out_scratch(self) -> None:
        count = self._sort.problem.rows * self._sort.problem.length
        self._reserve(self._sort.scratch_bytes)
        self._sorted = [self._reserve(count * size) for size in self._item_bytes]

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        problem, wholes = self._sort.problem, [scratch + offset for offset in self._sorted]
        self._sort.enqueue(queue, scratch, arrays[0], *wholes)
        for output, whole, size in zip(arrays[1:], wholes, self._item_bytes, strict=True):
            target = output, (self._k * size, size)
            source = whole, (problem.length * size, size)
            copy_strided(queue, (problem.rows, self._k), size, target, source)
