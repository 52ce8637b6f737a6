"""The HYBRID strategy: a pass or two into small buckets, which are finished in shared memory."""

from functools import partial

from workbench.hardware import GpuModel
from workbench.operations.sort import defaults
from workbench.operations.sort.job import SortArrays, SortJob, SortProblem
from workbench.operations.sort.onesweep import Passes
from workbench.operations.sort.schedule import Schedule
from workbench.policies import SortPolicy
from workbench.runtime import Queue, ceil_div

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
        gpu: GpuModel,
        problem: SortProblem,
        policy: SortPolicy,
        fallback: SortPolicy,
        *,
        forced: bool,
    ) -> None:
        super().__init__(problem, policy)
        self._buckets = buckets = defaults.buckets(gpu, problem)
        self._terms = {
            "buckets": buckets.number,
            "linear_cost": buckets.linear_cost,
            "curved_cost": buckets.curved_cost,
            "forced": forced,
        }
        self._into_buckets = into = Passes(gpu, problem, policy)
        self._by_keys = by_keys = Passes(gpu, problem, fallback)
        census = defaults.census(gpu, problem)
        large_resident = defaults.resident_finish_blocks(gpu, problem, buckets.large_finish)
        self.program = self._instantiate(
            "device/sort/hybrid.cuh",
            **by_keys.definitions(),
            PARTITION_BLOCKS=into.resident,
            BUCKET_DIGITS=buckets.digits,
            SamplePolicy=buckets.sample,
            BUCKET_HISTOGRAM_BYTES=census.histogram_bytes,
            CENSUS_COUNTERS=census.counters,
            FinishPolicy=buckets.finish,
            FINISH_BLOCKS=defaults.resident_finish_blocks(gpu, problem, buckets.finish),
            LargeFinishPolicy=buckets.large_finish,
            LARGE_FINISH_BLOCKS=large_resident,
        )
        self._finish_blocks = min(buckets.number, gpu.sm_count * _FINISH_BLOCKS_PER_SM)
        self._large_finish_blocks = min(buckets.number, gpu.sm_count * large_resident)

    def _lay_out_scratch(self) -> None:
        offset, buckets = self.problem.offset_bytes, self._buckets.number
        self._partition = Schedule(self.module, "bucket_segment", offset)
        self._leftovers = Schedule(self.module, "key_segment", offset)
        self._reserve_spares(1)
        room = int(self.scratch_bytes * _LEFTOVERS_SHARE)
        capacity = 1 + room // self._leftovers.bytes_for_segment(1)
        self._tables = {
            "map": self._reserve(self.module.size_of("map")),
            "bounds": self._reserve((buckets + 1) * offset),
            "large": self._reserve(4 * buckets),
        }
        self._census = {"totals": self._reserve(4 * buckets), "blocks_reported": self._reserve(4)}
        self._partition.reserve(self._reserve, 0, self._into_buckets.row_tiles)
        self._leftovers.reserve(self._reserve, capacity, self._by_keys.row_tiles + capacity)

    def sort(self, queue: Queue, scratch: int, arrays: SortArrays) -> None:
        buckets, leftovers = self._buckets, self._leftovers.argument(scratch)
        census = {name: scratch + offset for name, offset in self._census.items()}
        launch = partial(
            self._launch,
            queue,
            source=self._source(queue, arrays),
            data=self._data(arrays, scratch),
            count=self.problem.length,
            buckets=buckets.number,
            schedule=self._partition.argument(scratch),
            leftovers=leftovers,
            census=census | {"buckets": buckets.number},
            **{name: scratch + offset for name, offset in self._tables.items()},
        )
        launch("sample", (1, buckets.sample.block_threads), terms=self._terms)
        launch("count_buckets", self._into_buckets.count_shape)
        launch("partition", self._into_buckets.move_shape)
        launch("find_bounds", (ceil_div(buckets.number + 1, _BOUNDS_THREADS), _BOUNDS_THREADS))
        launch("finish", (self._finish_blocks, buckets.finish.block_threads))
        launch("finish_large", (self._large_finish_blocks, buckets.large_finish.block_threads))
        launch("count_digits", self._by_keys.count_shape, schedule=leftovers)
        launch("onesweep", self._by_keys.move_shape, schedule=leftovers)
