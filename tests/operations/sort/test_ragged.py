"""Sorts of ragged segments, and sorts that give their indices too."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from ragged_support import WILD_OFFSETS, random_offsets, run_guarded
from sort_support import ONESWEEP, POLICIES, bits_of, random_keys, stable_order

import workbench as wb
from workbench.hardware import gpu_model
from workbench.operations import Item
from workbench.operations.offsets import Offsets
from workbench.operations.sort import SortPairs, SortWithIndices, defaults, hybrid_shape
from workbench.operations.sort.hybrid_shape import Level

AUTO = wb.SortPolicy(strategy="AUTO")
TILE = wb.SortPolicy(strategy="BLOCK", block_threads=64, items_per_thread=3)


def ragged_order(keys, offsets, **options):
    order = np.arange(keys.size)
    for begin, end in pairwise(offsets):
        if end - begin > 1:
            order[begin:end] = begin + stable_order(keys[begin:end], **options)
    return order


def test_the_documented_cases(backend_name):
    options = {"backend": backend_name}
    assert wb.sort([9, 8, 7, 6, 5], offsets=[1, 4], **options).tolist() == [9, 6, 7, 8, 5]
    assert wb.argsort([3, 1, 5, 4], offsets=[0, 2, 2, 4], **options).tolist() == [1, 0, 3, 2]
    for offsets in [], [2], [0, 0], [3, 3, 3]:
        assert wb.sort([3, 2, 1], offsets=offsets, **options).tolist() == [3, 2, 1]


def test_pairs_in_place_and_apart(backend_name, rng):
    for turn in range(14):
        keys = random_keys(rng, "i4", rng.choice([1, 191, 192, 193, 1500, 3000]))
        offsets, values = random_offsets(rng, keys.size), np.arange(keys.size, dtype="i4")
        order, expected = ragged_order(keys, offsets, descending=turn % 2), keys.copy()
        out = keys if turn % 3 else None, values if turn % 4 else None
        options = {"policy": TILE, "descending": turn % 2, "backend": backend_name}
        got = wb.sort_pairs(keys, values, offsets=offsets, out=out, **options)
        assert_array_equal(got[0], expected[order])
        assert_array_equal(got[1], order)


def test_values_too_wide_to_carry(backend_name, rng):
    keys, values = random_keys(rng, "i4", 700), rng.random((700, 3))
    offsets = np.array([5, 9, 400, 690], ">u2")
    got = wb.sort_pairs(keys, values, offsets=offsets, policy=TILE, backend=backend_name)
    assert_array_equal(got[1], values[ragged_order(keys, offsets)])


def test_values_of_no_bytes(backend_name):
    options = {"offsets": [0, 3], "backend": backend_name}
    assert wb.sort_pairs([3, 1, 2, 0], np.ones((4, 0)), **options)[0].tolist() == [1, 2, 3, 0]


def test_indices_count_from_the_start_of_the_array(backend_name, rng):
    for _ in range(8):
        keys = random_keys(rng, "f8", rng.choice([40, 2000]))
        offsets = random_offsets(rng, keys.size)
        got = wb.sort(keys, offsets=offsets, return_indices=True, policy=TILE, backend=backend_name)
        assert_array_equal(got[1], order := ragged_order(keys, offsets))
        assert_array_equal(bits_of(got[0]), bits_of(keys[order]))


def test_a_huge_segment_among_tiny_and_empty_ones(backend_name, rng):
    """It crosses more than one word of the coarse flags."""
    keys = rng.integers(0, 200, 45_000)
    offsets = np.concatenate([np.repeat(np.arange(0, 3000, 3), 4), np.arange(43_000, 44_990)])
    got = wb.argsort(keys, offsets=offsets, backend=backend_name)
    assert_array_equal(got, ragged_order(keys, offsets))


def test_a_huge_segment_has_large_tiles_whatever_its_neighbours():
    def tiles(offset_count):
        items = (Item(np.dtype("i4")),) * 2
        pairs = SortPairs(inputs=items, length=2**26, offsets=Offsets(offset_count))
        return [part.policy.tile_items for part in pairs.plan(gpu_model("h100"), AUTO).parts]

    assert tiles(2) == tiles(2**25) == [512 * 42]


@pytest.mark.parametrize("kind", [SortPairs, SortWithIndices])
def test_huge_and_long_segments_are_listed_apart(backend, kind, rng, monkeypatch):
    monkeypatch.setattr(defaults, "HUGE_SEGMENT", 2500)
    for lengths in [2501] * 4, [3, 2500, 0, 2501, 193, 7000, 1], [2500] * 2:
        offsets = np.cumsum([0, *lengths])
        keys = rng.integers(0, 2**12, offsets[-1], "i4")
        inputs = [keys, np.arange(keys.size, dtype="i4")][: len(kind.input_names)]
        items = (Item(keys.dtype),) * len(inputs)
        sort = kind(inputs=items, length=keys.size, offsets=Offsets(offsets.size))
        assert sort.plan(backend.model, TILE).parts
        got = run_guarded(backend, sort, TILE, *inputs, offsets)
        assert_array_equal(got[1], order := ragged_order(keys, offsets))
        assert_array_equal(got[0], keys[order])


@pytest.mark.parametrize("draw", WILD_OFFSETS)
def test_bad_offsets_on_the_device_only_permute_the_pairs(backend, draw, rng):
    keys, offsets = rng.integers(0, 2**31, 1500, "i4"), draw(rng, 1500)
    items, known = (Item(keys.dtype),) * 2, Offsets(offsets.size, offsets.itemsize)
    pairs = SortPairs(inputs=items, length=keys.size, offsets=known)
    got = run_guarded(backend, pairs, TILE, keys, np.arange(keys.size, dtype="i4"), offsets)
    assert_array_equal(np.sort(got[1]), np.arange(keys.size))
    assert_array_equal(got[0], keys[got[1]])


@pytest.mark.parametrize("function", [wb.sort, wb.argsort, wb.inclusive_scan])
@pytest.mark.parametrize(
    ("keys", "offsets", "error", "message"),
    [
        ([1, 2, 3], [0, 2, 1], ValueError, r"offsets\[2\] is 1, after 2"),
        ([1, 2, 3], np.array([2, 1], "u8"), ValueError, "never fall"),
        ([1, 2, 3], [0, 4], ValueError, "from 0 to 4, but .* has 3 items"),
        ([1, 2, 3], [-1, 2], ValueError, "from -1 to 2"),
        ([1, 2, 3], [0.0, 2.0], TypeError, "must be integers"),
        ([1, 2, 3], 2, ValueError, "offsets has shape"),
        ([[1, 2, 3]], [0, 1], ValueError, r"shape \(1, 3\), but segments need"),
    ],
)
def test_bad_offsets_on_the_host_are_named(function, keys, offsets, error, message):
    with pytest.raises(error, match=message):
        function(keys, offsets=offsets, backend="numpy")


def test_a_strategy_that_has_no_segments_is_refused():
    with pytest.raises(wb.PolicyError, match="AUTO, BLOCK or ONESWEEP"):
        wb.sort([2, 1], offsets=[0, 2], policy=POLICIES["hybrid"], backend="numpy")


@pytest.mark.parametrize(
    ("policy", "dtype", "shape"),
    [
        (POLICIES["block"], "f2", (5, 200)),
        (POLICIES["all_pairs"], "i1", (2, 90)),
        (ONESWEEP, "M8[s]", (2, 1000)),
        (POLICIES["hybrid"], "f4", (1, 9000)),
        (POLICIES["downsweep"], "u2", (1, 900)),
    ],
)
def test_a_sort_with_its_indices(backend, policy, dtype, shape, rng):
    for keys in random_keys(rng, dtype, shape), np.zeros(shape, dtype):
        order, expected = stable_order(keys, descending=True), keys.copy()
        options = {"descending": True, "policy": policy, "backend": backend.name}
        got = wb.sort(keys, return_indices=True, out=(keys, None), **options)
        assert got[0] is keys
        assert_array_equal(got[1], order)
        assert_array_equal(bits_of(keys), bits_of(np.take_along_axis(expected, order, -1)))


def test_indices_lend_their_memory_through_two_levels_and_oversize_buckets(
    backend, rng, monkeypatch
):
    monkeypatch.setattr(
        hybrid_shape, "_levels", lambda *_: (Level(1, 2, 1, 400), Level(2, 2, 1, 400))
    )
    keys = np.float32(np.where(rng.random(130_001) < 0.3, -0.0, rng.standard_normal(130_001)))
    sort = SortWithIndices(inputs=(Item(keys.dtype),), length=keys.size)
    assert (
        4 * sort.plan(backend.model, POLICIES["hybrid"]).shape.large_finish.tile_items < keys.size
    )
    got = run_guarded(backend, sort, POLICIES["hybrid"], keys)
    assert_array_equal(got[1], order := stable_order(keys))
    assert_array_equal(bits_of(got[0]), bits_of(keys[order]))
