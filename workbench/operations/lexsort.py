"""The indices that sort rows by several columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.operations.job import CompositeJob, Job
from workbench.operations.operation import Item
from workbench.operations.packing import PackingJob
from workbench.operations.sort import reference
from workbench.operations.sort.job import SortJob, SortProblem
from workbench.operations.sort.ordering import INDEX_AXIS, Ordering, checked_flag
from workbench.operations.sort.plan import plan_sort
from workbench.policies import Policy
from workbench.runtime import Queue, ceil_div


@dataclass(kw_only=True, unsafe_hash=True)
class Lexsort(Ordering):
    """Each column is an input, and the last is the primary one."""

    name = "lexsort"
    input_names = ("columns",)
    number_inputs = None
    axes: ClassVar = {"columns": ("2", "1", "3", "4"), **INDEX_AXIS}

    descending: Any = False  # kept as a flag for each column
    index_dtype: Any = np.int64

    @classmethod
    def name_inputs(cls, count: int) -> Sequence[str]:
        return [f"columns[{index}]" for index in range(count)]

    def __post_init__(self) -> None:
        given = self.descending
        flags = given if isinstance(given, tuple) else (given,) * self.columns
        if len(flags) != self.columns:
            raise ValueError(f"descending has {len(flags)} flags, for {self.columns} columns")
        self.descending = tuple(checked_flag("descending", flag) for flag in flags)
        self.index_dtype = self._index_type(self.index_dtype)

    @property
    def columns(self) -> int:
        return len(self.inputs)

    @property
    def is_tunable(self) -> bool:
        """A saved policy knows only the first column's type, and may not fit wider words."""
        return len(set(self.inputs)) == 1

    @property
    def outputs(self) -> tuple[Item, ...]:
        return (Item(self.index_dtype),)

    def plan(self, gpu: GpuModel, policy: Policy) -> Job:
        """The host never learns how many bits vary, so it plans for all that the types have."""
        key_bytes, index_bytes = sum(item.nbytes for item in self.inputs), self.index_dtype.itemsize
        word = np.dtype(np.uint32 if key_bytes <= 4 else np.uint64)
        words = ceil_div(key_bytes, word.itemsize)
        if words == 1:
            problem = SortProblem(word, self.length, index_bytes=index_bytes)
        else:
            problem = SortProblem(word, self.length, value_bytes=4 if self.length <= 2**32 else 8)
        packing = PackingJob(gpu, self.inputs, self.descending, problem)
        return LexsortJob(plan_sort(gpu, problem, policy), packing, words, index_bytes)

    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        order = np.arange(self.length, dtype=self.index_dtype)
        for column, descending in zip(inputs, self.descending, strict=True):
            order = order[reference.argsort(column[0, order], descending=descending)]
        return (order[None],)


class LexsortJob(CompositeJob):
    """One word takes an argsort. Several take a sort of pairs each, whose values are the result.
    Those are only as wide as they need be until the end."""

    def __init__(self, sort: SortJob, packing: PackingJob, words: int, index_bytes: int) -> None:
        super().__init__(sort, packing)
        self._sort, self._packing, self._words = sort, packing, words
        self._widens = 0 < sort.problem.value_bytes < index_bytes

    def _lay_out_scratch(self) -> None:
        problem = self._sort.problem
        staged_bytes = problem.length * problem.key_bytes * (self._words > 1)
        self._reserve(max(self._sort.scratch_bytes, staged_bytes))  # They take turns.
        self._measured = self._reserve(self._packing.scratch_bytes)
        self._packed = self._sorted = self._reserve(problem.length * problem.key_bytes)
        self._narrow = self._reserve(problem.length * problem.value_bytes * self._widens)
        if self._words > 1 and not all(self._sort.in_place):
            self._sorted = self._reserve(problem.length * problem.key_bytes)
            self._order = self._reserve(problem.length * problem.value_bytes)

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        *columns, result = arrays
        measured, packed = scratch + self._measured, scratch + self._packed
        self._packing.enqueue(queue, measured, *columns)
        pack = partial(self._packing.pack, queue, measured, words=packed, staged=scratch)
        if self._words == 1:
            pack(0, indices=0)
            return self._sort.enqueue(queue, scratch, packed, result)
        # A sort that cannot work in place alternates between two orders, and ends in `indices`.
        indices = scratch + self._narrow if self._widens else result
        other = indices if all(self._sort.in_place) else scratch + self._order
        source, target = (other, indices) if self._words % 2 else (indices, other)
        for number in range(self._words):
            pack(number, indices=source)
            self._sort.enqueue(queue, scratch, packed, source, scratch + self._sorted, target)
            source, target = target, source
        if self._widens:
            self._packing.widen(queue, indices, result)
