"""The BLOCK strategy: rows that fit in shared memory, in one launch and with no scratch."""

from workbench.policies import PolicyError, SortPolicy
from workbench.runtime import Backend, Queue
from workbench.runtime.job import ceil_div
from workbench.sort.job import DATA_SIGNATURE, SortArrays, SortJob, SortProblem


class BlockSortJob(SortJob):
    main_kernel = "sort_rows"

    def __init__(self, backend: Backend, problem: SortProblem, policy: SortPolicy) -> None:
        super().__init__(backend, problem, policy)
        if problem.length > policy.tile_items:
            raise PolicyError(
                f"strategy BLOCK needs a row to fit in a tile, but {problem.length:,} keys are "
                f"more than {policy.block_threads} threads x {policy.items_per_thread} items"
            )
        self.program = self._instantiate("kernels/row_sort.cuh")
        self.signatures = {"sort_rows": f"{DATA_SIGNATURE}Qi"}
        block_rows = policy.block_threads // ceil_div(problem.length, policy.items_per_thread)
        self._blocks = ceil_div(problem.rows, block_rows)

    def enqueue(self, queue: Queue, arrays: SortArrays, scratch: int) -> None:
        keys_in, keys_out, values_in, values_out = arrays
        data = *self._order, keys_in, keys_out, 0, values_in, values_out, 0, values_out, 1
        kernel, threads = self.load()["sort_rows"], self.policy.block_threads
        queue.launch(kernel, self._blocks, threads, *data, self.problem.rows, self.problem.length)
