"""The HYBRID strategy: a pass or two into small buckets, which are finished in shared memory."""

from workbench.policies import SortPolicy
from workbench.runtime import Backend, Queue
from workbench.runtime.job import ceil_div
from workbench.sort import tuning
from workbench.sort.job import DATA_SIGNATURE, SortArrays, SortJob, SortProblem
from workbench.sort.onesweep import KEY_SIGNATURES, PASS_SIGNATURE, Passes
from workbench.sort.schedule import SCHEDULE_SIGNATURE, Schedule, segment_bytes, tile_bytes

# The kernels that choose whether to use buckets take both schedules, the census, map and length.
_CHOICE_SIGNATURE = f"{PASS_SIGNATURE}{SCHEDULE_SIGNATURE}PPQPQ"
_MAP_BYTES = 5376  # BucketMap in cuda_src/device/sort/hybrid/bucket_map.cuh
_LEFTOVERS_SHARE = 0.05  # the most scratch for listing leftover buckets, beside that for the items
_BOUNDS_THREADS = 256
_FINISH_BLOCKS_PER_SM = 24  # a multiple of most numbers that can be resident, so no wave is partial


class HybridJob(SortJob):
    """Unless `forced`, a sample and a census decide on the device between buckets and a onesweep.

    `policy` is for the passes into buckets, and `fallback` for those of that onesweep.
    """

    main_kernel = "partition"

    def __init__(
        self,
        backend: Backend,
        problem: SortProblem,
        policy: SortPolicy,
        fallback: SortPolicy,
        *,
        forced: bool,
    ) -> None:
        super().__init__(backend, problem, policy)
        self._buckets = buckets = tuning.buckets(backend, problem)
        self._terms = buckets.number, buckets.linear_cost, buckets.curved_cost, forced
        self._into_buckets = into = Passes(backend, problem, policy)
        self._by_keys = by_keys = Passes(backend, problem, fallback)
        census = tuning.census(backend, problem)
        self._large_resident = tuning.resident_finish_blocks(backend, problem, buckets.large_finish)
        self.program = self._instantiate(
            "device/sort/hybrid.cuh",
            **by_keys.definitions(),
            PARTITION_BLOCKS=into.resident,
            BUCKET_DIGITS=buckets.digits,
            SamplePolicy=buckets.sample,
            BUCKET_HISTOGRAM_BYTES=census.histogram_bytes,
            CENSUS_COUNTERS=census.counters,
            FinishPolicy=buckets.finish,
            FINISH_BLOCKS=tuning.resident_finish_blocks(backend, problem, buckets.finish),
            LargeFinishPolicy=buckets.large_finish,
            LARGE_FINISH_BLOCKS=self._large_resident,
        )
        self.signatures = KEY_SIGNATURES | {
            "sample": f"{_CHOICE_SIGNATURE}4II",
            "count_buckets": f"{_CHOICE_SIGNATURE}I",
            "partition": f"{PASS_SIGNATURE}P",
            "find_bounds": f"{DATA_SIGNATURE}PPQI",
            "finish": f"{DATA_SIGNATURE}PPPI{SCHEDULE_SIGNATURE}",
            "finish_large": f"{DATA_SIGNATURE}PPP",
        }

        offset = problem.offset_bytes
        self._reserve_spares(1)

        leftover_bytes = segment_bytes(problem.key_bytes, offset) + tile_bytes(offset)
        capacity = 1 + int(self.scratch_bytes * _LEFTOVERS_SHARE) // leftover_bytes
        self._map = self._reserve(_MAP_BYTES)
        self._bounds = self._reserve((buckets.number + 1) * offset)
        self._large = self._reserve(4 * buckets.number)
        self._census = self._reserve(4 * buckets.number), self._reserve(4)
        self._partition = Schedule(self._reserve, 0, into.row_tiles, buckets.digits, offset)
        self._leftovers = Schedule(
            self._reserve, capacity, by_keys.row_tiles + capacity, problem.key_bytes, offset
        )

    def enqueue(self, queue: Queue, arrays: SortArrays, scratch: int) -> None:
        kernels, buckets, length = self.load(), self._buckets, self.problem.length
        source = self._source(queue, arrays)
        data = self._data(arrays, scratch)
        partition, leftovers = self._partition.fields(scratch), self._leftovers.fields(scratch)
        bucket_map, bounds = scratch + self._map, scratch + self._bounds

        def launch(name: str, blocks: int, threads: int, *arguments: int) -> None:
            queue.launch(kernels[name], blocks, threads, *data, *arguments)

        census = *[scratch + part for part in self._census], buckets.number
        choice = *partition, *leftovers, *census, bucket_map, length
        launch("sample", 1, buckets.sample.block_threads, *choice, *self._terms, source)
        launch("count_buckets", *self._into_buckets.count_shape, *choice, source)
        launch("partition", *self._into_buckets.move_shape, *partition, bucket_map)
        blocks = ceil_div(buckets.number + 1, _BOUNDS_THREADS)
        launch("find_bounds", blocks, _BOUNDS_THREADS, bucket_map, bounds, length, buckets.number)
        tables = bucket_map, bounds, scratch + self._large
        blocks = min(buckets.number, self.backend.sm_count * _FINISH_BLOCKS_PER_SM)
        launch("finish", blocks, buckets.finish.block_threads, *tables, buckets.number, *leftovers)
        blocks = min(buckets.number, self.backend.sm_count * self._large_resident)
        launch("finish_large", blocks, buckets.large_finish.block_threads, *tables)
        launch("count_digits", *self._by_keys.count_shape, *leftovers)
        launch("onesweep", *self._by_keys.move_shape, *leftovers)
