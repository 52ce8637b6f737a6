"""Forces every strategy and every fallback, and looks in the scratch to see that it was taken."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sort_support import ONESWEEP, POLICIES, random_keys, stable_order

import workbench as wb
from workbench.bench.hostile import HostileKeys
from workbench.hardware import gpu_model
from workbench.operations.sort import defaults
from workbench.operations.sort import job as sort_job
from workbench.operations.sort.hybrid import HybridJob
from workbench.operations.sort.job import SortArrays, SortProblem
from workbench.operations.sort.onesweep import OnesweepJob
from workbench.operations.sort.plan import plan_sort
from workbench.runtime.emulator import Emulator, default_emulator
from workbench.runtime.nvcc import compile_offline
from workbench.runtime.signature import kernel_names

AUTO = wb.SortPolicy(strategy="AUTO")
HYBRID = POLICIES["hybrid"]
FALLBACK = dataclasses.replace(ONESWEEP, block_threads=96)
NO_BUCKETS, LINEAR, CURVED = range(3)
COPY, REVERSE, REVERSE_RUNS = 0xFD, 0xFE, 0xFF
N = 40_001


def problem_of(keys, kind):
    rows, length = np.atleast_2d(keys).shape
    return SortProblem(keys.dtype, length, rows, 4 * (kind == "pairs"), 8 * (kind == "argsort"))


def loaded(backend, problem, policy=AUTO):
    return plan_sort(backend.model, problem, policy).load(backend)


def run_and_check(job, keys, *, in_place=False, shift=0):
    """Returns the scratch as the job left it. `shift` moves the input off its buffer's start."""
    problem, order = job.problem, stable_order(keys)
    places = np.broadcast_to(np.arange(problem.length, dtype=np.int32), keys.shape)
    with job.backend.queue() as queue:

        def pair(array):
            source = queue.allocate(array.nbytes + shift * array.itemsize) + shift * array.itemsize
            queue.upload(source, np.ascontiguousarray(array))
            return source, source if in_place else queue.allocate(array.nbytes)

        if problem.index_bytes:
            arrays = SortArrays(pair(keys)[0], values_out=queue.allocate(8 * keys.size))
        else:
            arrays = SortArrays(*pair(keys), *(pair(places) if problem.value_bytes else ()))
        scratch = queue.allocate(job.scratch_bytes)
        job.sort(queue, scratch, arrays)
        if arrays.keys_out:
            assert_array_equal(
                queue.to_host(arrays.keys_out, keys.shape, keys.dtype), np.sort(keys)
            )
        if arrays.values_out:
            index = f"i{problem.index_bytes or 4}"
            assert_array_equal(queue.to_host(arrays.values_out, keys.shape, index), order)
        return queue.to_host(scratch, job.scratch_bytes, np.uint8)


def onesweep_steps(backend, keys, kind="keys", **options):
    job = loaded(backend, problem_of(keys, kind), ONESWEEP)
    header = run_and_check(job, keys, **options)[job._schedule.argument(0)["segments"] :]
    return header[73 : 73 + header[72]].tolist()


