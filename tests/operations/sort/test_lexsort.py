"""Lexsort, on any mix of columns and however their bits fall among the words."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sort_support import KEY_TYPES, POLICIES, dense_ranks, random_keys

import workbench as wb
from workbench.operations import Item, packing
from workbench.operations.lexsort import Lexsort
from workbench.operations.sort.job import SortProblem


def test_the_documented_case(backend_name):
    rows = np.array([[2, 1], [1, 9], [2, 0]])
    assert wb.lexsort(rows.T[::-1], backend=backend_name).tolist() == [1, 2, 0]
    assert wb.lexsort([[], []], backend=backend_name).shape == (0,)


@pytest.mark.parametrize(("strategy", "size"), [("all_pairs", 150), ("onesweep", 2100)])
def test_any_columns_in_either_direction(backend_name, strategy, size, rng):
    """The first of these cannot sort in place."""
    for _ in range(8):
        dtypes = [
            "f8",
            *(KEY_TYPES[i] for i in rng.integers(0, len(KEY_TYPES), rng.integers(1, 5))),
        ]
        columns = [
            rng.choice(random_keys(rng, each, rng.choice([1, 4, 99])), size) for each in dtypes
        ]
        columns, flags = columns[:: rng.choice([1, -1])], rng.random(len(columns)) < 0.5
        ranks = [
            dense_ranks(c) * (-1 if flag else 1) for c, flag in zip(columns, flags, strict=True)
        ]
        got = wb.lexsort(columns, descending=flags, policy=POLICIES[strategy], backend=backend_name)
        assert_array_equal(got, np.lexsort(ranks))


def test_narrow_swapped_and_strided_columns(backend_name, rng):
    columns = rng.integers(-300, 300, (2, 600)).astype(">i2")[:, ::-2]
    out = np.empty(300, "i4")
    assert wb.lexsort(columns, dtype="i4", out=out, backend=backend_name) is out
    assert_array_equal(out, np.lexsort(columns))


@pytest.mark.parametrize("flags", [range(2), pd.Series([False, True]), np.array([0, 1])])
def test_flags_in_any_sequence(flags):
    assert wb.lexsort([[2, 1, 0], [5, 5, 4]], descending=flags, backend="numpy").tolist() == [
        1,
        0,
        2,
    ]


def test_a_policy_that_was_saved_for_one_type_is_not_for_a_mix():
    narrow, wide = Item(np.dtype("u1")), Item(np.dtype("f8"))
    assert Lexsort(inputs=(narrow, narrow), length=9).is_tunable
    assert not Lexsort(inputs=(narrow, wide), length=9).is_tunable


def first_words(backend, columns, descending=False):
    items, count = [Item(column.dtype) for column in columns], len(columns[0])
    problem = SortProblem(np.dtype("u8"), count, value_bytes=4)
    job = packing.PackingJob(backend.model, items, [descending] * len(items), problem)
    with backend.queue() as queue:
        scratch, words = queue.allocate(job.load(backend).scratch_bytes), queue.allocate(8 * count)
        job.enqueue(queue, scratch, *map(queue.to_device, columns))
        job.pack(queue, scratch, 0, words=words, indices=0, staged=0)
        return queue.to_host(words, count, "u8").tolist()


@pytest.fixture
def _small_dictionaries(monkeypatch):
    monkeypatch.setattr(packing, "_DICTIONARY_BITS", 7)


@pytest.mark.usefixtures("_small_dictionaries")
@pytest.mark.parametrize("descending", [False, True])
def test_wide_columns_with_few_values_are_packed_as_ranks(backend, descending, rng):
    floats = rng.choice([*rng.normal(size=62), np.nan], 5000)
    numbers = rng.choice(rng.integers(-(2**63), 2**63, 64), 5000)
    ranks = [dense_ranks(column) for column in (floats, numbers)]
    ranks = [each.max() - each if descending else each for each in ranks]
    assert first_words(backend, [floats, numbers], descending) == list(ranks[0] + 64 * ranks[1])


@pytest.mark.usefixtures("_small_dictionaries")
@pytest.mark.parametrize("distinct", [1, 64, 65, 128, 3000])
def test_a_dictionary_that_fills_up_is_not_used(backend, distinct, rng):
    size = 4300 + distinct  # A plan is kept for each size.
    columns = [rng.choice(random_keys(rng, each, distinct), size) for each in ("f8", "M8[s]", "u8")]
    columns.append(rng.choice(rng.integers(-(2**63), 2**63, distinct), size))
    got = wb.lexsort(columns, policy=POLICIES["onesweep"], backend=backend.name)
    assert_array_equal(got, np.lexsort([dense_ranks(column) for column in columns]))


def test_only_the_bits_that_vary_take_room(backend):
    columns = np.array([[-2, 1, 0], [7, 7, 7], [2**40, 3 * 2**40, 2**41]])
    assert first_words(backend, columns) == [0b00_00, 0b10_11, 0b01_10]


def test_a_missing_value_takes_one_more_number(backend):
    columns = [
        np.float64([np.nan] * 3),
        np.float32([3, np.nan, 2]),
        np.array(["NaT", 8, 8], "m8[s]"),
    ]
    assert first_words(backend, columns) == [0b1_01, 0b0_10, 0b0_00]
    assert first_words(backend, columns, descending=True) == [0b0_01, 0b1_00, 0b1_10]


@pytest.mark.parametrize(
    ("columns", "options", "error", "message"),
    [
        ([], {}, ValueError, "columns is empty"),
        ([3, 1], {}, ValueError, r"columns\[0\] has shape \(\), but must be 1-D"),
        (np.arange(3), {}, TypeError, "a sequence of 1-D arrays, or a 2-D array"),
        (pd.DataFrame({"a": [1]}), {}, TypeError, "pass a list of its columns"),
        ([[1, 2], [1]], {}, ValueError, r"columns\[1\] has shape \(1,\)"),
        ([[1], ["a"]], {}, TypeError, r"columns\[1\] has dtype <U1"),
        ([[1], [2]], {"descending": [True]}, ValueError, "1 flags, for 2 columns"),
        ([[1]], {"descending": ["desc"]}, TypeError, "True or False, not 'desc'"),
    ],
)
def test_bad_arguments_are_named(columns, options, error, message):
    with pytest.raises(error, match=message):
        wb.lexsort(columns, backend="numpy", **options)
