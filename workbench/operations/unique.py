"""The distinct keys, in order: a sort, and then a pass that finds its runs of equal keys."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.operations.item_types import is_floating, native
from workbench.operations.job import CompositeJob, Job
from workbench.operations.operation import Item
from workbench.operations.sort import reference
from workbench.operations.sort.job import SortJob, SortProblem, word_type
from workbench.operations.sort.order import key_order
from workbench.operations.sort.ordering import Ordering
from workbench.operations.sort.plan import plan_sort
from workbench.policies import Policy
from workbench.runtime import Program, Queue, ceil_div

EXTRAS = ("index", "inverse", "counts")
_RUNS = Policy(block_threads=256, items_per_thread=12)


@dataclass(kw_only=True, unsafe_hash=True)
class Unique(Ordering):
    name = "unique"
    axes: ClassVar = {"extras": ("none", *reversed(EXTRAS), "+".join(EXTRAS))}

    extras: str = "none"  # what it gives beside the keys, such as "index+counts"
    index_dtype: Any = np.int64  # that of the extras

    def __post_init__(self) -> None:
        named = set(str(self.extras).lower().split("+")) - {"none"}
        if named - set(EXTRAS):
            raise ValueError(f"extras is {self.extras!r}: join any of {', '.join(EXTRAS)} by +")
        self.wanted = [name for name in EXTRAS if name in named]
        self.extras = "+".join(self.wanted) or "none"
        self.index_dtype = self._index_type(self.index_dtype)

    @property
    def outputs(self) -> tuple[Item, ...]:
        """The distinct keys, the extras, and then the number of distinct keys."""
        return (*self.inputs, *[Item(self.index_dtype)] * (len(self.wanted) + 1))

    @property
    def output_lengths(self) -> tuple[int, ...]:
        return (self.length,) * (len(self.wanted) + 1) + (1,)

    @property
    def trimmed_outputs(self) -> tuple[int, ...]:
        return tuple(at for at, name in enumerate(["values", *self.wanted]) if name != "inverse")

    def plan(self, gpu: GpuModel, policy: Policy) -> Job:
        problem = SortProblem(native(self.dtype), self.length)
        if {"index", "inverse"} & set(self.wanted):
            problem = problem._replace(index_bytes=4 if self.length < 2**32 else 8, keeps_keys=True)
        return UniqueJob(plan_sort(gpu, problem, policy), RunsJob(self, problem))

    def reference(self, *inputs: NDArray[Any]) -> tuple[NDArray[Any], ...]:
        order = reference.argsort(inputs[0][0])
        keys = inputs[0][0, order]
        is_head = np.append(True, reference.differ(keys[1:], keys[:-1]))
        heads, inverse = np.flatnonzero(is_head), np.empty_like(order)
        inverse[order] = is_head.cumsum() - 1
        counts = np.diff(heads, append=self.length)
        extras = {"index": order[heads], "inverse": inverse, "counts": counts}
        whole = [*(extras[name] for name in self.wanted), np.array([heads.size])]
        return keys[None, heads], *(each[None].astype(self.index_dtype) for each in whole)


class RunsJob(Job):
    """It takes the sorted keys and their indices, and then the operation's outputs."""

    def __init__(self, unique: Unique, problem: SortProblem) -> None:
        super().__init__(_RUNS)
        self._problem, self._wanted = problem, unique.wanted
        self._tiles = ceil_div(problem.length + 1, _RUNS.tile_items)
        self.program = Program.from_header(
            "device/select/runs.cuh",
            Key=word_type(problem.key_bytes),
            Index=word_type(unique.index_dtype.itemsize),
            Source=word_type(problem.index_bytes or 4),
            FLOATING=is_floating(problem.dtype),
            Policy=_RUNS,
        )

    def _lay_out_scratch(self) -> None:
        self._reserve(4)  # the tickets
        self._states = self._reserve(self._tiles * self.module.size_of("tile_state"))

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        keys, sources, values, *extras, size = arrays
        runs = dict.fromkeys(EXTRAS, 0) | dict(zip(self._wanted, extras, strict=True))
        queue.fill(scratch, 0, self.scratch_bytes)
        self._launch(
            queue,
            "find_runs",
            (self._tiles, _RUNS.block_threads),
            order=key_order(self._problem.dtype, descending=False, bits=None)._asdict(),
            keys=keys,
            sources=sources,
            count=self._problem.length,
            runs=runs | {"values": values, "size": size},
            tickets=scratch,
            states=scratch + self._states,
        )


class UniqueJob(CompositeJob):
    def __init__(self, sort: SortJob, runs: RunsJob) -> None:
        super().__init__(sort, runs)
        self._sort, self._runs = sort, runs

    def _lay_out_scratch(self) -> None:
        problem = self._sort.problem
        self._reserve(max(self._sort.scratch_bytes, self._runs.scratch_bytes))
        self._keys = self._reserve(problem.length * problem.key_bytes)
        self._sources = self._reserve(problem.length * problem.index_bytes)

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        keys, sources = scratch + self._keys, scratch + self._sources
        indices = [sources] if self._sort.problem.index_bytes else []
        self._sort.enqueue(queue, scratch, arrays[0], keys, *indices)
        self._runs.enqueue(queue, scratch, keys, sources, *arrays[1:])
