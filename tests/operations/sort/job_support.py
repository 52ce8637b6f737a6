"""Runs a sort's job on buffers of the test's own, so that the test can look in its scratch."""

import numpy as np
from numpy.testing import assert_array_equal
from sort_support import stable_order

import workbench as wb
from workbench.operations.sort.job import SortArrays, SortProblem
from workbench.operations.sort.plan import plan_sort

AUTO = wb.SortPolicy(strategy="AUTO")


def problem_of(keys, kind):
    rows, length = np.atleast_2d(keys).shape
    return SortProblem(keys.dtype, length, rows, 4 * (kind == "pairs"), 8 * (kind == "argsort"))


def loaded(backend, problem, policy=AUTO):
    return plan_sort(backend.model, problem, policy).load(backend)


def run_and_check(job, keys, *, in_place=False, shift=0):
    """Returns the scratch as the job left it. `shift` moves the input off its buffer's start."""
    problem, order = job.problem, stable_order(keys)
    places = np.broadcast_to(np.arange(problem.length, dtype=np.int32), keys.shape)
    with job.backend.queue() as queue:

        def pair(array):
            source = queue.allocate(array.nbytes + shift * array.itemsize) + shift * array.itemsize
            queue.upload(source, np.ascontiguousarray(array))
            return source, source if in_place else queue.allocate(array.nbytes)

        if problem.index_bytes:
            arrays = SortArrays(pair(keys)[0], values_out=queue.allocate(8 * keys.size))
        else:
            arrays = SortArrays(*pair(keys), *(pair(places) if problem.value_bytes else ()))
        scratch = queue.allocate(job.scratch_bytes)
        job.sort(queue, scratch, arrays)
        if arrays.keys_out:
            assert_array_equal(
                queue.to_host(arrays.keys_out, keys.shape, keys.dtype), np.sort(keys)
            )
        if arrays.values_out:
            index = f"i{problem.index_bytes or 4}"
            assert_array_equal(queue.to_host(arrays.values_out, keys.shape, index), order)
        return queue.to_host(scratch, job.scratch_bytes, np.uint8)
