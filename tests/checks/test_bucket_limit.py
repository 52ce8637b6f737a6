"""The hybrid sort's finishes, at the very sizes where a bucket stops fitting in their tiles."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import workbench as wb
from workbench.operations.sort import hybrid_shape
from workbench.operations.sort.job import SortProblem
from workbench.operations.sort.plan import plan_sort

HYBRID = wb.SortPolicy(strategy="hybrid", block_threads=64, items_per_thread=6)


@pytest.mark.parametrize("finish", ["finish", "large_finish"])
@pytest.mark.parametrize("excess", [-1, 0, 1])
def test_a_bucket_that_just_fits_or_just_does_not(backend, rng, monkeypatch, finish, excess):
    def plan(count):
        return plan_sort(backend.model, SortProblem(np.dtype("i8"), count), HYBRID)

    # One block puts all the keys in one bucket, whose pages then have no holes.
    monkeypatch.setattr(hybrid_shape, "_levels", lambda *_: (hybrid_shape.Level(1, 1, 1, 1),))
    monkeypatch.setattr(hybrid_shape, "_MOST_BLOCKS", 1)
    keys = rng.integers(0, 2**40, getattr(plan(1).shape, finish).tile_items + excess)
    job = plan(keys.size).load(backend)
    with backend.queue() as queue:
        target, scratch = queue.allocate(keys.nbytes), queue.allocate(job.scratch_bytes)
        job.enqueue(queue, scratch, queue.to_device(keys), target)
        assert_array_equal(queue.to_host(target, keys.size, keys.dtype), np.sort(keys))
        large = queue.to_host(scratch + job._work["counts"], 2, np.uint32)[1]
        oversize = queue.to_host(job._schedule.argument(scratch)["progress"], 2, np.uint32)[1]
    assert large + oversize == (finish == "large_finish") + (excess > 0)
