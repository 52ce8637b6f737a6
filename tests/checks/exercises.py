"""Small runs of every enumerator and every sort strategy, each of which checks its own result.

The sanitizers watch them, on the GPU and in the emulator, and nvcc compiles them for other GPUs.
"""

import argparse
import dataclasses
import itertools
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from typing import NamedTuple
from unittest import mock

import numpy as np
from numpy.testing import assert_array_equal

import workbench as wb
from workbench.algorithms import Choice
from workbench.arrays.rearrange import copy_strided
from workbench.hardware import gpu_model
from workbench.operations import Item, packing
from workbench.operations.scan import InclusiveScan
from workbench.operations.sort import defaults, hybrid, hybrid_shape
from workbench.operations.sort.hybrid import HybridJob
from workbench.operations.sort.job import SortProblem
from workbench.operations.sort.plan import plan_sort
from workbench.operations.topk import jobs as topk_jobs
from workbench.operations.topk.sampling import BlockSampling
from workbench.runtime import Program
from workbench.subjects import PRIMITIVES, Input, Workload
from workbench.subjects.operations import OperationSubject

AUTO = wb.SortPolicy(strategy="AUTO")
_FEW_BINS = hybrid_shape.Level(1, 4, 15_000, 12), hybrid_shape.Level(4, 2, 15_000, 12)
_SOME_BINS = hybrid_shape.Level(1, 6, 12_500, 12), hybrid_shape.Level(6, 6, 3840, 24)


class Exercise(NamedTuple):
    name: str
    program: Program
    run: Callable[[], None]


def add_selection(parser: argparse.ArgumentParser):
    parser.add_argument("--only", default="*", metavar="PATTERN", help='such as "sort*hybrid*"')


def exercises(backend, pattern="*"):
    kinds = _sorts, _scans, _family, _transposition, _tile_primitives, _large_tiles, _large_sorts
    found = [exercise for kind in kinds for exercise in kind(backend)]
    if not (chosen := {each.name: each for each in found if fnmatch(each.name, pattern)}):
        raise SystemExit(f"no exercise is named like {pattern!r}")
    return list(chosen.values())


def covering(base):
    """A few valid policies like `base` that between them have every enumerator that it can."""
    fields = {name: value for name, value in vars(base).items() if isinstance(value, Choice)}
    pending = [(name, member) for name, value in fields.items() for member in type(value)]
    while True:
        chosen = {}
        for name, member in pending:
            with suppress(wb.PolicyError):
                if name not in chosen and dataclasses.replace(base, **chosen, **{name: member}):
                    chosen[name] = member
        if not chosen:
            return
        pending = [each for each in pending if each not in chosen.items()]
        yield dataclasses.replace(base, **chosen)


def _choices(policy):
    return [value for value in vars(policy).values() if isinstance(value, Choice)]


def _name(*parts, policy):
    return " ".join(map(str, [*parts, *_choices(policy)])).lower()


def _tile_primitives(backend):
    keys = np.random.default_rng(0).integers(0, 2**32, 3 * 96 * 4, dtype=np.uint32)
    workload = Workload.of_keys(keys)

    def run(primitive, policy):
        with backend.queue() as queue:
            primitive.trial(queue, policy, Input(queue, workload)).verify()

    for name, primitive in PRIMITIVES.items():
        if not isinstance(primitive, OperationSubject):
            small = primitive.policy(block_threads=96, items_per_thread=4)
            for policy in list(covering(small)) or [small]:
                program = primitive.build(policy, workload, gpu_model("h100")).program
                yield Exercise(_name(name, policy=policy), program, partial(run, primitive, policy))


