"""The ONESWEEP strategy: one read to count, then one pass for each digit that varies."""

from workbench.policies import SortPolicy
from workbench.runtime import Backend, Queue
from workbench.runtime.job import ceil_div
from workbench.runtime.program import Definition
from workbench.sort import tuning
from workbench.sort.job import DATA_SIGNATURE, SortArrays, SortJob, SortProblem
from workbench.sort.schedule import SCHEDULE_SIGNATURE, Schedule, segment_bytes, tile_bytes

PASS_SIGNATURE = DATA_SIGNATURE + SCHEDULE_SIGNATURE
KEY_SIGNATURES = {"count_digits": PASS_SIGNATURE, "onesweep": PASS_SIGNATURE}
_LISTING_THREADS = 256
_SMALL_SCRATCH_BYTES = 32 << 20


class Passes:
    """How a histogram and the passes after it are launched, for one policy."""

    def __init__(self, backend: Backend, problem: SortProblem, policy: SortPolicy) -> None:
        self.policy = policy
        self.row_tiles = ceil_div(problem.length, policy.tile_items)
        self.resident = tuning.resident_pass_blocks(backend, problem, policy)
        self._histogram = tuning.histogram(backend, problem)
        tiles = problem.rows * self.row_tiles
        # A block's 32-bit counters must not overflow, however few SMs there are.
        counting = max(backend.sm_count * self._histogram.resident, problem.length >> 30)
        self.count_shape = min(tiles, counting), self._histogram.threads  # blocks and threads
        self.move_shape = min(tiles, backend.sm_count * self.resident), policy.block_threads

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

    def __init__(self, backend: Backend, problem: SortProblem, policy: SortPolicy) -> None:
        super().__init__(backend, problem, policy)
        self._passes = passes = Passes(backend, problem, policy)
        self.program = self._instantiate("device/sort/onesweep.cuh", **passes.definitions())
        self.signatures = KEY_SIGNATURES | {"list_rows": f"{SCHEDULE_SIGNATURE}QI"}

        # Short rows go in a few batches, or their tables would be large beside the items.
        row_table = segment_bytes(problem.key_bytes, problem.offset_bytes)
        row_table += passes.row_tiles * tile_bytes(problem.offset_bytes)
        row_items = problem.length * (problem.key_bytes + problem.carried_bytes)
        allowed = max(problem.rows * row_items * 108 // 100, _SMALL_SCRATCH_BYTES)
        batches = ceil_div(problem.rows, max(1, allowed // (row_items + row_table)))
        self._batch_rows = ceil_div(problem.rows, batches)

        self._reserve_spares(self._batch_rows)
        self._schedule = Schedule(
            self._reserve,
            capacity=self._batch_rows if problem.rows > 1 else 0,
            tiles=self._batch_rows * passes.row_tiles,
            digits=problem.key_bytes,
            offset_bytes=problem.offset_bytes,
        )

    def enqueue(self, queue: Queue, arrays: SortArrays, scratch: int) -> None:
        problem = self.problem
        kernels = self.load()
        listing, count, move = kernels["list_rows"], kernels["count_digits"], kernels["onesweep"]
        source = self._source(queue, arrays)
        schedule = self._schedule.fields(scratch)
        for first in range(0, problem.rows, self._batch_rows):
            rows = min(self._batch_rows, problem.rows - first)
            data = self._data(self._from_row(first, arrays) if first else arrays, scratch)
            queue.launch(listing, rows, _LISTING_THREADS, *schedule, problem.length, source)
            queue.launch(count, *self._passes.count_shape, *data, *schedule)
            queue.launch(move, *self._passes.move_shape, *data, *schedule)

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
