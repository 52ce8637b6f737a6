"""Ragged segments: a tile sorts those that fit in it, and a onesweep the rest."""

from functools import partial

from workbench.algorithms import SortStrategy
from workbench.hardware import GpuModel
from workbench.operations.offsets import HeadFlags
from workbench.operations.sort import defaults
from workbench.operations.sort.job import SortArrays, SortJob, SortProblem
from workbench.operations.sort.onesweep import OnesweepJob, Passes
from workbench.operations.sort.schedule import Schedule
from workbench.policies import WARP_THREADS, PolicyError, SortPolicy
from workbench.runtime import Queue, ceil_div


class RaggedJob(SortJob):
    """A policy of strategy ONESWEEP is for the long segments, and any other for the tiles."""

    def __init__(self, gpu: GpuModel, problem: SortProblem, policy: SortPolicy) -> None:
        assert problem.offsets
        tile, passes, huge = defaults.ragged(gpu, problem, policy)
        is_for_passes = policy.strategy is SortStrategy.ONESWEEP
        super().__init__(problem, passes if is_for_passes else tile)
        self.main_kernel = "onesweep" if is_for_passes else "sort_segments"
        if tile.block_threads % WARP_THREADS or tile.items_per_thread >= WARP_THREADS:
            raise PolicyError("a tile of segments needs whole warps, of under 32 items a thread")
        self._tile, self._passes = tile, Passes(gpu, problem, passes)
        self._offsets = problem.offsets
        self._most_long = min(problem.length // (tile.tile_items + 1), problem.offsets.length)
        # Huge segments have their own list and launches, unless they share the others' policy.
        self._huge = None if huge == passes else OnesweepJob(gpu, problem, huge)
        self._huge_length = defaults.HUGE_SEGMENT if self._huge else problem.length
        self.parts = (self._huge,) if self._huge else ()
        self.program = self._instantiate(
            "device/sort/ragged.cuh",
            TilePolicy=tile,
            TILE_BLOCKS=defaults.resident_segment_blocks(gpu, problem, tile),
            HUGE_TILE=huge.tile_items,
            **self._passes.definitions(),
        )

    def _lay_out_scratch(self) -> None:
        problem = self.problem
        self._flags = HeadFlags(self._reserve, self._offsets, problem.length)
        lists = [(self._passes, self._most_long)]
        if self._huge:
            lists.append((self._huge.passes, problem.length // (self._huge_length + 1)))
        progresses = [self._reserve(self.module.size_of("progress")) for _ in lists]
        self._cleared_bytes = self.scratch_bytes
        self._schedules = []
        for (passes, most), progress in zip(lists, progresses, strict=True):
            schedule = Schedule(self.module, "key_segment", problem.offset_bytes)
            schedule.reserve(self._reserve, most, passes.row_tiles + most, progress=progress)
            self._schedules.append(schedule)
        self._reserve_spares(1)

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        inputs = self._count_inputs(arrays)
        queue.fill(scratch, 0, self._cleared_bytes)
        self._flags.mark(queue, self.module, scratch, arrays[inputs])
        super().enqueue(queue, scratch, *arrays[:inputs], *arrays[inputs + 1 :])

    def sort(self, queue: Queue, scratch: int, arrays: SortArrays) -> None:
        source, length = self._source(queue, arrays), self.problem.length
        data, schedules = (
            self._data(arrays, scratch),
            [s.argument(scratch) for s in self._schedules],
        )
        launch = partial(self._launch, queue, data=data, schedule=schedules[0])
        # The rest of the tile is for the last segment, which runs past the window's end.
        window = self._tile.tile_items * 15 // 17
        shape = ceil_div(length, window), self._tile.block_threads
        segments = {"flags": self._flags.argument(scratch), "length": length, "window": window}
        huge = {"huge_schedule": schedules[-1], "huge_length": self._huge_length}
        launch("sort_segments", shape, source=source, **segments, **huge)
        if self._most_long:
            launch("count_digits", self._passes.count_shape)
            launch("onesweep", self._passes.move_shape)
        if self._huge:
            self._huge.sort_listed(queue, data, schedules[-1])