def _family(backend):
    """What is built on the sort and the scan, by a sweep's own check."""
    tile = wb.SortPolicy(strategy="AUTO", block_threads=96, items_per_thread=3)
    passes = dataclasses.replace(tile, strategy="ONESWEEP")
    scan = wb.ScanPolicy(block_threads=96, items_per_thread=5)
    ragged = [{"segments": each} for each in ("0_to_9", "1_to_400", "one_huge")]

    def run(primitive, policy, workloads):
        for workload in workloads:
            with backend.queue() as queue:
                primitive.trial(queue, policy, Input(queue, workload)).verify()

    for name, policy, dtype, options in [
        ("sort_pairs", tile, "i4", ragged),
        ("sort_with_indices", tile, "f8", ragged),
        ("topk", tile, "f4", [{"k": 70}, {"k": 280}, {"k": 9, "row_length": 2250}]),
        ("topk", tile, "f8", [{"k": 70, "row_length": 1500}, {"k": 144, "row_length": 900}]),
        ("lexsort", passes, "i4", [{"columns": 3}]),
        ("unique", passes, "i4", [{"extras": "index+inverse+counts"}]),
        ("exclusive_scan", scan, "i8", [*ragged, {"row_length": 700}]),
    ]:
        keys = Workload.of_keys(_bunched(np.random.default_rng(0), 4501).astype(dtype))
        workloads = [dataclasses.replace(keys, options=tuple(each.items())) for each in options]
        primitive = PRIMITIVES[name]
        program = primitive.operation(workloads[0]).plan(backend.model, policy).programs[-1]
        yield Exercise(
            f"family {name} of {dtype}", program, partial(run, primitive, policy, workloads)
        )

    def with_dictionaries():
        """The first column's overflows, and the others' do not."""
        rng = np.random.default_rng(0)
        columns = [rng.choice(rng.normal(size=distinct), 2101) for distinct in (999, 50, 3)]
        workload = dataclasses.replace(Workload.of_keys(columns), options=(("columns", 3),))
        with mock.patch.object(packing, "_DICTIONARY_BITS", 7):
            run(PRIMITIVES["lexsort"], passes, [workload])

    lexsort = PRIMITIVES["lexsort"].operation(Workload(np.dtype("f8"), 6))
    program = lexsort.plan(backend.model, passes).programs[-1]
    yield Exercise("family lexsort by dictionaries", program, with_dictionaries)

    keys = Workload.of_keys(_bunched(np.random.default_rng(1), 4603).astype("i4"))
    huge = dataclasses.replace(keys, options=(("segments", "1_to_3000"),))
    as_if_huge = partial(mock.patch.object, defaults, "HUGE_SEGMENT", 2000)

    def with_huge_segments():
        with as_if_huge():
            run(PRIMITIVES["sort_pairs"], tile, [huge])

    with as_if_huge():
        program = PRIMITIVES["sort_pairs"].operation(huge).plan(backend.model, tile).program
    yield Exercise("family sort_pairs of huge segments", program, with_huge_segments)

    rows = dataclasses.replace(keys, options=(("k", 150), ("row_length", 900)))

    def with_unlucky_samples():
        """Each row is read several times before enough of it passes."""
        with mock.patch.object(topk_jobs, "plan_block_sampling", return_value=BlockSampling(2, 3)):
            run(PRIMITIVES["topk"], tile, [rows])

    program = PRIMITIVES["topk"].operation(rows).plan(backend.model, tile).program
    yield Exercise("family topk by unlucky samples", program, with_unlucky_samples)


def _transposition(backend):
    """Of more squares than there are blocks, each of them partial."""
    items = np.arange(200 * 9 * 10, dtype=np.uint32).reshape(200, 9, 10)
    turned = np.ascontiguousarray(items.swapaxes(1, 2))

    def run():
        with backend.queue() as queue:
            target = queue.allocate(items.nbytes)
            source = queue.to_device(items), items.swapaxes(1, 2).strides
            copy_strided(queue, turned.shape, 4, (target, turned.strides), source)
            assert_array_equal(queue.to_host(target, turned.shape, turned.dtype), turned)

    program = Program.from_header("device/rearrange.cuh", Word=items.dtype, Index=items.dtype)
    yield Exercise("family transposed copy", program, run)


