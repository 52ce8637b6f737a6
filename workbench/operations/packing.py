"""Packs a lexsort's columns into words: the launches of cuda_src/device/sort/pack_columns.cuh."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.algorithms import SortStrategy
from workbench.hardware import GpuModel
from workbench.operations.item_types import is_floating, native
from workbench.operations.job import Job
from workbench.operations.operation import Item
from workbench.operations.sort.job import SortProblem, word_type
from workbench.operations.sort.order import key_order
from workbench.operations.sort.plan import plan_sort
from workbench.policies import Policy, SortPolicy
from workbench.runtime import Program, Queue, ceil_div

_POLICY = Policy(block_threads=256, items_per_thread=8)
_LOOPING_BLOCKS_PER_SM = 8
_DICTIONARY_BITS = 19  # Its slots and ranks stay in L2.
_ROWS_PER_SLOT = 16  # With fewer, sorting the dictionary would cost what it saves.


class PackingJob(Job):
    """Measures the columns, after which `pack` gives any word of their varying bits. `words` is
    the sort of one."""

    def __init__(
        self, gpu: GpuModel, columns: Sequence[Item], descending: Sequence[bool], words: SortProblem
    ) -> None:
        super().__init__(_POLICY)
        self._columns, self._descending, self._count = columns, descending, words.length
        self.program = Program.from_header(
            "device/sort/pack_columns.cuh",
            Word=words.dtype,
            Index=word_type(words.carried_bytes),
            Policy=_POLICY,
        )
        tiles, threads = ceil_div(words.length, _POLICY.tile_items), _POLICY.block_threads
        self._tiled = tiles, threads
        self._looping = min(tiles, _LOOPING_BLOCKS_PER_SM * gpu.sm_count), threads

        self._slots = 1 << _DICTIONARY_BITS
        may_rank = len(columns) > 1 and words.length >= _ROWS_PER_SLOT * self._slots
        self._ranked = [at for at, item in enumerate(columns) if may_rank and item.nbytes == 8]
        if self._ranked:
            slots = SortProblem(np.dtype(np.uint64), self._slots, index_bytes=4)
            self.parts = (plan_sort(gpu, slots, SortPolicy(strategy=SortStrategy.AUTO)),)

    def _lay_out_scratch(self) -> None:
        self._entry_bytes = self.module.size_of("measured")
        self._reserve(len(self._columns) * self._entry_bytes)
        self._slots_at = {index: self._reserve(8 * self._slots) for index in self._ranked}
        self._cleared_bytes = self.scratch_bytes
        self._ranks_at = {index: self._reserve(4 * self._slots) for index in self._ranked}
        for sort in self.parts:
            self._order, self._sorting = map(self._reserve, (4 * self._slots, sort.scratch_bytes))

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        entries = [scratch + index * self._entry_bytes for index in range(len(arrays))]
        queue.fill(scratch, 0, self._cleared_bytes)
        for index, keys in enumerate(arrays):
            measuring = {"column": self._column(index, keys, scratch), "measured": entries[index]}
            self._launch(queue, "measure_column", self._looping, count=self._count, **measuring)
        for index in self._ranked:
            order, sizes = scratch + self._order, {"columns": len(arrays), "count": self._count}
            self._launch(
                queue, "collect_distinct", self._looping, measured=scratch, number=index, **sizes
            )
            slots = scratch + self._slots_at[index]
            self.parts[0].enqueue(queue, scratch + self._sorting, slots, order)
            self._launch(
                queue, "rank_distinct", self._looping, measured=entries[index], order=order
            )

    def pack(self, queue: Queue, scratch: int, number: int, **arrays: int) -> None:
        """`arrays` are the `words`, the `indices`, and room for a `staged` copy of the words."""
        job = {"measured": scratch, "number": number, **arrays}
        job |= {"columns": len(self._columns), "count": self._count}
        if number:
            self._launch(queue, "stage_word", self._looping, job=job)
        self._launch(queue, "pack_word", self._tiled, job=job)

    def widen(self, queue: Queue, indices: int, wide: int) -> None:
        arrays = {"indices": indices, "wide": wide}
        self._launch(queue, "widen_indices", self._tiled, count=self._count, **arrays)

    def _column(self, index: int, keys: int, scratch: int) -> dict[str, Any]:
        dtype, descending = native(self._columns[index].dtype), self._descending[index]
        order = key_order(dtype, descending=descending, bits=None)
        of_largest = 0 if descending else 256**dtype.itemsize - 1
        dictionary = {"slots": 0, "ranks": 0, "bits": _DICTIONARY_BITS}
        if index in self._ranked:
            dictionary["slots"] = scratch + self._slots_at[index]
            dictionary["ranks"] = scratch + self._ranks_at[index]
        return {
            "order": order._asdict(),
            "keys": keys,
            "key_bytes": dtype.itemsize,
            "is_floating": is_floating(dtype),
            "missing": order.tied_key if order.tied_count else of_largest,
            "dictionary": dictionary,
        }
