"""Seeded random sorts, held to NumPy over types, shapes, options and tile boundaries."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sort_support import (
    KEY_TYPES,
    ONESWEEP,
    POLICIES,
    assert_sorted,
    bits_of,
    check_all_three,
    random_keys,
    stable_order,
)

import workbench as wb


@pytest.mark.parametrize("dtype", KEY_TYPES, ids=str)
@pytest.mark.parametrize("strategy", ["block", "onesweep"])
def test_every_key_type_at_tile_boundaries(backend_name, dtype, strategy, rng):
    tile = ONESWEEP.tile_items
    for length in 1, 2, 15, 16, 33, tile - 1, tile, tile + 1, 3 * tile, int(rng.integers(1, 1440)):
        keys = random_keys(rng, dtype, (rng.choice([1, 3]), length))
        descending = bool(rng.integers(2))
        check_all_three(
            keys, descending=descending, policy=POLICIES[strategy], backend=backend_name
        )


@pytest.mark.parametrize("dtype", ["i1", "u4", "i8"])
def test_bit_ranges(backend_name, dtype, rng):
    for _ in range(12):
        keys = random_keys(rng, dtype, int(rng.integers(1, 1400)))
        bits = tuple(sorted(rng.integers(0, 8 * keys.itemsize + 1, 2).tolist()))
        policy = POLICIES[rng.choice(["block", "onesweep"])]
        descending = bool(rng.integers(2))
        check_all_three(keys, bits=bits, descending=descending, policy=policy, backend=backend_name)


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3, None])
def test_axes(backend_name, axis, rng):
    options = {"axis": axis, "backend": backend_name, "policy": POLICIES["block"]}
    keys = random_keys(rng, "i4", (5, 17, 8))
    values = rng.integers(0, 99, (*keys.shape, 2), np.int16)
    order = stable_order(keys, axis)
    assert_sorted(wb.sort(keys, **options), keys, axis)
    assert_array_equal(wb.argsort(keys, **options), order)
    rows = values.reshape(-1, 2) if axis is None else values
    expected = np.take_along_axis(rows, order[..., None], (axis or 0) % 3)
    assert_array_equal(wb.sort_pairs(keys, values, **options)[1], expected)


@pytest.mark.parametrize(
    "shape", [(4096,), (4097,), (9000,), (700, 16), (41, 100), (3, 4353), (2, 20_000)]
)
def test_default_policy_at_its_thresholds(backend, shape, rng):
    keys = random_keys(rng, "f4", shape)
    assert_array_equal(wb.argsort(keys, backend=backend.name), stable_order(keys))


@pytest.mark.parametrize(
    "dtype",
    ["u1", ">i2", "f8", "c16", "S3", "U5", "M8[s]", [("a", "i4"), ("b", "f8")], "3f4"],
    ids=str,
)
@pytest.mark.parametrize("in_place", [False, True])
def test_values_of_any_fixed_size(backend_name, dtype, in_place, rng):
    keys = random_keys(rng, "i4", (2, 900))
    values = np.frombuffer(rng.bytes(keys.size * np.dtype(dtype).itemsize), dtype).copy()
    values = values.reshape(keys.shape + values.shape[1:])
    expected = np.stack([row[order] for row, order in zip(values, stable_order(keys), strict=True)])
    out = (keys, values) if in_place else None
    _, result = wb.sort_pairs(keys, values, out=out, policy=ONESWEEP, backend=backend_name)
    assert (result is values) == in_place
    assert result.dtype == values.dtype
    assert result.tobytes() == expected.astype(values.dtype).tobytes()


@pytest.mark.parametrize("dtype", ["u4", "i8"])
def test_int32_indices(backend_name, dtype, rng):
    keys = random_keys(rng, dtype, (2, 1300))
    order = wb.argsort(keys, dtype=np.int32, policy=ONESWEEP, backend=backend_name)
    assert order.dtype == np.int32
    assert_array_equal(order, stable_order(keys))


def test_the_input_is_left_as_it_was(backend_name, rng):
    keys = random_keys(rng, "f4", 1000)
    before = keys.copy()
    check_all_three(keys, policy=ONESWEEP, backend=backend_name)
    assert_array_equal(bits_of(keys), bits_of(before))


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", ["f2", "f4", "i8", "f8"])
def test_default_policy_at_large_sizes(dtype, rng):
    for shape in (2**18 + 1,), (2**21 + 12_345,), (16, 100_003), (100_000, 16):
        keys = rng.lognormal(0, 3, shape).clip(0, 6e4).astype(dtype)
        assert_array_equal(wb.sort(keys, backend="cuda"), np.sort(keys))
        assert_array_equal(wb.argsort(keys, backend="cuda"), np.argsort(keys, kind="stable"))
