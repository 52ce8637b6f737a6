"""The sort that a DownsweepPolicy describes: an upsweep, a scan and a downsweep for each digit."""

from workbench.hardware import GpuModel
from workbench.operations.sort.job import Buffer, SortArrays, SortJob, SortProblem
from workbench.policies import DownsweepPolicy, ScanPolicy
from workbench.runtime import Queue, ceil_div

_SPINE = ScanPolicy(block_threads=256, items_per_thread=7)
_BLOCKS_PER_SM = 12  # a multiple of most numbers that can be resident, so no wave is partial


class DownsweepJob(SortJob):
    main_kernel = "downsweep"

    def __init__(self, gpu: GpuModel, problem: SortProblem, policy: DownsweepPolicy) -> None:
        super().__init__(problem, policy)
        self.program = self._instantiate("device/sort/downsweep.cuh", SpinePolicy=_SPINE)

        begin, end = problem.bits or (0, 8 * problem.key_bytes)
        # An empty range of bits still takes a pass, which copies.
        self.begin_bits = range(begin, end, policy.radix_bits) or range(1)
        tiles = ceil_div(problem.length, policy.tile_items)
        row_blocks = min(tiles, ceil_div(gpu.sm_count * _BLOCKS_PER_SM, problem.rows))
        self._shares = {
            "length": problem.length,
            "tiles": tiles // row_blocks,
            "row_blocks": row_blocks,
            "longer_runs": tiles % row_blocks,
        }
        self._blocks = problem.rows * row_blocks
        self._counters = self._blocks << policy.radix_bits
        self._spine_tiles = ceil_div(self._counters, _SPINE.tile_items)

    def _lay_out_scratch(self) -> None:
        self._reserve_spares(self.problem.rows)
        self._spine = self._reserve(8 * self._counters)
        # Each pass has its own ticket and tile states, so that one fill clears them all.
        self._state_bytes = self.module.size_of("tile_state")
        self._look_back_bytes = self._state_bytes * (1 + self._spine_tiles)
        self._look_backs = self._reserve(len(self.begin_bits) * self._look_back_bytes)

    def sort(self, queue: Queue, scratch: int, arrays: SortArrays) -> None:
        passes, spine = len(self.begin_bits), scratch + self._spine
        source = self._source(queue, arrays)
        if source is Buffer.OUTPUT and passes % 2:
            source = self._move_to_spare(queue, arrays, scratch)
        queue.fill(scratch + self._look_backs, 0, passes * self._look_back_bytes)
        grid, data = (self._blocks, self.policy.block_threads), self._data(arrays, scratch)
        for number, begin_bit in enumerate(self.begin_bits):
            passes_left = passes - 1 - number
            target = Buffer.ALTERNATE if passes_left % 2 else Buffer.OUTPUT
            terms = {"spine": spine, "shares": self._shares, "begin_bit": begin_bit}
            terms |= {"from": source, "to": target, "is_last": passes_left == 0}
            tickets = scratch + self._look_backs + number * self._look_back_bytes
            look_back = {"tickets": tickets, "states": tickets + self._state_bytes}
            self._launch(queue, "upsweep", grid, data=data, terms=terms)
            shape = self._spine_tiles, _SPINE.block_threads
            self._launch(queue, "scan_spine", shape, spine=spine, count=self._counters, **look_back)
            self._launch(queue, "downsweep", grid, data=data, terms=terms)
            source = target

    def _move_to_spare(self, queue: Queue, arrays: SortArrays, scratch: int) -> Buffer:
        count = self.problem.rows * self.problem.length
        queue.copy(scratch + self._spare_keys, arrays.keys_out, count * self.problem.key_bytes)
        if value_bytes := self.problem.value_bytes:
            queue.copy(scratch + self._spare_values, arrays.values_out, count * value_bytes)
        return Buffer.ALTERNATE
