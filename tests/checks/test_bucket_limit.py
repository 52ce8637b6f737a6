"""The hybrid sort's finishes, at the very sizes where a bucket stops fitting in their tiles."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import workbench as wb
from workbench.operations.sort.job import SortProblem
from workbench.operations.sort.plan import plan_sort

HYBRID = wb.SortPolicy(strategy="hybrid", block_threads=64, items_per_thread=6)
COUNT = 40_001


@pytest.mark.parametrize("finish", ["finish", "large_finish"])
@pytest.mark.parametrize("excess", [-1, 0, 1])
def test_a_bucket_that_just_fits_or_just_does_not(backend, rng, finish, excess):
    job = plan_sort(backend.model, SortProblem(np.dtype("i8"), COUNT), HYBRID).load(backend)
    size = getattr(job._buckets, finish).tile_items + excess
    # Tight clusters, far apart, get a bucket each. Only the first is near the limit.
    clusters = np.r_[np.zeros(size, int), 1 + np.arange(COUNT - size) // (size * 9 // 10)]
    keys = rng.permutation(clusters * 2**27 + rng.integers(0, 2, COUNT))
    with backend.queue() as queue:
        target, scratch = queue.allocate(keys.nbytes), queue.allocate(job.scratch_bytes)
        job.enqueue(queue, scratch, queue.to_device(keys), target)
        assert_array_equal(queue.to_host(target, COUNT, keys.dtype), np.sort(keys))
        bounds = queue.to_host(scratch + job._tables["bounds"], job._buckets.number + 1, np.uint32)
    assert size in np.diff(bounds)
