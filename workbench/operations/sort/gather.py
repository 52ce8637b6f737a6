"""Values too wide to move with their keys: their indices move instead, and then gather them."""

from workbench.arrays import rearrange
from workbench.operations.job import CompositeJob
from workbench.operations.sort.job import SortJob
from workbench.runtime import Queue


class GatherJob(CompositeJob):
    def __init__(self, pairs: SortJob, value_bytes: int) -> None:
        super().__init__(pairs)
        self.in_place = pairs.in_place[0], True
        self._pairs, self._value_bytes = pairs, value_bytes
        self._count = pairs.problem.rows * pairs.problem.length

    def _lay_out_scratch(self) -> None:
        # After the sort, its scratch holds a copy of values that are gathered in place.
        self._reserve(max(self._pairs.scratch_bytes, self._count * self._value_bytes))
        index_bytes = self._count * self._pairs.problem.value_bytes
        self._unsorted = self._reserve(index_bytes)
        self._sorted = self._unsorted if self._pairs.in_place[1] else self._reserve(index_bytes)

    def enqueue(self, queue: Queue, scratch: int, *arrays: int) -> None:
        keys_in, values_in, *offsets, keys_out, values_out = arrays
        problem = self._pairs.problem
        unsorted, indices = scratch + self._unsorted, scratch + self._sorted
        shape = problem.value_bytes, problem.rows, problem.length
        rearrange.number_items(queue, unsorted, *shape)
        self._pairs.enqueue(queue, scratch, keys_in, unsorted, *offsets, keys_out, indices)
        if values_in == values_out:
            queue.copy(scratch, values_in, self._count * self._value_bytes)
            values_in = scratch
        rearrange.gather(queue, values_out, values_in, self._value_bytes, indices, *shape)
