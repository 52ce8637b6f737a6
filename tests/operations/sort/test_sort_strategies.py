"""Forces every strategy and every fallback, and looks in the scratch to see that it was taken."""

import numpy as np
import pytest
from job_support import AUTO, loaded, problem_of, run_and_check
from sort_support import ONESWEEP, POLICIES, random_keys

import workbench as wb
from workbench.hardware import gpu_model
from workbench.operations.sort import job as sort_job
from workbench.operations.sort.job import SortProblem
from workbench.operations.sort.onesweep import OnesweepJob
from workbench.operations.sort.plan import plan_sort
from workbench.runtime.emulator import Emulator, default_emulator
from workbench.runtime.signature import kernel_names

COPY, REVERSE = 0xFD, 0xFE


def onesweep_steps(backend, keys, kind="keys", **options):
    job = loaded(backend, problem_of(keys, kind), ONESWEEP)
    header = run_and_check(job, keys, **options)[job._schedule.argument(0)["segments"] :]
    return header[73 : 73 + header[72]].tolist()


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
    assert steps(np.arange(2000) // -33) == [REVERSE]


@pytest.mark.parametrize("kind", ["pairs", "argsort"])
@pytest.mark.parametrize("longest", [2, 9, 33, 400, 1500])
def test_falling_keys_with_runs_of_any_length_are_reversed_stably(backend, kind, longest, rng):
    runs = [longest, *rng.integers(1, longest + 1, 4000 // longest), 1, longest]
    keys = np.repeat(np.arange(len(runs), dtype=np.int32)[::-1], runs)
    assert onesweep_steps(backend, keys, kind) == [REVERSE]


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


@pytest.mark.parametrize("kind", ["keys", "pairs", "argsort"])
@pytest.mark.parametrize(("ranges", "samples"), [(1, 1), (3, 3), (9, 2)])
def test_a_range_that_overflows_its_tile_is_sorted_in_parts(backend, kind, ranges, samples, rng):
    for keys in random_keys(rng, "i4", 2100), np.int32(np.arange(2100) // -700):
        job = loaded(backend, problem_of(keys, kind), POLICIES["ranges"])
        job._blocks, job._sizes = ranges, {"ranges": ranges, "samples": samples}
        run_and_check(job, keys)


@pytest.mark.parametrize("excess", [-1, 0, 1])
def test_a_range_that_just_fits_its_tile_or_just_does_not(backend, excess, rng):
    keys = random_keys(rng, "i4", POLICIES["ranges"].tile_items + excess)
    job = loaded(backend, problem_of(keys, "pairs"), POLICIES["ranges"])
    job._blocks, job._sizes = 1, {"ranges": 1, "samples": 1}
    run_and_check(job, keys)


@pytest.mark.parametrize(
    ("dtype", "rows", "length", "strategy"),
    [
        ("f4", 1, 2**12, "ALL_PAIRS"),
        ("f4", 1, 2**12 + 1, "RANGES"),
        ("f4", 1, 2**17, "RANGES"),
        ("i4", 1, 2**16, "RANGES"),
        ("f8", 1, 2**17, "RANGES"),
        ("f4", 4, 2**15, "RANGES"),
        ("f4", 1, 2**17 + 1, "TWOSWEEP"),
        ("f4", 5, 2**15, "TWOSWEEP"),
        ("f4", 1, 132 * 2**12 + 1, "ONESWEEP"),
        ("f2", 1, 2**15 + 1, "TWOSWEEP"),
        ("i2", 1, 132 * 2**13, "TWOSWEEP"),
        ("i2", 1, 132 * 2**13 + 1, "ONESWEEP"),
        ("i4", 1, 2**16 + 1, "ONESWEEP"),
        ("f8", 1, 2**18, "ONESWEEP"),
        ("f4", 99, 2**13, "BLOCK"),
    ],
)
def test_the_default_strategy_of_small_sorts(dtype, rows, length, strategy):
    job = plan_sort(gpu_model("h100"), SortProblem(np.dtype(dtype), length, rows), AUTO)
    assert job.policy.strategy.name == strategy


def test_a_tile_of_the_users_keeps_short_rows_in_one_block():
    policy = wb.SortPolicy(strategy="AUTO", block_threads=512)
    job = plan_sort(gpu_model("h100"), SortProblem(np.dtype("f4"), 8000, 4), policy)
    assert job.policy.strategy is wb.SortStrategy.BLOCK


def test_ranges_refuses_what_it_cannot_run():
    assert wb.SortPolicy(strategy="RANGES").tile_items == 4096
    for tile in {"items_per_thread": 24}, {"block_threads": 96}, {"items_per_thread": 32}:
        with pytest.raises(wb.PolicyError, match="powers of two"):
            wb.SortPolicy(strategy="RANGES", **tile)
    with pytest.raises(wb.PolicyError, match="here 16,384 keys, not 16,385"):
        wb.sort(np.zeros(16_385), policy=POLICIES["ranges"], backend="numpy")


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


@pytest.mark.parametrize("dtype", ["u1", "f2", "u4", "f8"])
@pytest.mark.parametrize("shape", [(1, 2**28), (1, 2**33), (16, 2**24), (2**14, 18_000)])
@pytest.mark.parametrize("value_bytes", [0, 4, 8])
def test_one_more_copy_and_a_little_is_always_enough_scratch(dtype, shape, value_bytes):
    rows, length = shape
    problem = SortProblem(np.dtype(dtype), length, rows, value_bytes)
    items = rows * length * (problem.key_bytes + value_bytes)
    leaner = plan_sort(default_emulator().model, problem, AUTO).leaner
    assert loaded(default_emulator(), problem, leaner or AUTO).scratch_bytes < 1.1 * items


@pytest.mark.parametrize("dtype", ["f2", "u4", "f8"])
def test_an_argsort_to_int32_takes_no_more_memory_than_one_to_int64(dtype):
    def with_result(index_bytes):
        problem = SortProblem(np.dtype(dtype), 2**28, index_bytes=index_bytes)
        return loaded(default_emulator(), problem).scratch_bytes + index_bytes * problem.length

    assert with_result(4) <= with_result(8)
