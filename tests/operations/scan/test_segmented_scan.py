"""Scans along an axis, and of ragged segments."""

from itertools import pairwise

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from ragged_support import WILD_OFFSETS, random_offsets, run_guarded

import workbench as wb
from workbench.operations import Item
from workbench.operations.offsets import Offsets
from workbench.operations.scan import InclusiveScan

SMALL = wb.ScanPolicy(block_threads=64, items_per_thread=5)


def test_the_documented_cases(backend_name):
    got = wb.inclusive_scan([[1, 2], [3, 4]], axis=1, policy=SMALL, backend=backend_name)
    assert got.tolist() == [[1, 3], [3, 7]]
    got = wb.exclusive_scan([1, 2, 3, 4], offsets=[0, 3, 4], backend=backend_name)
    assert got.tolist() == [0, 1, 3, 0]


@pytest.mark.parametrize("shape", [(700, 1), (33, 40), (2, 320), (2, 1501), (9, 10, 35), (3, 0)])
def test_along_each_axis(backend_name, shape, rng):
    values = rng.integers(-(2**62), 2**62, shape)
    for axis in range(-1, len(shape) - 1):
        got = wb.inclusive_scan(values, axis, policy=SMALL, backend=backend_name)
        assert_array_equal(got, values.cumsum(axis), strict=True)


@pytest.mark.parametrize(
    ("op", "dtype", "policy"), [("sum", "i8", None), ("max", "f4", None), ("sum", "m8[s]", SMALL)]
)
def test_each_segment_starts_from_the_initial_value(backend_name, op, dtype, policy, rng):
    accumulate, initial = {"sum": np.add, "max": np.maximum}[op].accumulate, np.array(7, dtype)
    for size in 1, 320, 2000, 9000, 9000:
        values, offsets = rng.integers(-99, 99, size).astype(dtype), random_offsets(rng, size)
        expected = values.copy()
        for begin, end in pairwise(offsets):
            expected[begin:end] = accumulate(np.append(initial, values[begin:end]))[:-1]
        options = {"op": op, "initial": initial, "policy": policy, "backend": backend_name}
        wb.exclusive_scan(values, offsets=offsets, out=values, **options)
        assert_array_equal(values, expected)


_OTHER_TYPES = "?", "i1", "u2", "i4", "u4", "i8", ml_dtypes.bfloat16, "f4", "f8", "m8[s]"


@pytest.mark.parametrize("scan", [wb.inclusive_scan, wb.exclusive_scan])
@pytest.mark.parametrize(
    ("backend", "dtype"),
    [
        ("emulator", "f2"),
        *(pytest.param("cuda", each, marks=pytest.mark.gpu) for each in ("f2", *_OTHER_TYPES)),
    ],
    indirect=["backend"],
)
def test_a_segment_may_start_at_any_of_a_threads_items(backend, dtype, scan, rng):
    """Each type and operator is compiled apart, and ptxas has got one item of one of them wrong."""
    values = rng.choice(np.array([-1, 1] if dtype != "?" else [0, 1]), (256, 67)).astype(dtype)
    offsets = np.arange(67, values.size, 67)  # A prime, so the heads meet every place.
    for op in "sum", "min", "max", *["product"] * (values.dtype.kind != "m"):
        for items, options in (values, {"axis": 1}), (values.ravel(), {"offsets": offsets}):
            got, expected = (
                scan(items, op=op, backend=name, **options) for name in (backend.name, "numpy")
            )
            assert_array_equal(got, expected, strict=True)


def test_a_float_scan_gives_the_same_bits_on_every_run_and_keeps_a_nan_to_its_row(backend, rng):
    values = rng.random((4, 3000), np.float32)
    values[1, 5] = np.nan
    first, *more = (wb.inclusive_scan(values, 1, policy=SMALL, backend=backend.name) for _ in "abc")
    assert_allclose(first, values.astype(float).cumsum(1), rtol=1e-5)
    assert [each.tobytes() for each in more] == [first.tobytes()] * 2


@pytest.mark.parametrize("draw", WILD_OFFSETS)
def test_bad_offsets_on_the_device_still_cut_the_items_into_segments(backend, draw, rng):
    ones, offsets = np.ones(1500, np.int64), draw(rng, 1500)
    known = Offsets(offsets.size, offsets.itemsize)
    scan = InclusiveScan(inputs=(Item(ones.dtype),), length=ones.size, offsets=known)
    (sums,) = run_guarded(backend, scan, SMALL, ones, offsets)
    assert ((sums == 1) | (np.diff(sums, prepend=0) == 1)).all()


@pytest.mark.parametrize(
    "fields", [{"carry_algorithm": "RUNNING_PREFIX"}, {"items_per_thread": 65}]
)
def test_a_policy_that_cannot_scan_rows_is_refused(fields):
    with pytest.raises(wb.PolicyError, match="rows or segments needs"):
        wb.inclusive_scan(np.ones((2, 2)), 1, policy=wb.ScanPolicy(**fields), backend="numpy")
