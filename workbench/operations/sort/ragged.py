"""Ragged segments: a tile sorts those that fit in it, and a onesweep the rest."""

from functools import partial

from workbench.algorithms import SortStrategy
from workbench.hardware import GpuModel
from workbench.operations.offsets import HeadFlags
from workbench.operations.sort import defaults
from workbench.operations.sort.job import SortArrays, SortJob, SortProblem
from workbench.operations.sort.onesweep import Passes
from workbench.operations.sort.schedule import Schedule
from workbench.policies import WARP_THREADS, PolicyError, SortPolicy
from workbench.runtime import Queue, ceil_div


class RaggedJob(SortJob):
    """A policy of strategy ONESWEEP is for the long segments, and any other for the tiles."""

    def __init__(self, gpu: GpuModel, problem: SortProblem, policy: SortPolicy) -> None:
        assert problem.offsets
        tile, passes = defaults.ragged(gpu, problem, policy)
        is_for_passes = policy.strategy is SortStrategy.ONESWEEP
        super().__init__(problem, passes if is_for_passes else tile)
        self.main_kernel = "onesweep" if is_for_passes else "sort_segments"
        if tile.block_threads % WARP_THREADS or tile.items_per_thread >= WARP_THREADS:
            raise PolicyError("a tile of segments needs whole warps, of under 32 items a thread")
        self._tile, self._passes = tile, Passes(gpu, problem, passes)
        self._offsets = problem.offsets
        self._most_long = min(problem.length // (tile.tile_items + 1), problem.offsets.length)
        self.program = self._instantiate(
            "device/sort/ragged.cuh",
            TilePolicy=tile,
            TILE_BLOCKS=defaults.resident_segment_blocks(gpu, problem, tile),
            **self._passes.definitions(),
        )

    def _lay_out_scratch(self) -> None:
        problem, most_long = self.problem, self._most_long
        self._flags = HeadFlags(self._reserve, self._offsets, problem.length)
        progress = self._reserve(self.module.size_of("progress"))
        self._cleared_bytes = self.scratch_bytes
        self._schedule = Schedule(self.module, "key_segment", problem.offset_bytes)
        tiles = self._passes.row_tiles + most_long
        self._schedule.reserve(self._reserve, most_long, tiles, progress=progress)
        self._reserve_spares(1)

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        inputs = self._count_inputs(arrays)
        queue.fill(scratch, 0, self._cleared_bytes)
        self._flags.mark(queue, self.module, scratch, arrays[inputs])
        super().enqueue(queue, scratch, *arrays[:inputs], *arrays[inputs + 1 :])

    def sort(self, queue: Queue, scratch: int, arrays: SortArrays) -> None:
        source, length = self._source(queue, arrays), self.problem.length
        data, schedule = self._data(arrays, scratch), self._schedule.argument(scratch)
        launch = partial(self._launch, queue, data=data, schedule=schedule)
        # The rest of the tile is for the last segment, which runs past the window's end.
        window = self._tile.tile_items * 15 // 17
        shape = ceil_div(length, window), self._tile.block_threads
        flags = self._flags.argument(scratch)
        launch("sort_segments", shape, flags=flags, length=length, window=window, source=source)
        if self._most_long:
            launch("count_digits", self._passes.count_shape)
            launch("onesweep", self._passes.move_shape)