def _scans(backend):
    policies = [None, *covering(wb.ScanPolicy(block_threads=96, items_per_thread=4))]
    for policy, dtype in zip(policies, itertools.cycle(map(np.dtype, ["i4", "i8", "u2"]))):
        count = 40_001 if policy is None else 5001
        yield _scan_exercise(backend, policy, dtype, count)
    for dtype in map(np.dtype, ["i4", "i8", "u2"]):  # C++ multiplies the last as an int.
        yield _scan_exercise(backend, policies[1], dtype, 5001, "product")


def _scan_exercise(backend, policy, dtype, count, op="sum"):
    scan = InclusiveScan(inputs=(Item(dtype),), length=count, result_dtype=dtype, op=op)
    job = scan.plan(backend.model, policy or scan.default_policy())

    def run():
        """The values overflow at once, and are odd, so that their product never becomes zero."""
        values = np.random.default_rng(0).integers(0, 2**63, count).astype(dtype) | 1
        with backend.queue() as queue:
            scratch, target = map(queue.allocate, (job.load(backend).scratch_bytes, values.nbytes))
            job.enqueue(queue, scratch, queue.to_device(values), target)
            result = queue.to_host(target, count, dtype)
        assert_array_equal(result, (np.cumsum if op == "sum" else np.cumprod)(values, dtype=dtype))

    return Exercise(_name("scan", op, dtype, policy=job.policy), job.program, run)


def _sort_exercise(backend, policy, dtype, kind, length, rows=1, *, inputs=None):
    problem = SortProblem(
        np.dtype(dtype), length, rows, 4 * (kind == "pairs"), 8 * (kind == "argsort")
    )
    job = plan_sort(backend.model, problem, policy or AUTO)
    family = "downsweep" if isinstance(policy, wb.DownsweepPolicy) else "sort"
    name = _name(family, kind, problem.dtype, f"{rows}x{length}", policy=job.policy)
    return Exercise(name, job.program, partial(_sort, backend, job, inputs or _INPUTS))


def _large_tiles(backend):
    """The very programs that sort 2^28 keys, on few enough for the emulator."""
    for dtype, kind in ("u4", "keys"), ("u4", "pairs"), ("i8", "argsort"):
        problem = SortProblem(
            np.dtype(dtype), 2**28, 1, 4 * (kind == "pairs"), 8 * (kind == "argsort")
        )
        large = plan_sort(backend.model, problem, AUTO)
        shape = large.shape._replace(levels=_SOME_BINS, blocks=2)
        histogram = defaults.histogram(backend.model, problem)
        with (
            mock.patch.object(hybrid, "hybrid_shape", return_value=shape),
            mock.patch.object(defaults, "histogram", return_value=histogram),
        ):
            policies = large.policy, defaults.fallback(backend.model, problem, AUTO)
            job = HybridJob(backend.model, problem._replace(length=50_001), *policies, forced=False)
        assert job.program == large.program
        inputs = [_even, _clustered, _bunched, _falling]
        yield Exercise(
            f"sort {kind} large hybrid", job.program, partial(_sort, backend, job, inputs)
        )


def _large_sorts(backend):
    """The default's tiles, and two levels. The emulator would take minutes."""
    if backend.name == "cuda":
        for dtype, kind, power in ("u4", "pairs", 23), ("u8", "keys", 21):
            yield _sort_exercise(backend, None, dtype, kind, 2**power + 1001, inputs=[_bunched])


def _uneven_hybrid(backend, policy, dtype, value_bytes):
    """Free to choose, as the default is. Its two levels have so few bins that skewed keys fill
    buckets for the large finish, and for the onesweep."""
    problem = SortProblem(np.dtype(dtype), 60_001, value_bytes=value_bytes)
    with mock.patch.object(hybrid_shape, "_levels", return_value=_FEW_BINS):
        job = HybridJob(backend.model, problem, policy, policy, forced=False)
    inputs = [_even, _skewed, _falling, _mostly_one_key]
    name = f"sort {'pairs' if value_bytes else 'keys'} uneven hybrid"
    return Exercise(name, job.program, partial(_sort, backend, job, inputs))


