"""The ONESWEEP strategy: one read to count, then one pass for each digit that varies."""

from typing import Any

from workbench.hardware import GpuModel
from workbench.operations.sort import defaults
from workbench.operations.sort.job import SortArrays, SortJob, SortProblem
from workbench.operations.sort.schedule import Schedule
from workbench.policies import SortPolicy
from workbench.runtime import Queue, ceil_div
from workbench.runtime.program import Definition

_LISTING_THREADS = 256
_SMALL_SCRATCH_BYTES = 32 << 20


class Passes:
    """How a histogram and the passes after it are launched, for one policy."""

    def __init__(self, gpu: GpuModel, problem: SortProblem, policy: SortPolicy) -> None:
        self.policy = policy
        self.row_tiles = ceil_div(problem.length, policy.tile_items)
        self.resident = defaults.resident_pass_blocks(gpu, problem, policy)
        self._histogram = defaults.histogram(gpu, problem)
        tiles = problem.rows * self.row_tiles
        # A block's 32-bit counters must not overflow, however few SMs there are.
        counting = max(gpu.sm_count * self._histogram.resident, problem.length >> 30)
        self.count_shape = min(tiles, counting), self._histogram.threads  # blocks and threads
        self.move_shape = min(tiles, gpu.sm_count * self.resident), policy.block_threads
        # Blocks that start early crowd onto the SMs that the histogram leaves free. That costs
        # nothing if they are few, or if they fill every SM anyway.
        self.starts_early = not gpu.sm_count // 2 < tiles < gpu.sm_count * self.resident

    def definitions(self) -> dict[str, Definition]:
        """What cuda_src/device/sort/onesweep.cuh needs to sort keys by these passes."""
        return {
            "KeyPolicy": self.policy,
            "KEY_BLOCKS": self.resident,
            "HISTOGRAM_THREADS": self._histogram.threads,
            "HISTOGRAM_BYTES": self._histogram.counter_bytes,
        }


class OnesweepJob(SortJob):
    main_kernel = "onesweep"

    def __init__(self, gpu: GpuModel, problem: SortProblem, policy: SortPolicy) -> None:
        super().__init__(problem, policy)
        self.passes = passes = Passes(gpu, problem, policy)
        self.program = self._instantiate("device/sort/onesweep.cuh", **passes.definitions())

    def _lay_out_scratch(self) -> None:
        problem, row_tiles = self.problem, self.passes.row_tiles
        self._schedule = Schedule(self.module, "key_segment", problem.offset_bytes)

        # Short rows go in a few batches, or their tables would be large beside the items.
        row_table = self._schedule.bytes_for_segment(row_tiles)
        row_items = problem.length * (problem.key_bytes + problem.carried_bytes)
        allowed = max(problem.rows * row_items * 108 // 100, _SMALL_SCRATCH_BYTES)
        batches = ceil_div(problem.rows, max(1, allowed // (row_items + row_table)))
        self._batch_rows = ceil_div(problem.rows, batches)

        self._reserve_spares(self._batch_rows)
        capacity = self._batch_rows if problem.rows > 1 else 0
        self._schedule.reserve(self._reserve, capacity, self._batch_rows * row_tiles)

    def sort(self, queue: Queue, scratch: int, arrays: SortArrays) -> None:
        problem, source = self.problem, self._source(queue, arrays)
        schedule = self._schedule.argument(scratch)
        listing = {"schedule": schedule, "length": problem.length, "source": source}
        for first in range(0, problem.rows, self._batch_rows):
            rows = min(self._batch_rows, problem.rows - first)
            data = self._data(self._from_row(first, arrays) if first else arrays, scratch)
            self._launch(queue, "list_rows", (rows, _LISTING_THREADS), **listing)
            self.sort_listed(queue, data, schedule)

    def sort_listed(self, queue: Queue, data: dict[str, Any], schedule: dict[str, int]) -> None:
        """Sorts the segments of any schedule that has this job's tiles, in the caller's scratch."""
        passes, arguments = self.passes, {"data": data, "schedule": schedule}
        self._launch(queue, "count_digits", passes.count_shape, **arguments)
        self._launch(queue, "onesweep", passes.move_shape, passes.starts_early, **arguments)

    def _from_row(self, row: int, arrays: SortArrays) -> SortArrays:
        problem = self.problem
        key, value = problem.key_bytes, problem.value_bytes
        sizes = key, key, value, value or problem.index_bytes
        return SortArrays(
            *(
                address and address + row * problem.length * size
                for address, size in zip(arrays, sizes, strict=True)
            )
        )
