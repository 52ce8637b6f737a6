"""The first k of each row's stable sort."""

import dataclasses
import operator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from workbench.algorithms import SortStrategy
from workbench.arrays.rearrange import copy_strided
from workbench.hardware import GpuModel
from workbench.operations.item_types import is_floating, is_integer, native
from workbench.operations.job import CompositeJob, Job
from workbench.operations.operation import Item
from workbench.operations.sort import defaults, reference
from workbench.operations.sort.job import SortJob, SortProblem, word_type
from workbench.operations.sort.order import key_order
from workbench.operations.sort.ordering import INDEX_AXIS, Ordering, checked_flag
from workbench.operations.sort.plan import plan_sort
from workbench.policies import Policy, SortPolicy
from workbench.runtime import Program, Queue, ceil_div

_TILES = (256, 15), (1024, 9)  # (threads, items per thread)
_SHORT_ROW = 1024  # A block sorts several of these in the time that it would select from one.
# In the time that it takes to select a large k, each SM sorts this many times k keys, and never
# fewer than a tile of its own.
_SORTED_PER_K, _FEWEST_SORTED, _LARGE_K = 12, 8192, 256
# A tile should hold so many times k. Few rows wait for its sorts, which more threads shorten.
_ROOM, _FEW_ROWS_ROOM = 5, 15
_FEWEST_PART_TILES = 2  # A part takes two sorts, however short it is.
_MOST_LOADS = 16  # of a thread in one batch. The compiler checks that a batch spans the parts.
_MOST_PARTS = 1536
_LIST_TABLE_BYTES = 2 * _MOST_PARTS + 512  # that select_candidates needs beside its tile
_PART_ALIGNMENT = 128  # items, so that the parts of an aligned row start on lines of memory
_OTHER_REGISTERS = 30  # that a thread needs beside those for its items


@dataclass(kw_only=True, unsafe_hash=True)
class TopK(Ordering):
    """AUTO selects where k is small beside a tile. Any other policy sorts the whole rows."""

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
        if tile := _selecting_tile(gpu, problem, policy, self.k):
            return SelectJob(gpu, problem, tile, self.k)
        sort = plan_sort(gpu, problem, policy)
        return sort if self.k == self.length else SortedPrefixJob(sort, self.k)

    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        order = reference.argsort(inputs[0], descending=self.largest)[:, : self.k]
        return np.take_along_axis(inputs[0], order, -1), order.astype(self.index_dtype)


def _selecting_tile(
    gpu: GpuModel, problem: SortProblem, policy: Policy, k: int
) -> SortPolicy | None:
    """The smallest with room to spare, or else the largest if it holds 2k items. None if the rows
    are to be sorted."""
    if not isinstance(policy, SortPolicy) or policy.strategy is not SortStrategy.AUTO:
        return None
    has_many_short_rows = problem.length <= _SHORT_ROW and problem.rows > 4 * gpu.sm_count
    if has_many_short_rows or problem.length >= 2**32:  # A candidate's index has 32 bits.
        return None
    keys_per_sm = problem.rows * problem.length / gpu.sm_count
    has_few_keys = keys_per_sm <= max(_SORTED_PER_K * k, _FEWEST_SORTED)
    if has_few_keys and k > _LARGE_K and not policy.tile_items:
        return None
    tiles = [
        dataclasses.replace(
            policy,
            block_threads=policy.block_threads or threads,
            items_per_thread=policy.items_per_thread or items,
        )
        for threads, items in _TILES
    ]
    most = (gpu.max_shared_bytes - _LIST_TABLE_BYTES) // problem.item_bytes
    tiles = [tile for tile in tiles if 2 * k <= tile.tile_items <= most]
    room = _FEW_ROWS_ROOM if problem.rows <= gpu.sm_count else _ROOM
    roomy = (tile for tile in tiles if room * k <= tile.tile_items)
    return next(roomy, tiles[-1]) if tiles else None


class SelectJob(Job):
    """Keeps the k best of every part of a row, and then the k best of those."""

    main_kernel = "select_keys"

    def __init__(self, gpu: GpuModel, problem: SortProblem, policy: SortPolicy, k: int) -> None:
        super().__init__(policy)
        self._problem, self._k = problem, k
        held = policy.items_per_thread + 2  # A merge also holds the head of each of its runs.
        registers = held * problem.item_bytes // 4 + _OTHER_REGISTERS
        shared_bytes = policy.tile_items * problem.item_bytes
        resident = defaults.resident_blocks(gpu, policy.block_threads, registers, shared_bytes)
        batch = policy.block_threads * min(policy.items_per_thread, _MOST_LOADS)
        most_parts = min(batch, _MOST_PARTS)
        self.program = Program.from_header(
            "device/select/topk.cuh",
            Key=word_type(problem.key_bytes),
            Index=word_type(problem.index_bytes),
            FLOATING=is_floating(problem.dtype),
            Policy=policy,
            BLOCKS=resident,
            MOST_PARTS=most_parts,
        )
        # Rows are cut into as many parts as fill the GPU.
        most = min(problem.length // (_FEWEST_PART_TILES * policy.tile_items), most_parts)
        parts = max(min(gpu.sm_count * resident // problem.rows, most), 1)
        lines = ceil_div(problem.length, parts * _PART_ALIGNMENT)
        self._part_length = min(lines * _PART_ALIGNMENT, problem.length)
        self._parts = ceil_div(problem.length, self._part_length)

    def _lay_out_scratch(self) -> None:
        candidates = self._problem.rows * self._k * self._parts * (self._parts > 1)
        self._reserve(candidates * self.module.size_of("candidate"))

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        problem, threads = self._problem, self.policy.block_threads
        job = dict(zip(("keys", "values", "indices"), arrays, strict=True))
        job |= {"length": problem.length, "parts": self._parts, "part_length": self._part_length}
        job |= {"k": self._k, "candidates": scratch}
        order = key_order(problem.dtype, descending=problem.descending, bits=None)._asdict()
        shape = problem.rows * self._parts, threads
        self._launch(queue, "select_keys", shape, job=job, order=order)
        if self._parts > 1:
            self._launch(queue, "select_candidates", (problem.rows, threads), job=job)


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
