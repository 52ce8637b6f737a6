"""Takes the sample sort down each of its paths, and looks in the scratch to see that it went."""

import dataclasses
from functools import partial
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from job_support import AUTO, problem_of, run_and_check
from sort_support import POLICIES

import workbench as wb
from workbench.bench import hostile
from workbench.hardware import gpu_model
from workbench.operations.sort import hybrid_shape
from workbench.operations.sort.hybrid import HybridJob
from workbench.operations.sort.hybrid_shape import Level
from workbench.operations.sort.job import SortProblem
from workbench.operations.sort.plan import plan_sort
from workbench.runtime.emulator import Emulator, default_emulator

HYBRID = POLICIES["hybrid"]
N = 40_001
MIXED, EQUAL, OVERSIZE = range(3)


def sort(backend, keys, kind, *, forced=True, **options):
    """What the first level chose, and how many buckets or pieces each later kernel got."""
    problem = problem_of(keys, kind)
    job = HybridJob(backend.model, problem, HYBRID, HYBRID, forced=forced).load(backend)
    scratch = run_and_check(job, keys, **options)

    def words(offset, count):
        return scratch[offset:][: 4 * count].view(np.uint32)

    pieces, large = words(job._work["counts"], 2)
    contents = words(job._work["pieces"], 8 * pieces)[6::8]
    bins, is_even = words(job._tables["splits"] + 2 * keys.itemsize + 8, 2)
    return SimpleNamespace(
        levels=len(job.shape.levels),
        declined=bins == 0,
        is_even=is_even,
        pieces=np.bincount(contents, minlength=3),
        large=large,
        by_onesweep=words(job._schedule.argument(0)["progress"], 2)[1],
    )


def limit_bins(monkeypatch, bins):
    levels = hybrid_shape._levels
    monkeypatch.setattr(hybrid_shape, "_levels", lambda count, tile, _: levels(count, tile, bins))


def even(rng, size=N):
    return rng.integers(-(2**30), 2**30, size)


