import itertools

import numpy as np
import pytest
from library_cases import Case, Shape, Suite

from workbench import ScanAlgorithm
from workbench.runtime.nvcc import compile_offline

DTYPES = {
    "Affine": np.uint64,  # the scale in the low half, and the shift in the high
    "uint8_t": np.uint8,
    "int16_t": np.int16,
    "int32_t": np.int32,
    "uint32_t": np.uint32,
    "uint64_t": np.uint64,
    "float": np.float32,
    "double": np.float64,
}


def then(a, b):
    (a_shift, a_scale), (b_shift, b_scale) = divmod(int(a), 2**32), divmod(int(b), 2**32)
    return (b_scale * a_shift + b_shift) % 2**32 << 32 | b_scale * a_scale % 2**32


UFUNCS = {"Sum": np.add, "Product": np.multiply, "Min": np.minimum, "Max": np.maximum}

WARPS = [
    *(Case("WarpScans", item="Affine", op="Then", lanes=n) for n in (1, 2, 7, 8, 16, 31, 32)),
    *(
        Case("WarpScans", item=item, op="Sum", lanes=lanes)
        for item, lanes in [("uint8_t", 32), ("uint64_t", 8), ("float", 7), ("double", 16)]
    ),
    Case("WarpScans", item="double", op="Max", lanes=32),
]
# Raking's last run is short at 45 and 1,000 threads, and its rakers are a part of a warp below 64.
TILES = [
    (Shape(256), 3),
    (Shape(8, 4), 1),
    (Shape(8, 4, 3), 2),
    (Shape(1024), 1),
    (Shape(1), 2),
    (Shape(16), 1),
    (Shape(5, 3, 3), 2),
    (Shape(100, 10), 1),
]
OPERATORS = [
    ("uint8_t", "Sum"),
    ("float", "Sum"),
    ("uint64_t", "Product"),
    ("int16_t", "Min"),
    ("double", "Min"),
    ("int32_t", "Max"),
    ("float", "Max"),
]
BLOCKS = [
    Case("BlockScans", item="Affine", op="Then", shape=shape, items=items, algorithm=algorithm)
    for algorithm, (shape, items) in itertools.product(ScanAlgorithm, TILES)
    if shape.whole_warps or algorithm is not ScanAlgorithm.WARP_SCANS
] + [
    Case("BlockScans", item=item, op=op, shape=Shape(64), items=2, algorithm=algorithm)
    for (item, op), algorithm in zip(OPERATORS, itertools.cycle(ScanAlgorithm))
]
# An integer sum has paths of its own.
BLOCKS += [
    Case("BlockScans", item=item, op="Sum", shape=shape, items=2, algorithm=algorithm)
    for item, shape, algorithm in [
        ("int16_t", Shape(8, 4, 3), ScanAlgorithm.WARP_SCANS),
        ("uint32_t", Shape(1024), ScanAlgorithm.WARP_SCANS),
        ("uint64_t", Shape(96), ScanAlgorithm.WARP_SCANS),
        ("uint32_t", Shape(5, 3, 3), ScanAlgorithm.RAKING_MEMOIZE),
    ]
]
SUITE = Suite("scan_cases.cuh", WARPS, BLOCKS)


def draw(rng, case, count):
    """Items whose scan is exact, and keeps changing."""
    dtype = DTYPES[case.item]
    if case.op in ("Min", "Max"):
        drift = np.arange(count) + rng.integers(-50, 50, count)
        return (1000 - drift if case.op == "Min" else drift - 1000).astype(dtype)
    if np.issubdtype(dtype, np.floating):
        return rng.integers(-100, 100, count).astype(dtype)
    return rng.integers(0, np.iinfo(dtype).max, count, dtype=dtype) | 1  # Odd: no product is 0.


def identity(case):
    dtype = DTYPES[case.item]
    if case.op not in ("Min", "Max"):
        return int(case.op != "Sum")
    if np.issubdtype(dtype, np.floating):
        return np.inf if case.op == "Min" else -np.inf
    return np.iinfo(dtype).max if case.op == "Min" else np.iinfo(dtype).min


def scanned(case, rows, initial=None):
    """The inclusive scan of each row, which is one longer if it starts from `initial`."""
    if initial is not None:
        rows = np.insert(rows, 0, initial, axis=-1)
    if case.op == "Then":
        return np.frompyfunc(then, 2, 1).accumulate(rows.astype(object), axis=-1).astype(np.uint64)
    return UFUNCS[case.op].accumulate(rows, axis=-1, dtype=rows.dtype)


def test_the_tests_operator_does_not_commute():
    assert then(3 | 5 << 32, 7 | 2 << 32) != then(7 | 2 << 32, 3 | 5 << 32)


@pytest.mark.parametrize("case", WARPS, ids=str)
def test_warp_scan(backend, rng, case):
    count = 32 if 32 % case.lanes == 0 else case.lanes
    source = draw(rng, case, count + 1)
    groups = source[:count].reshape(-1, case.lanes)
    inclusive = scanned(case, groups)
    exclusive = scanned(case, groups, source[count])[:, :-1]
    aggregate = np.repeat(inclusive[:, -1], case.lanes)

    result = SUITE.run(backend, case, source, (6, 32), source.dtype, count=count)
    expected = [row.ravel() for row in (inclusive, exclusive, aggregate)]
    np.testing.assert_array_equal(result[:, :count], np.repeat(expected, 2, axis=0))


def test_shuffled_items_stay_in_registers():
    resources = compile_offline(Suite("scan_cases.cuh", WARPS).program, "sm_90").resources
    assert [each.local_bytes for each in resources.values()] == [0] * len(WARPS)


def check_block_scans(backend, case, source):
    items, initial = source[:-1], source[-1]
    tiles = items.reshape(3, -1)
    result = SUITE.run(backend, case, source, (8, items.size), source.dtype, count=items.size)
    inclusive = scanned(case, tiles)
    np.testing.assert_array_equal(result[0], inclusive.ravel())
    np.testing.assert_array_equal(result[1], scanned(case, tiles, initial)[:, :-1].ravel())
    np.testing.assert_array_equal(result[2], scanned(case, items, initial)[1:])
    np.testing.assert_array_equal(result[3], scanned(case, items, identity(case))[:-1])
    for aggregates in result[4:]:
        np.testing.assert_array_equal(aggregates, np.repeat(inclusive[:, -1], tiles.shape[1]))
    return result


@pytest.mark.parametrize("case", BLOCKS, ids=str)
def test_block_scans_aggregates_and_running_prefixes(backend, rng, case):
    source = draw(rng, case, 3 * case.shape.threads * case.items + 1)
    check_block_scans(backend, case, np.roll(source, -1))


@pytest.mark.parametrize(("item", "op"), [("double", "Min"), ("float", "Max")])
def test_min_and_max_pass_a_nan_on(backend, rng, item, op):
    case = next(case for case in BLOCKS if (case.item, case.op) == (item, op))
    source = draw(rng, case, 385)
    source[200] = np.nan
    check_block_scans(backend, case, source)


def test_a_sum_of_negative_zeros_stays_negative(backend):
    case = next(case for case in BLOCKS if (case.item, case.op) == ("float", "Sum"))
    assert np.signbit(check_block_scans(backend, case, np.full(385, -0.0, np.float32))).all()
