import itertools

import numpy as np
import pytest
from library_cases import Case, Shape, Suite, tile_order

from workbench import BankSize, RankAlgorithm, ScanAlgorithm
from workbench.runtime.emulator import Emulator

PACKED = (RankAlgorithm.BASIC, RankAlgorithm.MEMOIZE)
RAKING, RAKING_MEMOIZE, WARP_SCANS = ScanAlgorithm
FOUR, EIGHT = BankSize


def rank(algorithm, key, shape, items, begin_bit, bits, descending, scan, bank):
    return Case(
        "Rank",
        key=key,
        shape=shape,
        items=items,
        begin_bit=begin_bit,
        bits=bits,
        algorithm=algorithm,
        descending=descending,
        scan=scan,
        bank=bank,
    )


FOR_ALL = [
    ("uint32_t", Shape(128), 4, 7, 5, False, WARP_SCANS, FOUR),
    ("uint64_t", Shape(8, 4, 3), 3, 58, 6, True, RAKING, EIGHT),
    ("uint8_t", Shape(16, 4), 2, 3, 1, False, RAKING_MEMOIZE, EIGHT),
    ("uint16_t", Shape(32), 1, 0, 7, True, WARP_SCANS, FOUR),  # more digits than threads
]
FOR_PACKED = [
    ("uint32_t", Shape(5, 3, 3), 3, 28, 4, True, RAKING_MEMOIZE, FOUR),
    ("uint32_t", Shape(1), 5, 0, 2, False, RAKING, EIGHT),
]
FOR_WARPS = [("uint32_t", Shape(96), 2, 21, 11, False, RAKING, FOUR)]
LARGEST = [
    rank(RankAlgorithm.BASIC, "uint8_t", Shape(257, 3), 85, 0, 2, False, RAKING, EIGHT),  # 65,535
    rank(RankAlgorithm.ATOMIC, "uint32_t", Shape(1024), 1, 8, 8, True, WARP_SCANS, FOUR),
]
PACKED_CASES = [rank(each, *rest) for each in PACKED for rest in FOR_ALL + FOR_PACKED] + LARGEST[:1]
WARP_CASES = [
    rank(each, *rest)
    for each in RankAlgorithm
    if each not in PACKED
    for rest in FOR_ALL + FOR_WARPS
] + LARGEST[1:]
PACKED_SUITE = Suite("rank_cases.cuh", PACKED_CASES)
WARP_SUITE = Suite("rank_cases.cuh", WARP_CASES)


def check_ranks(backend, rng, case, last_tile):
    """Ranks tiles of all zeros, all ones, a few values and any values; then `last_tile` more."""
    packed = case.algorithm in PACKED
    order = tile_order("BLOCKED" if packed else "WARP_STRIPED", case.shape.threads, case.items)
    tile, radix, dtype = len(order), 1 << case.bits, np.dtype(case.key.removesuffix("_t"))
    keys = rng.integers(0, np.iinfo(dtype).max, (5, tile), dtype, endpoint=True)
    keys[0], keys[1], keys[2] = 0, np.iinfo(dtype).max, rng.choice(keys[3, :3], tile)

    digits = (keys >> case.begin_bit).astype(np.int64) % radix
    if case.descending:
        digits = radix - 1 - digits
    digits[-1, last_tile:] = radix  # After even the valid keys of the last digit.
    ranks = np.argsort(np.argsort(digits, kind="stable"))
    starts = [np.searchsorted(row, np.arange(radix)) for row in np.sort(digits)]

    suite, size, count = PACKED_SUITE if packed else WARP_SUITE, 5 * (tile + radix), 4 * tile
    result = suite.run(
        backend, case, keys[:, order], (size,), np.int32, blocks=5, count=count + last_tile
    )
    np.testing.assert_array_equal(result[: keys.size], ranks[:, order].ravel())
    np.testing.assert_array_equal(result[keys.size :], np.ravel(starts))


@pytest.mark.parametrize("case", PACKED_CASES + WARP_CASES, ids=str)
def test_ranks_are_those_of_a_stable_sort(backend, rng, case):
    tile = case.shape.threads * case.items
    for last_tile in (0, int(rng.integers(tile)), tile):
        check_ranks(backend, rng, case, last_tile)


@pytest.mark.parametrize(("case", "seed"), list(zip(WARP_CASES, itertools.count())), ids=str)
def test_ranks_stay_stable_when_lanes_run_in_any_order(rng, case, seed):
    """ATOMIC must notice that its atomics were served out of lane order, and fall back."""
    check_ranks(Emulator(seed, scramble_lanes=True), rng, case, last_tile=17)
