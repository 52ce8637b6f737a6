"""Unique, beside NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sort_support import ONESWEEP, bits_of, dense_ranks, random_keys

import workbench as wb


def test_the_documented_case(backend_name):
    values, counts = wb.unique([1, 1, np.nan, np.nan], return_counts=True, backend=backend_name)
    assert_array_equal(values, [1, np.nan])
    assert counts.tolist() == [2, 2]
    assert wb.unique([[2.0, -0.0], [0.0, 2.0]], backend=backend_name).tolist() == [0, 2]
    assert [each.shape for each in wb.unique([], True, True, True, backend=backend_name)] == [
        (0,)
    ] * 4


@pytest.mark.parametrize("dtype", ["?", "f2", "M8[s]"])
def test_any_keys(backend_name, dtype, rng):
    for size in 1, 384, 3071, 3072, 7000:
        keys = random_keys(rng, dtype, size)
        _, *expected = np.unique(dense_ranks(keys), True, True, True)
        values, *got = wb.unique(keys, True, True, True, policy=ONESWEEP, backend=backend_name)
        assert_array_equal(bits_of(values), bits_of(keys[expected[0]]))
        for own, theirs in zip(got, expected, strict=True):
            assert_array_equal(own, theirs, strict=True)


@pytest.mark.parametrize("counts", [[1, 31, 352, 383, 1, 2304, 3073, 1, 33], [384, 1], [5000]])
def test_runs_that_end_on_and_beside_the_edges_of_warps_and_tiles(backend, counts):
    keys = np.repeat(np.arange(len(counts)), counts).astype("M8[s]")
    got = wb.unique(keys, True, return_counts=True, policy=ONESWEEP, backend=backend.name)
    assert got[2].tolist() == counts


def test_a_few_values_do_not_keep_the_memory_of_many():
    values = wb.unique(np.arange(1000) % 3, backend="numpy")
    assert values.tolist() == [0, 1, 2]
    assert values.base is None


def test_jaxs_indices_are_as_wide_as_it_allows_at_each_call(jax, backend):
    """Calls on the same keys must not share a plan, or a job, that writes wider ones."""
    keys, options = np.array([True, False, True]), {"policy": ONESWEEP, "backend": backend.name}
    for is_wide in False, True, False:
        with jax.enable_x64(is_wide):
            given = jax.device_put(keys, jax.devices("cpu")[0])
            _, inverse = wb.unique(given, return_inverse=True, **options)
        assert (inverse.dtype.itemsize, inverse.tolist()) == (8 if is_wide else 4, [1, 0, 1])
