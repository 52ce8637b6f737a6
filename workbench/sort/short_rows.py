"""The BLOCK and ALL_PAIRS strategies: one launch, for rows that fit in shared memory."""

from workbench.policies import WARP_THREADS, SortPolicy
from workbench.runtime import Backend, Queue
from workbench.runtime.job import ceil_div
from workbench.sort.job import DATA_SIGNATURE, SortArrays, SortJob, SortProblem


class _ShortRowsJob(SortJob):
    def _launch(self, queue: Queue, blocks: int, arrays: SortArrays, *sizes: int) -> None:
        keys_in, keys_out, values_in, values_out = arrays
        data = *self._order, keys_in, keys_out, 0, values_in, values_out, 0, values_out, 1
        queue.launch(
            self.load()[self.main_kernel], blocks, self.policy.block_threads, *data, *sizes
        )


class BlockSortJob(_ShortRowsJob):
    main_kernel = "sort_rows"

    def __init__(self, backend: Backend, problem: SortProblem, policy: SortPolicy) -> None:
        super().__init__(backend, problem, policy)
        self.program = self._instantiate("device/sort/row_sort.cuh")
        self.signatures = {self.main_kernel: f"{DATA_SIGNATURE}Qi"}
        block_rows = policy.block_threads // ceil_div(problem.length, policy.items_per_thread)
        self._blocks = ceil_div(problem.rows, block_rows)

    def enqueue(self, queue: Queue, arrays: SortArrays, scratch: int) -> None:
        self._launch(queue, self._blocks, arrays, self.problem.rows, self.problem.length)


class AllPairsJob(_ShortRowsJob):
    main_kernel = "all_pairs"

    def __init__(self, backend: Backend, problem: SortProblem, policy: SortPolicy) -> None:
        super().__init__(backend, problem, policy)
        self.program = self._instantiate("device/sort/all_pairs.cuh")
        self.signatures = {self.main_kernel: f"{DATA_SIGNATURE}i"}
        self._blocks = problem.rows * ceil_div(problem.length, WARP_THREADS)

    def enqueue(self, queue: Queue, arrays: SortArrays, scratch: int) -> None:
        # Every block reads the whole row, so a sort in place works from a copy. Allocating that
        # only when it is needed keeps the usual call shorter.
        keys_in, keys_out, values_in, values_out = arrays
        if keys_in == keys_out:
            keys_in = self._copy(queue, keys_in, self.problem.key_bytes)
        if values_in and values_in == values_out:
            values_in = self._copy(queue, values_in, self.problem.value_bytes)
        apart = SortArrays(keys_in, keys_out, values_in, values_out)
        self._launch(queue, self._blocks, apart, self.problem.length)

    def _copy(self, queue: Queue, source: int, item_bytes: int) -> int:
        nbytes = self.problem.rows * self.problem.length * item_bytes
        queue.copy(copy := queue.allocate(nbytes), source, nbytes)
        return copy
