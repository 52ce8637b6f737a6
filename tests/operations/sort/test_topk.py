"""Top-k is the first k of the stable sort, however it is found."""

from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from ragged_support import run_guarded
from sort_support import ONESWEEP, bits_of, random_keys, stable_order

import workbench as wb
from workbench.hardware import gpu_model
from workbench.operations import Item
from workbench.operations.topk import TopK, jobs
from workbench.operations.topk.sampling import (
    GROUPS,
    BlockSampling,
    plan_block_sampling,
    plan_sampling,
)
from workbench.subjects import PRIMITIVES
from workbench.subjects.workload import Workload

SELECT = wb.SortPolicy(strategy="AUTO", block_threads=64, items_per_thread=3)


def check(keys, k, axis=-1, *, largest=True, **options):
    values, indices = wb.topk(keys, k, axis, largest=largest, **options)
    order = np.take(stable_order(keys, axis, largest), range(k), axis)
    assert_array_equal(indices, order)
    assert_array_equal(bits_of(values), bits_of(np.take_along_axis(keys, order, axis)))


def main_kernel(gpu, rows, length, k, policy=None):
    topk = TopK(inputs=(Item(np.dtype("f4")),), rows=rows, length=length, k=k)
    return topk.plan(gpu, policy or topk.default_policy()).main_kernel


def check_guarded(backend, keys, k, kernel):
    rows, length = keys.shape
    topk = TopK(inputs=(Item(keys.dtype),), rows=rows, length=length, k=k)
    assert main_kernel(backend.model, rows, length, k, SELECT) == kernel
    for got, expected in zip(
        run_guarded(backend, topk, SELECT, keys), topk.reference(keys), strict=True
    ):
        assert_array_equal(got, expected.ravel())


def test_the_documented_cases(backend_name):
    options = {"policy": SELECT, "backend": backend_name}
    least = wb.topk(np.int32([-(2**31), 5, 3]), 2, largest=False, **options)
    assert least[0].tolist() == [-(2**31), 3]
    assert wb.topk(np.uint8([0, 7, 7, 1]), 2, **options)[1].tolist() == [1, 2]
    assert_array_equal(wb.topk([1, -np.nan, 3], 2, **options)[0], [np.nan, 3])
    assert [each.shape for each in wb.topk(np.ones((2, 3)), 0, **options)] == [(2, 0), (2, 0)]
    assert wb.topk([[1.0, 3], [4, 2]], 4, None, **options)[1].tolist() == [2, 1, 3, 0]


@pytest.mark.parametrize("dtype", ["u1", "i4", "f8"])
def test_any_keys_in_any_shape(backend_name, dtype, rng):
    for shape, axis in ((1,), 0), ((3, 191), 1), ((193, 9), 0), ((2, 1700), -1), ((9000,), 0):
        keys, k = random_keys(rng, dtype, shape), min(rng.choice([1, 7, 96]), shape[axis])
        check(keys, k, axis, largest=rng.random() < 0.5, policy=SELECT, backend=backend_name)


@pytest.mark.parametrize("largest", [False, True])
def test_ordered_keys(backend, largest):
    places = np.arange(6149, dtype="i4")
    for keys in (
        places,
        places // 500,
        places % 193,
        np.int32([int(f"{place // 192:05b}"[::-1], 2) for place in places]) * 192 + places % 192,
        *np.int32([[2**31 - 1], [-(2**31)]]) + 0 * places,
    ):
        for rows in keys, np.tile(keys, (7, 1)):  # sampled, and with a block for each row
            check(rows, 96, largest=largest, policy=SELECT, backend=backend.name)


