"""The BLOCK and ALL_PAIRS strategies: one launch, for rows that fit in shared memory."""

from workbench.operations.sort.job import SortArrays, SortJob, SortProblem
from workbench.policies import WARP_THREADS, SortPolicy
from workbench.runtime import Queue, ceil_div


class _ShortRowsJob(SortJob):
    _blocks: int

    def sort(self, queue: Queue, scratch: int, arrays: SortArrays) -> None:
        keys_in, keys_out, values_in, values_out = arrays
        data = self._sort_data((keys_in, keys_out, 0), (values_in, values_out, 0), values_out)
        shape, problem = (self._blocks, self.policy.block_threads), self.problem
        self._launch(
            queue, self.main_kernel, shape, data=data, rows=problem.rows, length=problem.length
        )


class BlockSortJob(_ShortRowsJob):
    main_kernel = "sort_rows"

    def __init__(self, problem: SortProblem, policy: SortPolicy) -> None:
        super().__init__(problem, policy)
        self.program = self._instantiate("device/sort/row_sort.cuh")
        block_rows = policy.block_threads // ceil_div(problem.length, policy.items_per_thread)
        self._blocks = ceil_div(problem.rows, block_rows)


class AllPairsJob(_ShortRowsJob):
    main_kernel = "all_pairs"

    def __init__(self, problem: SortProblem, policy: SortPolicy) -> None:
        super().__init__(problem, policy)
        self.program = self._instantiate("device/sort/all_pairs.cuh")
        self.in_place = False, False  # Every block reads the whole row.
        self._blocks = problem.rows * ceil_div(problem.length, WARP_THREADS)
