"""The indices that sort rows by several columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.operations.item_types import is_floating, native
from workbench.operations.job import CompositeJob, Job, LaunchShape
from workbench.operations.operation import Item
from workbench.operations.sort import reference
from workbench.operations.sort.job import SortJob, SortProblem, word_type
from workbench.operations.sort.order import key_order
from workbench.operations.sort.ordering import INDEX_AXIS, Ordering, checked_flag
from workbench.operations.sort.plan import plan_sort
from workbench.policies import Policy
from workbench.runtime import Program, Queue, ceil_div

_PACKING = Policy(block_threads=256, items_per_thread=8)
_LOOPING_BLOCKS_PER_SM = 8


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
        packing = PackingJob(self, word, problem.carried_bytes)
        return LexsortJob(plan_sort(gpu, problem, policy), packing, words, index_bytes)

    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        order = np.arange(self.length, dtype=self.index_dtype)
        for column, descending in zip(inputs, self.descending, strict=True):
            order = order[reference.argsort(column[0, order], descending=descending)]
        return (order[None],)


class PackingJob(Job):
    """Measures the columns, after which `pack` gives any word of their varying bits."""

    def __init__(self, lexsort: Lexsort, word: np.dtype[Any], index_bytes: int) -> None:
        super().__init__(_PACKING)
        self._lexsort, self._tiles = lexsort, ceil_div(lexsort.length, _PACKING.tile_items)
        index = word_type(index_bytes)
        self.program = Program.from_header(
            "device/sort/pack_columns.cuh", Word=word, Index=index, Policy=_PACKING
        )

    def _lay_out_scratch(self) -> None:
        self._reserve(self._lexsort.columns * self.module.size_of("measured"))

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        lexsort, entry_bytes = self._lexsort, self.module.size_of("measured")
        queue.fill(scratch, 0, self.scratch_bytes)
        for index, keys in enumerate(arrays):
            dtype, descending = native(lexsort.inputs[index].dtype), lexsort.descending[index]
            order, ones = (
                key_order(dtype, descending=descending, bits=None),
                256**dtype.itemsize - 1,
            )
            column = {
                "order": order._asdict(),
                "missing": order.tied_key if order.tied_count else 0 if descending else ones,
                "keys": keys,
                "key_bytes": dtype.itemsize,
                "is_floating": is_floating(dtype),
            }
            shape, measured = self._looping_shape(queue), scratch + index * entry_bytes
            arguments = {"column": column, "count": lexsort.length, "measured": measured}
            self._launch(queue, "measure_column", shape, **arguments)

    def pack(self, queue: Queue, scratch: int, number: int, **arrays: int) -> None:
        """`arrays` are the `words`, the `indices`, and room for a `staged` copy of the words."""
        job = {"measured": scratch, "number": number, **arrays}
        job |= {"columns": self._lexsort.columns, "count": self._lexsort.length}
        if number:
            self._launch(queue, "stage_word", self._looping_shape(queue), job=job)
        self._launch(queue, "pack_word", (self._tiles, _PACKING.block_threads), job=job)

    def _looping_shape(self, queue: Queue) -> LaunchShape:
        blocks = min(self._tiles, _LOOPING_BLOCKS_PER_SM * queue.backend.model.sm_count)
        return blocks, _PACKING.block_threads

    def widen(self, queue: Queue, indices: int, wide: int) -> None:
        shape, count = (self._tiles, _PACKING.block_threads), self._lexsort.length
        self._launch(queue, "widen_indices", shape, indices=indices, wide=wide, count=count)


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
