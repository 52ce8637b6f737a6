import itertools
import re

import numpy as np
import pytest
from library_cases import UNTOUCHED, Blob, Case, Shape, Suite, ptx_of, random_bytes, tile_order

from workbench import LoadAlgorithm, LoadModifier, StoreAlgorithm, StoreModifier
from workbench.runtime.nvcc import compile_offline

# Exchanges pad their storage for 8 and 64 items, and not for the rest.
TILES = [
    (Blob(4, 4), Shape(128), 8),
    (Blob(1, 1), Shape(8, 4, 3), 4),
    (Blob(12, 4), Shape(16, 4), 2),
    (Blob(16, 16), Shape(1024), 1),
    (Blob(2, 2), Shape(5, 3, 3), 8),
    (Blob(8, 8), Shape(1), 3),
]
LONG_TILE = (Blob(4, 4), Shape(64), 64)


def tile_cases(template, algorithms, modifiers):
    choices = [*itertools.product(algorithms, TILES), (algorithms.WARP_TRANSPOSE, LONG_TILE)]
    return [
        Case(template, item=item, shape=shape, items=items, algorithm=algorithm, modifier=modifier)
        for (algorithm, (item, shape, items)), modifier in zip(choices, itertools.cycle(modifiers))
        if shape.whole_warps or "WARP" not in algorithm.name
        if items % 2 == 0 or algorithm.name != "VECTORIZE"
    ]


LOADS = tile_cases("Load", LoadAlgorithm, LoadModifier)
STORES = tile_cases("Store", StoreAlgorithm, [*StoreModifier, StoreModifier.DEFAULT])
ITERATORS = [
    Case("ThroughIterators", shape=Shape(8, 8), items=3, load=LoadAlgorithm[each.name], store=each)
    for each in StoreAlgorithm
    if each is not StoreAlgorithm.VECTORIZE
]
ARRANGEMENTS = [f"Arrangement::{name}" for name in ("BLOCKED", "STRIPED", "WARP_STRIPED")]
EXCHANGES = [
    Case("Exchange", item="int", shape=Shape(16, 3, 2), items=8, before=before, after=after)
    for before, after in itertools.product(ARRANGEMENTS, repeat=2)
]
SCATTERS = [Case("Scatter", shape=Shape(96), items=8, after=after) for after in ARRANGEMENTS]
TURNS = Case("TakeTurns", shape=Shape(128), items=3)

LOAD_SUITE = Suite("tile_cases.cuh", LOADS)
STORE_SUITE = Suite("tile_cases.cuh", STORES)
EXCHANGE_SUITE = Suite("tile_cases.cuh", ITERATORS, EXCHANGES, SCATTERS, [TURNS])


def held_order(case, tiles):
    """For each item that the threads of `tiles` blocks hold, its place in memory."""
    order = tile_order(case.algorithm.name, case.shape.threads, case.items)
    return (np.arange(tiles)[:, None] * len(order) + order).ravel()


def launches(case, rng):
    """Counts for three tiles, the last from empty to full, each with an offset for the buffers."""
    tile = case.shape.threads * case.items
    last_tiles = (0, 1, int(rng.integers(tile)), tile - 1, tile)
    offsets = itertools.cycle([0, case.item.alignment])
    return [(2 * tile + valid, offset) for valid, offset in zip(last_tiles, offsets, strict=False)]


@pytest.mark.parametrize("case", LOADS, ids=str)
def test_load_of_full_partial_and_misaligned_tiles(backend, rng, case):
    order = held_order(case, 3)
    for count, offset in launches(case, rng):
        items = random_bytes(rng, count, case.item.size)
        expected = items[np.where(order < count, order, 0)]
        result = LOAD_SUITE.run(
            backend, case, items, expected.shape, np.uint8, blocks=3, count=count, offset=offset
        )
        np.testing.assert_array_equal(result, expected)


@pytest.mark.parametrize("case", STORES, ids=str)
def test_store_of_full_partial_and_misaligned_tiles(backend, rng, case):
    order = held_order(case, 3)
    for count, offset in launches(case, rng):
        items = random_bytes(rng, len(order), case.item.size)
        result = STORE_SUITE.run(
            backend, case, items[order], items.shape, np.uint8, blocks=3, count=count, offset=offset
        )
        items[count:] = UNTOUCHED
        np.testing.assert_array_equal(result, items)


@pytest.mark.parametrize("case", ITERATORS, ids=str)
def test_iterators_are_not_touched_past_the_valid_items(backend, rng, case):
    words = rng.integers(0, 2**32, 192, dtype=np.uint32)
    doubled, copied = EXCHANGE_SUITE.run(backend, case, words, (2, 192), np.uint32, count=101)
    np.testing.assert_array_equal(doubled[:101], words[:101] * 2)
    assert (doubled[101:].view(np.uint8) == UNTOUCHED).all()
    np.testing.assert_array_equal(copied, words)


def order_of(arrangement, case):
    return tile_order(arrangement.removeprefix("Arrangement::"), case.shape.threads, case.items)


@pytest.mark.parametrize("case", EXCHANGES, ids=str)
def test_exchange_between_any_two_arrangements(backend, case):
    before = order_of(case.before, case).astype(np.int32)
    result = EXCHANGE_SUITE.run(backend, case, before, before.shape, np.int32)
    np.testing.assert_array_equal(result, order_of(case.after, case))


def test_timesliced_warps_wait_for_their_turns(backend):
    result = EXCHANGE_SUITE.run(backend, TURNS, np.arange(384, dtype=np.int32), (384,), np.int32)
    np.testing.assert_array_equal(result, tile_order("WARP_STRIPED", 128, 3))


@pytest.mark.parametrize("case", SCATTERS, ids=str)
def test_scatter_moves_items_to_their_ranks(backend, rng, case):
    items, ranks = source = rng.permuted(np.tile(np.arange(768, dtype=np.int32), (2, 1)), axis=1)
    result = EXCHANGE_SUITE.run(backend, case, source, items.shape, np.int32)
    np.testing.assert_array_equal(result, items[np.argsort(ranks)][order_of(case.after, case)])


INSPECTED = {
    ("Load", LoadAlgorithm.VECTORIZE, LoadModifier.DEFAULT): r"ld\.global\.(v4\.\w32|v2\.\w64)",
    ("Load", LoadAlgorithm.VECTORIZE, LoadModifier.CG): r"ld\.global\.cg\.v4\.u32",
    ("Load", LoadAlgorithm.WARP_TRANSPOSE, LoadModifier.LDG): r"ld\.global\.nc\.u32",
    ("Store", StoreAlgorithm.VECTORIZE, StoreModifier.DEFAULT): r"st\.global\.(v4\.\w32|v2\.\w64)",
    ("Store", StoreAlgorithm.VECTORIZE, StoreModifier.CS): r"st\.global\.cs\.v4\.u32",
    ("Store", StoreAlgorithm.TRANSPOSE, StoreModifier.WT): r"st\.global\.wt\.u32",
}


def test_the_ptx_has_the_vectors_and_modifiers_that_were_chosen():
    instructions = {
        Case(template, item="float", shape=Shape(32), items=8, algorithm=how, modifier=cache): text
        for (template, how, cache), text in INSPECTED.items()
    }
    suite = Suite("tile_cases.cuh", list(instructions))
    ptx = compile_offline(suite.program, "sm_90").ptx
    for case, instruction in instructions.items():
        assert re.search(instruction, ptx_of(ptx, suite.name(case))), case.type
