"""The device-wide scan, held to NumPy."""

from datetime import datetime

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from workbench.operations import Item
from workbench.operations.call import loaded_job
from workbench.operations.scan import InclusiveScan
from workbench.runtime.emulator import Emulator, build_program

SMALL = wb.ScanPolicy(block_threads=32, items_per_thread=2)
RUNNING = wb.ScanPolicy(block_threads=32, items_per_thread=2, carry_algorithm="running_prefix")
UFUNCS = {"sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum}


def test_small_integers_widen(backend_name):
    result = wb.inclusive_scan(np.uint8([200, 200, 200]), backend=backend_name)
    assert (result.tolist(), result.dtype) == ([200, 400, 600], np.uint64)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_accumulate_in_float32(backend_name, dtype):
    result = wb.inclusive_scan(np.ones(4096, dtype), policy=SMALL, backend=backend_name)
    assert result[-1] == 4096
    assert result.tobytes() == np.arange(1, 4097, dtype=np.float32).astype(dtype).tobytes()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_narrow_floats_convert_exactly(backend, dtype):
    every = np.arange(2**16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        exact = np.sort(every.astype(np.float32))
        between = np.sort([*exact, *(exact[:-1] / 2 + exact[1:] / 2), 1e30, 1e-30]).astype(
            np.float32
        )
        options = {"op": "max", "policy": SMALL, "backend": backend.name}
        assert_array_equal(
            wb.inclusive_scan(exact.astype(dtype), dtype=np.float32, **options), exact
        )
        rounded = wb.inclusive_scan(between, dtype=dtype, **options)
        assert_array_equal(rounded.astype(np.float32), between.astype(dtype).astype(np.float32))


@pytest.mark.parametrize("policy", [SMALL, RUNNING, None], ids=["look_back", "running", "default"])
def test_the_carry_at_tile_boundaries(backend, policy, rng):
    dtype = np.dtype(np.int32)
    scan = InclusiveScan(inputs=(Item(dtype),), length=1, result_dtype=dtype)
    tile = (policy or scan.default_policy()).tile_items
    for tiles in 1, 2, 9, *([150] if policy else []):
        for size in range(tiles * tile - 1, tiles * tile + 2):
            values = rng.integers(-(2**31), 2**31, size, dtype)
            options = {"dtype": dtype, "policy": policy, "backend": backend.name}
            totals = np.cumsum(values, dtype=dtype)
            assert_array_equal(wb.inclusive_scan(values, **options), totals)
            assert_array_equal(wb.exclusive_scan(values, initial=7, **options), totals - values + 7)


@pytest.mark.parametrize(
    ("dtype", "op"),
    [
        *(("?", op) for op in ("sum", "product", "max")),
        *(("i1", "min"), ("i2", "sum"), ("u2", "max"), ("u4", "product"), ("i8", "min")),
        *(("f4", "min"), ("f4", "sum"), ("f8", "product"), ("f8", "max")),
        *(("m8[s]", "sum"), ("M8[s]", "max"), (">i4", "max")),
    ],
)
def test_types_and_operators(backend_name, dtype, op, rng):
    for _ in range(4):
        shape = rng.integers(1, 30, rng.integers(1, 3))
        values = (rng.integers(-99, 99, shape) | 1).astype(dtype).T
        if values.dtype.kind in "fmMb" and rng.random() < 0.5:
            values.flat[values.size // 2] = {"f": np.nan, "b": False}.get(values.dtype.kind, "NaT")
        if op == "product" and values.dtype.kind == "f":
            values = 1 + values / 1000
        expected = UFUNCS[op].accumulate(values.ravel())
        options = {"op": op, "policy": SMALL, "backend": backend_name}
        inclusive, exclusive = (
            wb.inclusive_scan(values, **options),
            wb.exclusive_scan(values, **options),
        )
        assert inclusive.dtype == exclusive.dtype == expected.dtype
        same = assert_allclose if (op, dtype) == ("product", "f8") else assert_array_equal
        same(inclusive, expected)
        same(exclusive[1:], expected[:-1])


@pytest.mark.parametrize(
    ("dtype", "op", "first"),
    [("f4", "sum", 0), ("f8", "product", 1), ("i1", "min", 127), ("f8", "max", -np.inf)],
)
def test_an_exclusive_scan_starts_from_the_identity(backend_name, dtype, op, first):
    result = wb.exclusive_scan(np.array([3, 5], dtype), op=op, policy=SMALL, backend=backend_name)
    assert result.tobytes() == np.array([first, 3], dtype).tobytes()


def test_odd_inputs(backend_name):
    options = {"policy": SMALL, "backend": backend_name}
    assert wb.inclusive_scan(np.uint8([2, 0, 255]).view(bool), **options).tolist() == [1, 1, 2]
    assert np.signbit(wb.inclusive_scan(np.float32([-0.0, -0.0]), **options)).all()
    assert wb.exclusive_scan(np.empty((3, 0), np.int8), **options).shape == (0,)
    values = np.ones(500, np.float32)
    assert wb.inclusive_scan(values, out=values, **options) is values
    assert_array_equal(values, np.arange(1, 501))


def scan_on(backend, values, policy, shift=0):
    scan = InclusiveScan(
        inputs=(Item(values.dtype),), length=values.size, result_dtype=values.dtype
    )
    job = loaded_job(backend, scan, policy)
    with backend.queue() as queue:
        source, target = (queue.allocate(values.nbytes + shift) + shift for _ in range(2))
        queue.upload(source, values)
        job.enqueue(queue, queue.allocate(job.scratch_bytes), source, target)
        return queue.to_host(target, values.size, values.dtype)


def test_a_float_scan_gives_the_same_bits_in_any_order_of_blocks(backend, rng):
    on_gpu = backend.name == "cuda"
    values = rng.standard_normal(2**24 if on_gpu else 9000).astype(np.float32)
    runs = [scan_on(backend if on_gpu else Emulator(seed), values, SMALL) for seed in range(6)]
    assert len({run.tobytes() for run in runs}) == 1
    assert_allclose(runs[0], np.cumsum(values, dtype=np.float64), atol=0.5 if on_gpu else 1e-3)


@pytest.mark.parametrize(
    ("movement", "scan"),
    [
        ("DIRECT", "RAKING"),
        ("VECTORIZE", "RAKING_MEMOIZE"),
        ("TRANSPOSE", "WARP_SCANS"),
        ("WARP_TRANSPOSE_TIMESLICED", "RAKING"),
    ],
)
def test_policies_on_views_that_start_one_item_in(backend, movement, scan, rng):
    policy = wb.ScanPolicy(
        block_threads=96,
        items_per_thread=4,
        load_algorithm=movement,
        store_algorithm=movement,
        scan_algorithm=scan,
    )
    values = rng.integers(0, 2**32, 3000, np.uint32)
    for shift in 0, 4:
        assert_array_equal(
            scan_on(backend, values, policy, shift), np.cumsum(values, dtype=np.uint32)
        )


VALUES = np.arange(6)


@pytest.mark.parametrize(
    ("values", "options", "error", "message"),
    [
        (np.array([1j]), {}, TypeError, "values has dtype complex128"),
        (np.ma.array([1]), {}, TypeError, "values is a masked array"),
        (np.array([1], "M8[s]"), {}, TypeError, "has no sum"),
        (VALUES, {"op": "mean"}, ValueError, "op is 'mean'"),
        (VALUES, {"dtype": complex}, TypeError, "dtype is complex128"),
        (VALUES, {"dtype": "banana"}, TypeError, "dtype is 'banana'"),
        (VALUES, {"initial": 0.5}, ValueError, "initial is 0.5"),
        (np.ones(2), {"initial": "3"}, ValueError, "initial is '3'"),
        (np.ones(2, "f4"), {"initial": np.complex64(1 + 2j)}, ValueError, "can hold"),
        (np.ones(2, "f4"), {"initial": b"3"}, ValueError, "can hold"),
        (np.ones(2, "m8[us]"), {"initial": pd.Timedelta(1001, "ns")}, ValueError, "can hold"),
        (np.ones(2, "m8[s]"), {"initial": np.timedelta64(1500, "ms")}, ValueError, "can hold"),
        (VALUES, {"initial": [1, 2]}, ValueError, "initial is"),
        (VALUES, {"initial": 300, "dtype": np.int8}, ValueError, "int8 can hold"),
        (VALUES, {"out": np.empty(6, np.int32)}, TypeError, "out has dtype int32"),
        (VALUES[1:], {"out": VALUES[:-1]}, ValueError, "out overlaps values"),
        (VALUES, {"policy": wb.SortPolicy()}, wb.PolicyError, "a ScanPolicy, not SortPolicy"),
        (VALUES, {"policy": "fast"}, TypeError, "policy must be a ScanPolicy"),
    ],
)
def test_bad_input(values, options, error, message):
    with pytest.raises(error, match=message):
        wb.exclusive_scan(values, backend="emulator", **options)
    assert VALUES.tolist() == list(range(6))


@pytest.mark.parametrize(
    "initial", ["2013-01-02", datetime(2013, 1, 2), np.datetime64("2013-01-02")]
)
def test_a_date_as_the_initial_value(initial):
    dates = np.array(["2013-01-01", "2013-01-03", "2013-01-04"], "M8[ns]")
    latest = wb.exclusive_scan(dates, op="max", initial=initial, backend="numpy")
    assert_array_equal(latest, np.array(["2013-01-02", "2013-01-02", "2013-01-03"], "M8[ns]"))


def test_the_nanoseconds_of_a_pandas_initial_value_are_kept():
    initial = pd.Timedelta(1001, "ns")
    assert wb.exclusive_scan(np.ones(1, "m8[ns]"), initial=initial, backend="numpy")[0] == initial


def test_numpys_sums_of_durations_wrap_and_keep_a_nat():
    durations = np.array([2**62 + 5, 2**62, 3, "NaT", 1], "m8[s]")
    sums = np.array([2**62 + 5, 5 - 2**63, 8 - 2**63, "NaT", "NaT"], "m8[s]")
    assert_array_equal(wb.inclusive_scan(durations, backend="numpy"), sums)
    assert_array_equal(wb.exclusive_scan(durations, backend="numpy")[1:], sums[:-1])


@pytest.mark.parametrize(("op", "dtype"), [("sum", np.int32), ("product", np.int64)])
def test_signed_overflow_wraps_and_is_not_undefined(op, dtype, rng, monkeypatch, capfd):
    class Sanitized(Emulator):
        def library(self, program):
            return build_program(program, "-fsanitize=signed-integer-overflow")

    monkeypatch.setattr("workbench.runtime.emulator.default_emulator", Sanitized)
    values = rng.integers(2**29, 2**31, 200, dtype) | 1
    result = wb.inclusive_scan(values, op=op, dtype=dtype, policy=SMALL, backend="emulator")
    assert_array_equal(result, UFUNCS[op].accumulate(values, dtype=dtype))
    assert "overflow" not in capfd.readouterr().err
