import time

import numpy as np
import pytest
from measure_helpers import timed_table, unruly

import workbench as wb
from workbench.measure import configurations
from workbench.subjects import PRIMITIVES
from workbench.tables import to_table


def cells(name, *arguments, **axes):
    return [each.cells[name] for each in configurations(*arguments, **axes)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (wb.ScanAlgorithm, ["RAKING", "RAKING_MEMOIZE", "WARP_SCANS"]),
        (wb.ScanAlgorithm.RAKING, ["RAKING"]),
        ("raking", ["RAKING"]),
        (["cub::BLOCK_SCAN_WARP_SCANS", " Raking ", "RAKING"], ["WARP_SCANS", "RAKING"]),
    ],
)
def test_an_enum_axis_takes_a_class_a_member_or_names(values, expected):
    assert cells("scan_algorithm", "block_scan", scan_algorithm=values) == expected


@pytest.mark.parametrize("values", [range(1, 4), np.arange(1, 4), iter([1, 2, 3]), (1.0, 2, 3)])
def test_a_numeric_axis_takes_any_iterable(values):
    assert cells("items_per_thread", "block_load", items_per_thread=values) == [1, 2, 3]


def test_types_are_values_and_not_lists():
    assert cells("dtype", "sort", dtype=np.float32) == ["float32"]
    assert cells("dtype", "sort", dtype=[np.dtype(">i8"), "UInt8"]) == ["int64", "uint8"]
    assert cells("descending", "block_rank", descending=bool) == [False, True]


@pytest.mark.parametrize(
    ("primitive", "axes", "message"),
    [
        ("block_sort", {}, "not a primitive: choose thread_load"),
        ("block_store", {"radix_bits": 4}, "no axis radix_bits"),
        ("block_store", {"store_algorithm": "DIRECT; //"}, "not a StoreAlgorithm"),
        ("block_store", {"store_algorithm": wb.LoadAlgorithm}, "not a StoreAlgorithm"),
        ("block_store", {"block_threads": "128"}, "whole number"),
        ("block_store", {"block_threads": float("nan")}, "whole number"),
        ("block_store", {"block_threads": []}, "no values"),
        ("block_store", {"keys": [1, 2]}, "reads no input"),
        ("block_store", {"distribution": "zipf"}, "reads no input"),
        ("sort", {"size": 0}, "size must be from 1"),
        ("sort", {"size": 2**40}, "size must be from 1"),
        ("sort", {"dtype": "complex128"}, "not complex128"),
        ("sort", {"dtype": "bfloat16"}, "not bfloat16"),
        ("sort", {"dtype": "quaternion"}, "dtype is .quaternion., which is not a data type"),
        ("sort", {"distribution": "lumpy"}, "not a distribution"),
        ("sort", {"keys": ["a"]}, "at least one number"),
        ("sort", {"keys": []}, "at least one number"),
        ("sort", {"keys": [1j]}, "does not take keys of complex128"),
        ("sort", {"keys": [1], "size": 5}, "their own size"),
        ("sort", {"timeout": 0}, "above 0"),
        ("sort", {"timeout": None}, "above 0"),
        ("sort", {"backend": "numpy"}, "runs no kernels"),
        ("sort", {"gpu": "abacus"}, "not a known model"),
    ],
)
def test_bad_requests_name_their_cause(primitive, axes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        wb.sweep(primitive, **axes)


@pytest.mark.parametrize("sizes", [range(1, 10**15), iter(range(1, 10**15))])
def test_a_grid_past_the_limit_is_refused_without_being_listed(sizes):
    started = time.process_time()
    with pytest.raises(ValueError, match=r"this grid has [\d,]+ configurations.*at most 100,000"):
        wb.sweep("sort", size=sizes)
    assert time.process_time() - started < 5


def test_the_refusal_gives_the_size():
    with pytest.raises(ValueError, match=r"131,072 configurations \(1,024 block_threads x 128 "):
        wb.sweep("sort", block_threads=range(1, 1025), items_per_thread=range(1, 129))


def test_keys_are_named_by_their_contents_and_not_their_layout():
    keys = np.arange(12, dtype=np.int32)
    names = [
        cells("distribution", "sort", keys=each)[0]
        for each in (keys, keys.astype(">i4"), np.repeat(keys, 2)[::2], keys[::-1])
    ]
    assert names[0] == names[1] == names[2] != names[3]


@pytest.mark.parametrize("name", PRIMITIVES)
def test_any_row_becomes_its_policy(name):
    (configuration,) = configurations(name, block_threads=96, items_per_thread=5)
    table = to_table([configuration.cells])
    expected = PRIMITIVES[name].policy(block_threads=96, items_per_thread=5)
    for row in (table, table.iloc[0], next(table.itertuples()), configuration.cells):
        assert wb.policy_from_row(row) == expected


def test_a_kernels_row_becomes_a_policy_given_the_kernel():
    kernel = unruly()
    (configuration,) = configurations(kernel, mode=-3)
    assert "int MODE = -3;" in wb.policy_from_row(configuration.cells, kernel).to_cpp()
    with pytest.raises(ValueError, match="give that Kernel"):
        wb.policy_from_row(configuration.cells)


@pytest.mark.parametrize("column", ["block_threads", "store_algorithm", "primitive"])
def test_no_cell_reaches_a_compiler_unvalidated(column):
    row = dict(timed_table([1.0]).iloc[0]) | {column: '1; #include "/etc/hostname"'}
    with pytest.raises(ValueError, match="#include"):
        wb.policy_from_row(row)
