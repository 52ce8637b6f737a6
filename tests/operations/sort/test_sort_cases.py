"""Faults that users have met in other sorts, each with its right result, on every path."""

from functools import partial

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_array_equal
from sort_support import POLICIES, assert_sorted, stable_order

import workbench as wb
from workbench.paths import DATA
from workbench.runtime import open_backend


@pytest.fixture(params=[None, *POLICIES])
def options(request, backend_name):
    return {"backend": backend_name, "policy": POLICIES.get(request.param)}


def check_argsort(keys, expected, options, **more):
    """The case itself, and then repeated until it takes several tiles."""
    assert_array_equal(wb.argsort(keys, **options, **more), expected)
    longer = np.tile(keys, 201)
    assert_array_equal(wb.argsort(longer, **options, **more), stable_order(longer, **more))


def test_nans_of_either_sign_tie_and_go_last(options):
    keys = np.float32([2, -nan, -1, nan, 0])
    check_argsort(keys, [2, 4, 0, 1, 3], options)
    check_argsort(keys, [1, 3, 0, 4, 2], options, descending=True)
    check_argsort(np.float32([nan, inf, -inf, -nan]), [2, 1, 0, 3], options)


def test_zeros_of_either_sign_tie(options):
    keys = np.float32([0.0, -0.0, -1, 0.0, -0.0])
    check_argsort(keys, [2, 0, 1, 3, 4], options)
    check_argsort(keys, [0, 1, 3, 4, 2], options, descending=True)
    check_argsort(np.float32([1e-45, 0.0, -1e-45, -0.0]), [2, 1, 3, 0], options)


def test_argsort_is_stable_in_both_directions(options):
    check_argsort(np.array([5, 9, 5, 9, 1]), [1, 3, 0, 2, 4], options, descending=True)
    check_argsort(np.array([7, 7, 3, 3, 7, 3]), [2, 3, 5, 0, 1, 4], options)
    check_argsort(np.array([9, 7, 7, 3]), [3, 1, 2, 0], options)


def test_strided_view(options):
    assert_array_equal(wb.argsort(np.array([7, 0, 5, 0, 6, 0])[::2], **options), [1, 2, 0])


def test_nans_stay_in_their_rows(backend_name):
    for policy in None, POLICIES["block"], POLICIES["onesweep"]:
        result = wb.sort([[nan, 1, 0], [3, nan, 2]], axis=1, backend=backend_name, policy=policy)
        assert_array_equal(result, [[0, 1, nan], [2, 3, nan]])


def test_bits(options):
    sort = partial(wb.sort, **options)
    keys = np.int32([2, -1, 0, 1, -2])
    assert_array_equal(sort(keys, bits=(0, 2)), [0, 1, 2, -2, -1])
    assert_array_equal(sort(keys, bits=(31, 32)), [-1, -2, 2, 0, 1])
    longer = np.tile(keys, 201)
    assert_sorted(sort(longer, bits=(0, 2)), longer, bits=(0, 2))
    copy = sort(longer, bits=(5, 5))
    assert_array_equal(copy, longer)
    assert not np.shares_memory(copy, longer)


def test_top_byte_of_uint64(options, rng):
    keys = rng.integers(0, 2**64, 1300, np.uint64)
    expected = keys[np.argsort(keys >> 56, kind="stable")]
    assert_array_equal(wb.sort(keys, bits=(56, 64), **options), expected)


def test_any_byte_but_zero_is_true(options):
    keys = np.uint8([2, 0, 255, 1]).view(bool)
    check_argsort(keys, [1, 0, 2, 3], options)
    check_argsort(keys, [0, 2, 3, 1], options, descending=True)
    assert wb.sort(keys, backend=options["backend"]).tolist() == [False, True, True, True]


@pytest.mark.parametrize("descending", [False, True])
def test_extreme_keys_are_not_mistaken_for_padding(options, rng, descending):
    extreme = np.iinfo(np.int64).min if descending else np.iinfo(np.int64).max
    for length in 383, 385, 1001:
        keys = np.where(rng.random(length) < 0.5, extreme, rng.integers(-9, 9, length))
        keys[-1] = extreme
        order = wb.argsort(keys, descending=descending, **options)
        assert_array_equal(order, stable_order(keys, descending=descending))


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 3)])
def test_empty_arrays_launch_nothing(backend_name, shape, monkeypatch):
    if backend_name != "numpy":
        monkeypatch.delattr(type(open_backend(backend_name)), "queue")
    keys = np.empty(shape, np.float32)
    results = wb.sort(keys, backend=backend_name), wb.argsort(keys, backend=backend_name)
    results += wb.sort_pairs(keys, keys, backend=backend_name)
    assert [result.shape for result in results] == [shape] * 4


def test_not_a_time_goes_last(backend_name):
    keys = np.array(["NaT", "2013-01-02", "1969-12-31", "NaT"], "M8[D]")
    assert_array_equal(wb.argsort(keys, backend=backend_name), [2, 1, 0, 3])
    assert_array_equal(wb.argsort(keys, descending=True, backend=backend_name), [0, 3, 1, 2])


@pytest.mark.parametrize("column", ["departure_delay", "scheduled", "distance", "flight", "speed"])
def test_flights(backend, column):
    keys = np.load(DATA / "flights.npz")[column][:: 1 if backend.name == "cuda" else 15]
    assert_array_equal(wb.sort(keys, backend=backend.name), np.sort(keys))
    assert_array_equal(wb.argsort(keys, backend=backend.name), np.argsort(keys, kind="stable"))