@pytest.mark.parametrize(
    ("dtype", "kind"), [("i4", "pairs"), ("i8", "argsort"), ("i8", "keys"), ("i4", "keys")]
)
class TestEveryKind:
    def test_even_keys_mostly_get_even_bins(self, backend, dtype, kind, rng):
        keys = even(rng).astype(dtype)
        paths = [sort(backend, keys, kind, shift=shift) for shift in range(6)]
        assert any(path.is_even for path in paths)
        assert not any(path.by_onesweep for path in paths)

    def test_skewed_keys_get_splitters(self, backend, dtype, kind, rng):
        path = sort(backend, rng.lognormal(9, 2, N).astype(dtype), kind)
        assert (path.is_even, path.by_onesweep) == (False, 0)

    @pytest.mark.parametrize("heavy", ["least", "middle", "greatest"])
    def test_a_heavy_key_needs_no_sorting(self, backend, dtype, kind, rng, heavy):
        key = {"least": np.iinfo(dtype).min, "middle": 7, "greatest": np.iinfo(dtype).max}[heavy]
        path = sort(backend, np.where(rng.random(N) < 0.7, key, even(rng)).astype(dtype), kind)
        assert path.pieces[EQUAL] >= 5
        assert path.by_onesweep == 0

    def test_rare_keys_between_heavy_ones_are_not_taken_for_them(self, backend, dtype, kind, rng):
        heavy = rng.choice([0, 3, 5, 6, 10, 2**30], N)
        keys = np.where(rng.random(N) < 0.002, rng.integers(-1, 12, N), heavy)
        assert sort(backend, keys.astype(dtype), kind).pieces[EQUAL]

    @pytest.mark.parametrize(("bins", "levels"), [(5, 2), (3, 3)])
    def test_several_levels(self, backend, dtype, kind, rng, monkeypatch, bins, levels):
        limit_bins(monkeypatch, bins)
        size = 60_001
        heavy = np.where(rng.random(size) < 0.8, 7, even(rng, size))
        for keys in even(rng, size), heavy, np.sort(heavy), np.full(size, 7):
            for options in {"shift": 1}, {"in_place": kind != "argsort", "shift": 3}:
                assert sort(backend, keys.astype(dtype), kind, **options).levels == levels

    @pytest.mark.parametrize("run", [2, 5, 9, 20])  # The longest are left to the merge sort.
    def test_keys_that_differ_only_far_below_their_top(self, backend, dtype, kind, rng, run):
        for top in np.iinfo(dtype).max // 2, np.iinfo(dtype).max >> 14:
            keys = rng.permutation(rng.integers(-top, top, N // run).repeat(run))
            sort(backend, (keys + rng.integers(0, 8, keys.size)).astype(dtype), kind)

    def test_clusters_within_buckets(self, backend, dtype, kind, rng):
        scrambling = [Emulator(1, scramble_lanes=True)] if backend.name == "emulator" else []
        for clusters in 8000, 2000, 20:  # more rounds of windows, radix passes, the merge sort
            keys = rng.integers(0, clusters, N) * (2**30 // clusters) + rng.integers(0, 999, N)
            for each in backend, *scrambling:
                assert sort(each, keys.astype(dtype), kind).by_onesweep == 0

    @pytest.mark.parametrize("by_onesweep", [0, 2])
    def test_buckets_that_come_out_large(self, backend, dtype, kind, rng, monkeypatch, by_onesweep):
        monkeypatch.setattr(hybrid_shape, "_levels", lambda *_: (Level(1, 2, 1, 1000),))
        problem = problem_of(np.empty(N, dtype), kind)
        shape = hybrid_shape.hybrid_shape(backend.model, problem, HYBRID)
        small, large = shape.finish.tile_items, shape.large_finish.tile_items
        keys = even(rng, 3 * large if by_onesweep else small + large).astype(dtype)
        for in_place in False, kind != "argsort":
            path = sort(backend, keys, kind, in_place=in_place)
            assert (path.large, path.by_onesweep) == (2, by_onesweep)
            assert (path.pieces[OVERSIZE] > 0) == (by_onesweep > 0)

    def test_the_sample_leaves_to_the_onesweep_what_suits_that(self, backend, dtype, kind, rng):
        wide = even(rng).astype(dtype)
        assert not sort(backend, wide, kind, forced=False).declined
        for keys in np.sort(wide), np.sort(wide)[::-1], wide % 1000, wide % 200 << 16:
            assert sort(backend, keys, kind, forced=False, in_place=kind != "argsort").declined
            assert not sort(backend, keys, kind).declined

    @pytest.mark.parametrize("name", hostile.MAKERS)
    def test_hostile_keys(self, backend, dtype, kind, name):
        keys = hostile.make(name, np.dtype(f"u{dtype[1]}"), 110_000)
        sort(backend, keys, kind, forced=False)


@pytest.mark.parametrize("seed", range(4))
def test_no_sample_or_order_of_lanes_changes_the_result(seed, rng, monkeypatch):
    limit_bins(monkeypatch, 8)
    keys = np.int32(rng.zipf(1.1, 70_000) % 2**31)
    assert sort(Emulator(seed, scramble_lanes=True), keys, "pairs").levels == 2


@pytest.mark.parametrize("kind", ["keys", "pairs"])
@pytest.mark.parametrize("bins", [(4, 2), (2, 16), (5, 3, 4)])
def test_as_many_blocks_as_a_real_gpu_has(kind, bins, rng, monkeypatch):
    segments = np.cumprod([1, *bins]).tolist()
    levels = tuple(Level(segments[index], own, 1000, 12) for index, own in enumerate(bins))
    monkeypatch.setattr(hybrid_shape, "_levels", lambda *_: levels)
    crowded = Emulator()
    crowded.model = dataclasses.replace(crowded.model, sm_count=132)
    for keys in even(rng, 60_001), np.where(rng.random(60_001) < 0.6, 7, even(rng, 60_001)):
        sort(crowded, np.int32(keys), kind, in_place=True)


def test_a_block_with_more_pages_than_the_listing_stages_at_once(backend, rng, monkeypatch):
    monkeypatch.setattr(hybrid_shape, "_MOST_BLOCKS", 1)
    monkeypatch.setattr(hybrid_shape, "_PAGE_SIZES", ())
    keys = np.int32(even(rng, 9300 * hybrid_shape._LEAST_PAGE))  # It stages 9,216.
    assert sort(backend, keys, "keys").by_onesweep == 0


@pytest.mark.parametrize("values", ["i4", "V12"])
def test_a_call_with_no_room_for_pages_takes_the_onesweep(rng, monkeypatch, values):
    keys = even(rng).astype("i4")
    values = np.frombuffer(rng.bytes(N * np.dtype(values).itemsize), values)
    with default_emulator().queue() as queue:
        queue_type = type(queue)
    asked, allocate = [], queue_type.allocate

    def refuse_the_first(queue, nbytes):
        asked.append(nbytes)
        if len(asked) == 1:
            raise MemoryError
        return allocate(queue, nbytes)

    monkeypatch.setattr(queue_type, "allocate", refuse_the_first)
    _, result = wb.sort_pairs(keys, values, policy=HYBRID, backend="emulator")
    assert result.tobytes() == values[keys.argsort(kind="stable")].tobytes()
    assert asked[1] < asked[0]


@pytest.mark.parametrize("dtype", ["u4", "u8"])
def test_scratch_on_an_h100_is_at_most_1_3_copies(dtype):
    programs = {}  # Only the sizes of their tables' entries matter, so few need be compiled.
    for power, value_bytes in product(np.arange(24, 33.1, 0.25), [0, 1, 4, 8]):
        problem = SortProblem(np.dtype(dtype), int(2**power), value_bytes=value_bytes)
        job = plan_sort(gpu_model("h100"), problem, AUTO)
        job.program = programs.setdefault(problem.offset_bytes, job.program)
        copy = problem.length * (problem.key_bytes + value_bytes)
        assert job.load(default_emulator()).scratch_bytes < 1.3 * copy, problem


@pytest.mark.parametrize("gpu", ["h100", "sm_75"])
def test_no_plan_has_more_pages_than_the_listing_can_count(gpu):
    most = SortProblem(np.dtype("u8"), hybrid_shape.MOST_KEYS, value_bytes=8)
    assert plan_sort(gpu_model(gpu), most, AUTO)._pages[-1] < 2**28
    more = most._replace(length=most.length + 1)
    assert plan_sort(gpu_model(gpu), more, AUTO).policy.strategy is wb.SortStrategy.ONESWEEP
    with pytest.raises(wb.PolicyError, match="at most 8,589,934,592 keys"):
        plan_sort(gpu_model(gpu), more, HYBRID)


def test_the_two_finishes_may_run_in_either_order(rng, monkeypatch):
    """On a GPU they run side by side."""
    launch, postponed = HybridJob._launch, []

    def large_one_last(job, queue, name, shape, **arguments):
        postponed.append(partial(launch, job, queue, name, shape, **arguments))
        while postponed and name != "finish_large":
            postponed.pop()()

    monkeypatch.setattr(HybridJob, "_launch", large_one_last)
    monkeypatch.setattr(
        hybrid_shape, "_levels", lambda *_: (Level(1, 2, 1, 400), Level(2, 2, 1, 400))
    )
    assert sort(default_emulator(), np.int32(even(rng, 90_000)), "pairs").by_onesweep == 4