def _sorts(backend):
    exercise = partial(_sort_exercise, backend)
    small = wb.SortPolicy(block_threads=96, items_per_thread=7)
    for strategy in (each for each in wb.SortStrategy if each is not AUTO.strategy):
        tile = {"block_threads": 64, "items_per_thread": 4} if strategy.name == "RANGES" else {}
        policy = dataclasses.replace(small, strategy=strategy, **tile)
        shapes = {"HYBRID": (24_001, 1), "ONESWEEP": (3001, 2), "RANGES": (1100, 2)}
        shapes["TWOSWEEP"] = shapes["ONESWEEP"]
        length, rows = shapes.get(strategy.name, (301, 3))
        for dtype, kind in ("u4", "keys"), ("f8", "argsort"), ("i4", "pairs"):
            yield exercise(policy, dtype, kind, length, rows)
    for dtype, value_bytes in ("u4", 0), ("i4", 4):
        yield _uneven_hybrid(
            backend, dataclasses.replace(small, strategy="hybrid"), dtype, value_bytes
        )
    for policy in covering(small):
        if policy.strategy not in (wb.SortStrategy.ONESWEEP, wb.SortStrategy.HYBRID):
            policy = dataclasses.replace(policy, strategy="onesweep")
        yield exercise(policy, "i2", "pairs", 3001)
    for length in 1000, 20_001:
        yield exercise(None, "f4", "keys", length)
    any_load = wb.DownsweepPolicy(block_threads=96, items_per_thread=4, rank_algorithm="match")
    for policy in covering(any_load):
        yield exercise(policy, "i2", "pairs", 2001, inputs=[_even, _bunched])


def _even(rng, shape):
    return rng.integers(-(2**30), 2**30, shape)


def _bunched(rng, shape, share=0.4):
    """Two common keys: a hot digit, and buckets of equal keys."""
    return np.where(rng.random(shape) < share, rng.integers(0, 2, shape), _even(rng, shape))


def _mostly_one_key(rng, shape):
    return np.where(rng.random(shape) < 0.7, 7, _even(rng, shape))


def _skewed(rng, shape):
    return rng.exponential(1e7, shape).astype(np.int64)


def _clustered(rng, shape):
    """Too close together for the bins of a bucket, so that its merge sort runs."""
    return rng.integers(0, 40, shape) * 2**24 + rng.integers(0, 999, shape)


def _falling(rng, shape):
    return np.broadcast_to(np.arange(shape[1], 0, -1), shape)


_INPUTS = [_even, _bunched, _skewed, _clustered, _falling, partial(_bunched, share=0.8)]


def _sort(backend, job, inputs):
    """Every array is an allocation of its own, so that a sanitizer knows where each one ends."""
    problem, rng = job.load(backend).problem, np.random.default_rng(0)
    shape = problem.rows, problem.length
    places = np.broadcast_to(np.arange(problem.length, dtype=np.int32), shape)
    for draw, in_place in zip(inputs, itertools.cycle([False, all(job.in_place)])):
        keys = draw(rng, shape).astype(problem.dtype)
        with backend.queue() as queue:
            keys_in, keys_out, values_in, values_out = queue.to_device(keys), 0, 0, 0
            if problem.index_bytes:
                values_out = queue.allocate(keys.size * problem.index_bytes)
            else:
                keys_out = keys_in if in_place else queue.allocate(keys.nbytes)
            if problem.value_bytes:
                values_in = queue.to_device(places)
                values_out = values_in if in_place else queue.allocate(places.nbytes)
            arrays = filter(None, (keys_in, values_in, keys_out, values_out))
            job.enqueue(queue, queue.allocate(job.scratch_bytes), *arrays)
            if keys_out:
                assert_array_equal(queue.to_host(keys_out, shape, keys.dtype), np.sort(keys))
            if values_out:
                order = queue.to_host(values_out, shape, f"i{problem.index_bytes or 4}")
                assert_array_equal(order, keys.argsort(kind="stable"))
