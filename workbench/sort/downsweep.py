"""The sort that a DownsweepPolicy describes: an upsweep, a scan and a downsweep for each digit."""

from workbench.policies import DownsweepPolicy, ScanPolicy
from workbench.runtime import Backend, Queue
from workbench.runtime.job import ceil_div
from workbench.sort.job import DATA_SIGNATURE, Place, SortArrays, SortJob, SortProblem

_SPINE = ScanPolicy(block_threads=512, items_per_thread=7)
_BLOCKS_PER_SM = 12  # a multiple of most numbers that can be resident, so no wave is partial


class DownsweepJob(SortJob):
    main_kernel = "downsweep"

    def __init__(self, backend: Backend, problem: SortProblem, policy: DownsweepPolicy) -> None:
        super().__init__(backend, problem, policy)
        self.program = self._instantiate("kernels/downsweep_sort.cuh", SpinePolicy=_SPINE)
        one_pass = f"{DATA_SIGNATURE}PQQiIII"
        self.signatures = {"upsweep": one_pass, "scan_spine": "PQ", "downsweep": one_pass}

        begin, end = problem.bits or (0, 8 * problem.key_bytes)
        # An empty range of bits still takes a pass, which copies.
        self.begin_bits = range(begin, end, policy.radix_bits) or range(1)
        wanted = ceil_div(backend.sm_count * _BLOCKS_PER_SM, problem.rows)
        self._block_items = policy.tile_items * ceil_div(problem.length, wanted * policy.tile_items)
        self._blocks = problem.rows * ceil_div(problem.length, self._block_items)
        self._counters = self._blocks << policy.radix_bits
        self._reserve_spares(problem.rows)
        self._spine = self._reserve(8 * self._counters)

    def enqueue(self, queue: Queue, arrays: SortArrays, scratch: int) -> None:
        self.load()
        source = self._source(queue, arrays)
        if source is Place.HOME and len(self.begin_bits) % 2:
            source = self._move_to_spare(queue, arrays, scratch)
        for number in range(len(self.begin_bits)):
            self.enqueue_counts(queue, arrays, scratch, number, source)
            source = self.enqueue_downsweep(queue, arrays, scratch, number, source)

    def enqueue_counts(
        self, queue: Queue, arrays: SortArrays, scratch: int, number: int, source: Place
    ) -> None:
        """The upsweep and the scan of pass `number`."""
        self._launch(queue, "upsweep", arrays, scratch, number, source)
        spine = scratch + self._spine
        queue.launch(self.load()["scan_spine"], 1, _SPINE.block_threads, spine, self._counters)

    def enqueue_downsweep(
        self, queue: Queue, arrays: SortArrays, scratch: int, number: int, source: Place
    ) -> Place:
        """The rest of the pass, which may be repeated. Returns where it puts the items."""
        return self._launch(queue, "downsweep", arrays, scratch, number, source)

    def _launch(
        self, queue: Queue, name: str, arrays: SortArrays, scratch: int, number: int, source: Place
    ) -> Place:
        passes_left = len(self.begin_bits) - 1 - number
        target = Place.SPARE if passes_left % 2 else Place.HOME
        runs = scratch + self._spine, self.problem.length, self._block_items
        terms = *runs, self.begin_bits[number], source, target, passes_left == 0
        data = self._data(arrays, scratch)
        queue.launch(self.load()[name], self._blocks, self.policy.block_threads, *data, *terms)
        return target

    def _move_to_spare(self, queue: Queue, arrays: SortArrays, scratch: int) -> Place:
        count = self.problem.rows * self.problem.length
        queue.copy(scratch + self._spare_keys, arrays.keys_out, count * self.problem.key_bytes)
        if value_bytes := self.problem.value_bytes:
            queue.copy(scratch + self._spare_values, arrays.values_out, count * value_bytes)
        return Place.SPARE