@pytest.mark.parametrize("k", [3, 48, 49, 130, 191])
def test_rows_shorter_than_a_batch(backend, k, rng):
    policy = wb.SortPolicy(strategy="AUTO", block_threads=96, items_per_thread=9)
    for length in 191, 192, 193, 577, 671, 863, 864, 865:
        places = np.arange(length, dtype="i4")
        keys = np.stack([places, -places, -abs(places - length // 2), rng.permutation(places)])
        check(keys, k, policy=policy, backend=backend.name)


@pytest.mark.parametrize("crowded_batches", [1, 2, 5])
def test_a_few_batches_may_have_most_of_the_winners(backend, crowded_batches, rng):
    keys = rng.integers(0, 1000, (32, 192), "i8")
    keys[rng.choice(32, crowded_batches, replace=False)] += 1000
    keys[:, 7] = 3000
    check(keys.ravel(), 96, policy=SELECT, backend=backend.name)


@pytest.mark.parametrize("dtype", ["u1", "i4", "f8"])
def test_sampled_rows_with_ranges_longer_than_a_tile(backend, dtype, rng):
    for rows, length, k in (1, 1152, 1), (3, 3073, 192), (1, 48_000, 3000):
        assert main_kernel(backend.model, rows, length, k, SELECT) == "filter_keys"
        keys = random_keys(rng, dtype, (rows, length))
        check(keys, k, largest=rng.random() < 0.5, policy=SELECT, backend=backend.name)


@pytest.mark.parametrize(
    "fault", [{"splitter_count": 1}, {"splitter_count": 4}, {"capacity": 150}, {"capacity": 0}]
)
def test_a_sample_that_passes_too_few_or_too_many(backend, fault, rng, monkeypatch):
    monkeypatch.setattr(
        jobs, "plan_sampling", lambda *shape: plan_sampling(*shape)._replace(**fault)
    )
    keys = rng.integers(0, 500, (2, 2500), "i4")
    check_guarded(backend, keys, 130, "filter_keys")


@pytest.mark.parametrize("sampling", [(8, 1), (3, 2), (1, 64), (1, 65)])
@pytest.mark.parametrize("k", [1, 128])
def test_a_block_whose_sample_passes_too_few_or_too_many(backend, sampling, k, rng, monkeypatch):
    monkeypatch.setattr(jobs, "plan_block_sampling", lambda *_: BlockSampling(*sampling))
    places = np.arange(700, dtype="i4")
    keys = np.stack([places, -places, 0 * places, rng.permutation(places)])
    check_guarded(backend, keys, k, "select_keys")


def groups_among_the_least(count, length, sampling, groups=GROUPS):
    """The chance of each number of groups that draw one of the row's `count` least items."""
    missed = (1 - count / length) ** sampling.group_size
    return [comb(groups, n) * (1 - missed) ** n * missed ** (groups - n) for n in range(groups + 1)]


def test_a_block_seldom_reads_its_row_again(rng):
    for _ in range(300):
        threads, length = int(2 ** rng.integers(5, 11)), int(2 ** rng.uniform(6, 22))
        k = int(min(length, 10 * threads) ** rng.random())
        sampling = plan_block_sampling(threads, length, k)
        too_few = groups_among_the_least(k, length, sampling, threads)[sampling.splitter_count :]
        assert sum(too_few) < 1 / 2000


def test_a_bad_sample_is_rare(rng):
    for _ in range(500):
        rows, length = int(2 ** rng.uniform(0, 8)), int(2 ** rng.uniform(10, 32))
        k = int((length // 8) ** rng.random())
        sampling = plan_sampling(rows, length, k)
        assert sampling.splitter_count <= GROUPS
        too_few = groups_among_the_least(k, length, sampling)[sampling.splitter_count :]
        too_many = groups_among_the_least(sampling.capacity, length, sampling)[
            : sampling.splitter_count
        ]
        assert sum(too_few) + sum(too_many) < 1e-6


def test_the_kth_key_may_be_read_long_after_those_that_beat_it(backend, rng):
    for place in range(0, 1400, 170):
        keys = rng.integers(0, 1000, 1500, "i4")
        keys[-4:], keys[place] = 2000, 1500
        check(np.stack([keys, keys[::-1]]), 5, policy=SELECT, backend=backend.name)


@pytest.mark.parametrize("k", [1, 300, 500])
def test_a_strategy_sorts_the_whole_rows(backend, k, rng):
    check(random_keys(rng, "M8[s]", (2, 500)), k, policy=ONESWEEP, backend=backend.name)


@pytest.mark.parametrize(
    ("gpu", "rows", "length", "k", "kernel"),
    [
        ("h100", 1, 2**28, 100, "filter_keys"),
        ("h100", 1, 2**18, 4096, "filter_keys"),
        ("t4", 1, 2**24, 2**14, "filter_keys"),
        ("h100", 64, 128_256, 50, "filter_keys"),
        ("h100", 600, 128_256, 1024, "select_keys"),
        ("h100", 600, 128_256, 6144, "select_keys"),
        ("t4", 600, 128_256, 6144, "filter_keys"),  # No tile of its has room.
        ("h100", 600, 128_256, 50, "select_keys"),
        ("h100", 132, 32_768, 4096, "select_keys"),
        ("h100", 2**16, 1024, 256, "select_keys"),
        ("h100", 2**16, 1024, 512, "sort_rows"),
        ("h100", 4096, 32_768, 256, "select_keys"),
        ("h100", 1, 8192, 256, "select_keys"),
        ("h100", 1, 8192, 257, "sort_ranges"),
        ("h100", 1, 2**20, 2**14, "onesweep"),
        ("h100", 1, 2**24, 2**20, "partition"),
        ("h100", 2**16, 256, 8, "sort_rows"),
    ],
)
def test_the_default_selects_where_k_is_small(gpu, rows, length, k, kernel):
    assert main_kernel(gpu_model(gpu), rows, length, k) == kernel


@pytest.mark.parametrize(
    ("rows", "k", "tile"),
    [
        *((4096, 256, (128, 15)), (264, 256, (256, 15)), (32, 256, (512, 9))),
        *((4096, 2048, (256, 15)), (4096, 4096, (512, 15)), (4096, 6144, (1024, 9))),
    ],
)
def test_a_row_gets_the_smallest_block_that_has_room_and_keeps_the_gpu_busy(rows, k, tile):
    topk = TopK(inputs=(Item(np.dtype("f4")),), rows=rows, length=16_384, k=k)
    policy = topk.plan(gpu_model("h100"), topk.default_policy()).policy
    assert (policy.block_threads, policy.items_per_thread) == tile


@pytest.mark.parametrize("k", [8, 2048, 6144, 2**14])
@pytest.mark.parametrize("row_length", [2**14, 2**17, 2**20, 2**26])
def test_the_emulated_part_of_a_sweep_runs_the_kernel_that_its_row_names(k, row_length):
    gpu, subject = gpu_model("h100"), PRIMITIVES["topk"]
    workload = Workload(np.dtype("f4"), 2**26, options=(("k", k), ("row_length", row_length)))
    whole = subject.build(subject.default, workload, gpu)
    small = subject.small(whole.policy, workload)
    assert small.size <= 2**18
    assert subject.build(whole.policy, small, gpu).kernel == whole.kernel


def test_a_large_tile_does_not_leave_a_long_row_to_one_block():
    tile = wb.SortPolicy(strategy="AUTO", block_threads=1024, items_per_thread=15)
    assert main_kernel(gpu_model("h100"), 1, 2**21, 7000, tile) == "filter_keys"


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"k": 4}, ValueError, "k is 4, but must be from 0 to the row's 3 keys"),
        ({"k": -1}, ValueError, "k is -1"),
        ({"k": 1.0}, TypeError, "k must be an integer"),
        ({"k": True}, TypeError, "k must be an integer"),
        ({"k": 1, "largest": "no"}, TypeError, "largest must be True or False"),
        ({"k": 1, "largest": pd.Series([1, 0])}, TypeError, "largest must be True or False"),
        ({"k": 1, "out": np.empty(1, int)}, TypeError, "out must be a pair"),
        ({"k": 1, "out": (np.empty(3, int), None)}, ValueError, r"result has shape \(1,\)"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        wb.topk([1, 2, 3], backend="numpy", **options)