def census(job, scratch, group=1):
    return scratch[job._census["totals"] :][: 4 * -(-job._buckets.number // group)].view(np.uint32)


def hybrid_path(backend, keys, kind, *, forced=True, **options):
    job = HybridJob(backend.model, problem_of(keys, kind), HYBRID, FALLBACK, forced=forced).load(
        backend
    )
    scratch = run_and_check(job, keys, **options)
    progress, *_, capacity = job._leftovers.argument(0).values()
    leftovers = int(scratch[progress + 4 :][:4].view(np.uint32)[0])
    return SimpleNamespace(
        spread=scratch[job._tables["map"]],
        counted=not forced and census(job, scratch).sum() == keys.size,
        large=int(scratch[job._tables["map"] + 8 :][:4].view(np.uint32)[0]),
        leftovers=leftovers,
        overflowed=leftovers > capacity,
    )


@pytest.mark.parametrize("kind", ["keys", "pairs"])
def test_onesweep_sorts_only_the_digits_that_vary(backend, kind, rng):
    def steps(keys, **options):
        return onesweep_steps(backend, np.int32(keys), kind, **options)

    assert steps(rng.integers(-(2**31), 2**31, 2000)) == [0, 1, 2, 3]
    assert steps(rng.integers(0, 256, 2000) << 16) == [2]
    assert steps(rng.integers(-100, 100, 2000)) == [0]
    assert steps(rng.integers(-100, 1000, 2000)) == [0, 1]
    assert steps(rng.integers(0, 256, 2000), in_place=True) == [0, COPY]
    assert steps(np.arange(2000) * 99) == [COPY]
    assert steps(np.arange(2000) * 99, in_place=True) == []
    assert steps(np.arange(2000) * -99) == [REVERSE]
    assert steps(np.arange(2000) * -99, in_place=True) == [REVERSE, COPY]
    assert steps(np.arange(2000) // -33) == ([REVERSE] if kind == "keys" else [0])


@pytest.mark.parametrize("kind", ["pairs", "argsort"])
def test_falling_keys_with_short_runs_are_reversed_stably(backend, kind, rng):
    for longest in 2, 9, 32:
        runs = [longest, *rng.integers(1, longest + 1, 300), longest]
        keys = np.repeat(np.arange(len(runs), dtype=np.int32)[::-1], runs)
        assert onesweep_steps(backend, keys, kind) == [REVERSE_RUNS]
    for run in 0, 150, -1:
        keys = np.repeat(np.arange(len(runs), dtype=np.int32)[::-1], np.roll([33, *runs[1:]], run))
        assert onesweep_steps(backend, keys, kind) == [0, 1]


@pytest.mark.parametrize("kind", ["keys", "pairs"])
def test_round_floats_of_both_signs_need_no_low_digits(backend, kind, rng):
    keys = np.float32([*rng.integers(-100, 100, 2000), np.nan])
    assert onesweep_steps(backend, keys, kind) == [2, 3]


@pytest.mark.parametrize("place", [1, 383, 384, 1024, 1999])
def test_one_key_out_of_order_is_seen(backend, place):
    keys = np.arange(2000, dtype=np.int32)
    keys[place] -= 2
    assert onesweep_steps(backend, keys) == [0, 1]


@pytest.mark.parametrize("kind", ["keys", "pairs", "argsort"])
@pytest.mark.parametrize("common", [0, 0.6])
def test_atomics_served_in_any_order_fall_back_to_ballots(kind, common, rng):
    keys = np.where(rng.random(3000) < common, 77, rng.integers(0, 2**20, 3000)).astype(np.int32)
    for seed in range(3):
        assert onesweep_steps(Emulator(seed, scramble_lanes=True), keys, kind) == [0, 1, 2]


@pytest.mark.parametrize("rank", ["MATCH_EARLY_COUNTS_ANY", "MATCH_EARLY_COUNTS_ATOMIC_OR"])
def test_onesweep_with_match_ranks(backend, rank, rng):
    policy = wb.SortPolicy(
        block_threads=288, items_per_thread=3, rank_algorithm=rank, scan_algorithm="raking"
    )
    keys = random_keys(rng, "i4", 3000)
    run_and_check(loaded(backend, problem_of(keys, "pairs"), policy), keys)


@pytest.mark.parametrize("kind", ["keys", "argsort"])
def test_each_row_has_its_own_plan(backend, kind, rng):
    rising = np.arange(1500)
    rows = [rising, -rising, 0 * rising, *(rng.integers(0, 2**bits, 1500) for bits in (8, 16, 31))]
    keys = np.int32(rows)
    run_and_check(loaded(backend, problem_of(keys, kind), ONESWEEP), keys)


def test_many_short_rows_go_in_batches(backend, rng, monkeypatch):
    monkeypatch.setattr("workbench.operations.sort.onesweep._SMALL_SCRATCH_BYTES", 0)
    keys = random_keys(rng, "i4", (11, 900))
    job = OnesweepJob(backend.model, problem_of(keys, "pairs"), ONESWEEP).load(backend)
    assert job._batch_rows < 11
    run_and_check(job, keys)


@pytest.mark.parametrize("strategy", ["onesweep", "hybrid", "downsweep"])
def test_the_wide_offsets_of_huge_rows(backend, strategy, rng, monkeypatch):
    monkeypatch.setattr(sort_job, "LONGEST_NARROW_ROW", 0)
    keys = random_keys(rng, "i4", 20_000)
    job = loaded(backend, problem_of(keys, "argsort"), POLICIES[strategy])
    assert "Offset = uint64_t" in job.program.source
    run_and_check(job, keys)


@pytest.mark.parametrize(
    ("dtype", "kind"), [("i4", "pairs"), ("i8", "argsort"), ("i8", "keys"), ("i4", "keys")]
)
class TestHybrid:
    def test_even_keys(self, backend, dtype, kind, rng):
        keys = rng.integers(-(2**30), 2**30, N).astype(dtype)
        for in_place in False, kind != "argsort":
            path = hybrid_path(backend, keys, kind, in_place=in_place)
            assert (path.spread, path.large) == (LINEAR, 0)

    def test_skewed_keys(self, backend, dtype, kind, rng):
        path = hybrid_path(backend, rng.exponential(1e7, N).astype(dtype), kind)
        assert (path.spread, path.leftovers) == (CURVED, 0)

    @pytest.mark.parametrize("run", [2, 5, 9, 20])  # The longest are left to the merge sort.
    def test_keys_that_differ_only_far_below_their_top(self, backend, dtype, kind, rng, run):
        top = np.iinfo(dtype).max // 2
        keys = rng.permutation(rng.integers(-top, top, N // run).repeat(run))
        hybrid_path(backend, (keys + rng.integers(0, 8, keys.size)).astype(dtype), kind)

    def test_clusters_within_buckets(self, backend, dtype, kind, rng):
        scrambling = [Emulator(1, scramble_lanes=True)] if backend.name == "emulator" else []
        for clusters in 8000, 2000, 20:  # more rounds of windows, radix passes, the merge sort
            keys = rng.integers(0, clusters, N) * (2**30 // clusters) + rng.integers(0, 999, N)
            for each in backend, *scrambling:
                assert hybrid_path(each, keys.astype(dtype), kind).leftovers == 0

    @pytest.mark.parametrize(("share", "leftovers"), [(0.2, 0), (0.5, 1)])
    def test_a_bucket_too_large_is_sorted_by_itself(
        self, backend, dtype, kind, rng, share, leftovers
    ):
        keys = np.where(
            rng.random(N) < share, rng.integers(0, 2, N), rng.integers(-(2**30), 2**30, N)
        )
        path = hybrid_path(backend, keys.astype(dtype), kind)
        assert (path.large, path.leftovers, path.overflowed) == (1 - leftovers, leftovers, False)

    def test_too_many_such_buckets_make_it_sort_everything(
        self, backend, dtype, kind, rng, monkeypatch
    ):
        monkeypatch.setattr("workbench.operations.sort.hybrid._LEFTOVERS_SHARE", 0)
        keys = rng.integers(0, 2, N) * 2**27 + rng.integers(0, 2, N)
        assert hybrid_path(backend, keys.astype(dtype), kind).overflowed

    def test_the_sample_declines_buckets_that_would_not_pay(self, backend, dtype, kind, rng):
        wide = rng.integers(-(2**31), 2**31, N)
        assert hybrid_path(backend, wide.astype(dtype), kind, forced=False).spread == LINEAR
        for keys in np.sort(wide), wide % 1000, rng.choice(wide[:3], N):
            assert hybrid_path(backend, keys.astype(dtype), kind, forced=False).spread == NO_BUCKETS


def hostile_keys(backend, dtype, size=300_000):
    dtype = np.dtype(dtype)
    return HostileKeys(dtype, size, defaults.buckets(backend.model, SortProblem(dtype, size)))


@pytest.mark.parametrize(("dtype", "kind"), [("u8", "keys"), ("u8", "argsort"), ("u4", "pairs")])
def test_the_census_turns_back_from_a_sample_that_misled(backend, dtype, kind):
    for name, make in hostile_keys(backend, dtype).makers().items():
        path = hybrid_path(backend, make(), kind, forced=False, in_place=kind != "argsort")
        # Wide keys save so many passes by buckets that the large finish still pays.
        too_slow = name == "hidden_over_finish" and dtype == "u4"
        if too_slow or name in ("hidden_giant_bucket", "hidden_over_large"):
            assert (path.counted, path.spread) == (True, NO_BUCKETS), name
        elif name in ("clusters", "hidden_repeats", "hidden_over_finish"):
            assert (path.counted, path.spread) == (True, LINEAR), name


def test_a_policy_that_names_the_hybrid_keeps_its_buckets_however_full(backend):
    makers = hostile_keys(backend, "u8").makers()
    paths = {name: hybrid_path(backend, make(), "keys") for name, make in makers.items()}
    assert all(path.spread == LINEAR for name, path in paths.items() if "hidden" in name)
    assert paths["hidden_giant_bucket"].leftovers == 1
    assert paths["hidden_over_finish"].large > 10 > paths["hidden_over_finish"].leftovers
    assert paths["hidden_over_large"].leftovers > 3


@pytest.mark.parametrize(
    ("members", "share", "spread"),
    [
        (6500, 0.2, LINEAR),
        (6500, 0.6, NO_BUCKETS),
        (17_500, 0.1, LINEAR),
        (17_500, 0.4, NO_BUCKETS),
    ],
)
def test_the_census_weighs_how_many_keys_are_in_full_buckets(backend, members, share, spread):
    hostile = hostile_keys(backend, "u4")
    keys = np.where(hostile._even < share * 2**32, hostile._clusters(members), hostile._even)
    path = hybrid_path(backend, hostile._hide(keys), "keys", forced=False)
    assert (path.counted, path.spread) == (True, spread)
    assert spread == NO_BUCKETS or path.large + path.leftovers > 0


@pytest.mark.parametrize(("counters", "group"), [(79, 1), (78, 2), (16, 8)])
def test_the_census_counts_every_bucket_or_group(backend, counters, group, rng, monkeypatch):
    monkeypatch.setattr(defaults, "census", lambda *_: defaults.Census(4096, counters))
    keys = rng.integers(0, 2**32, 300_000, np.uint32)
    job = HybridJob(backend.model, problem_of(keys, "keys"), HYBRID, FALLBACK, forced=False).load(
        backend
    )
    scratch = run_and_check(job, keys)
    bounds = scratch[job._tables["bounds"] :][: 4 * job._buckets.number].view(np.uint32)
    assert scratch[job._tables["map"]] == LINEAR
    assert_array_equal(census(job, scratch, group), np.diff(bounds[::group], append=keys.size))

    scratch = run_and_check(job, hostile_keys(backend, "u4").makers()["hidden_giant_bucket"]())
    assert (census(job, scratch, group).sum(), scratch[job._tables["map"]]) == (
        keys.size,
        NO_BUCKETS,
    )


@pytest.mark.parametrize("kind", ["keys", "argsort"])
def test_hybrid_with_two_passes_into_buckets(backend, kind, rng):
    keys = rng.standard_normal(1_400_000)
    job = loaded(backend, problem_of(keys, kind), dataclasses.replace(HYBRID, items_per_thread=32))
    assert job._buckets.digits == 2
    run_and_check(job, keys, in_place=kind == "keys")


@pytest.mark.parametrize(
    ("load", "modifier", "rank", "scan", "radix_bits"),
    [
        ("DIRECT", "DEFAULT", "BASIC", "RAKING", 4),
        ("STRIPED", "CA", "MATCH", "RAKING_MEMOIZE", 8),
        ("VECTORIZE", "CG", "MEMOIZE", "WARP_SCANS", 5),
        ("TRANSPOSE", "CS", "MATCH_EARLY_COUNTS_ANY", "RAKING", 7),
        ("WARP_TRANSPOSE", "CV", "MATCH_EARLY_COUNTS_ATOMIC_OR", "WARP_SCANS", 6),
        ("WARP_TRANSPOSE_TIMESLICED", "LDG", "BASIC", "RAKING_MEMOIZE", 3),
        ("WARP_STRIPED", "VOLATILE", "ATOMIC", "WARP_SCANS", 11),
    ],
)
def test_downsweep_with_every_enumerator(backend, load, modifier, rank, scan, radix_bits, rng):
    policy = wb.DownsweepPolicy(
        block_threads=64,
        items_per_thread=4,
        load_algorithm=load,
        load_modifier=modifier,
        rank_algorithm=rank,
        scan_algorithm=scan,
        radix_bits=radix_bits,
    )
    keys = random_keys(rng, "i4", 7001 if backend.name == "emulator" else 1_000_001)
    job = loaded(backend, problem_of(keys, "pairs"), policy)
    assert policy.to_cpp() in job.program.source
    run_and_check(job, keys, in_place=True)
    run_and_check(job, keys, shift=1)  # off the boundary that VECTORIZE would like


@pytest.mark.parametrize("shape", [(1, 8192), (99, 4352), (99, 17_408), (1, 2**20), (1, 2**28)])
def test_defaults_fit_the_least_shared_memory(shape):
    turing = Emulator()
    turing.model = gpu_model("sm_75")
    rows, length = shape
    job = loaded(turing, SortProblem(np.dtype("f8"), length, rows, value_bytes=8))
    kernels = map(job.module.kernel, kernel_names(job.program))
    assert max(kernel.dynamic_shared_bytes for kernel in kernels) <= 64 << 10


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_120"])
def test_the_default_compiles_for_and_fits_other_gpus(arch):
    gpu = gpu_model(arch)
    job = plan_sort(gpu, SortProblem(np.dtype("u8"), 2**28), AUTO)
    resources = compile_offline(job.program, arch).resources
    assert set(kernel_names(job.program)) <= set(resources)
    assert max(kernel.shared_bytes for kernel in resources.values()) <= gpu.max_shared_bytes


@pytest.mark.parametrize("dtype", ["u1", "f2", "u4", "f8"])
@pytest.mark.parametrize("shape", [(1, 2**28), (1, 2**33), (16, 2**24), (2**14, 18_000)])
@pytest.mark.parametrize("value_bytes", [0, 4, 8])
def test_scratch_is_one_more_copy_and_a_little(dtype, shape, value_bytes):
    rows, length = shape
    problem = SortProblem(np.dtype(dtype), length, rows, value_bytes)
    items = rows * length * (problem.key_bytes + value_bytes)
    assert loaded(default_emulator(), problem).scratch_bytes < 1.1 * items
