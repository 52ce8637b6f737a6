"""The BLOCK, ALL_PAIRS and RANGES strategies, which sort short rows in one launch."""

from workbench.hardware import GpuModel
from workbench.operations.sort.job import SortArrays, SortJob, SortProblem
from workbench.policies import WARP_THREADS, SortPolicy
from workbench.runtime import Queue, ceil_div

MOST_RANGE_TILES = 64  # in a row. Every block reads it all, so the work grows with its square.
_RANGE_ROOM = 4  # A tile holds this many times a range's mean, so that hardly any overflows.
_FEWEST_RANGE_KEYS = 64
_FEWEST_RANGE_SAMPLES, _KEYS_PER_SAMPLE = 4, 64


class _ShortRowsJob(SortJob):
    _blocks: int
    _sizes: dict[str, int]  # the kernel's arguments beside the row's length

    def sort(self, queue: Queue, scratch: int, arrays: SortArrays) -> None:
        keys_in, keys_out, values_in, values_out = arrays
        data = self._sort_data((keys_in, keys_out, 0), (values_in, values_out, 0), values_out)
        shape, length = (self._blocks, self.policy.block_threads), self.problem.length
        self._launch(queue, self.main_kernel, shape, data=data, length=length, **self._sizes)


class BlockSortJob(_ShortRowsJob):
    main_kernel = "sort_rows"

    def __init__(self, problem: SortProblem, policy: SortPolicy) -> None:
        super().__init__(problem, policy)
        self.program = self._instantiate("device/sort/row_sort.cuh")
        block_rows = policy.block_threads // ceil_div(problem.length, policy.items_per_thread)
        self._blocks, self._sizes = ceil_div(problem.rows, block_rows), {"rows": problem.rows}


class AllPairsJob(_ShortRowsJob):
    main_kernel = "all_pairs"

    def __init__(self, problem: SortProblem, policy: SortPolicy) -> None:
        super().__init__(problem, policy)
        self.program = self._instantiate("device/sort/all_pairs.cuh")
        self.in_place = False, False  # Every block reads the whole row.
        self._blocks, self._sizes = problem.rows * ceil_div(problem.length, WARP_THREADS), {}


class RangesJob(_ShortRowsJob):
    main_kernel = "sort_ranges"

    def __init__(self, gpu: GpuModel, problem: SortProblem, policy: SortPolicy) -> None:
        super().__init__(problem, policy)
        self.program = self._instantiate("device/sort/ranges.cuh")
        self.in_place = False, False  # Every block reads the whole row.
        # A power of two, since the bitonic sort pads the sample to one.
        idle = max(min(gpu.sm_count // problem.rows, problem.length // _FEWEST_RANGE_KEYS), 1)
        ranges = max(1 << idle.bit_length() - 1, fewest_ranges(problem, policy.tile_items))
        wanted = max(ranges * _FEWEST_RANGE_SAMPLES, problem.length // _KEYS_PER_SAMPLE)
        samples = min(wanted, policy.tile_items)
        self._blocks, self._sizes = problem.rows * ranges, {"ranges": ranges, "samples": samples}


def fewest_ranges(problem: SortProblem, tile: int) -> int:
    return ceil_div(_RANGE_ROOM * problem.length, tile)
