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

import numpy as np
from numpy.testing import assert_array_equal

import workbench as wb
from workbench.algorithms import Choice
from workbench.bench.hostile import HostileKeys
from workbench.hardware import gpu_model
from workbench.runtime import Program
from workbench.scan.job import ScanProblem, plan_scan
from workbench.sort import tuning
from workbench.sort.hybrid import HybridJob
from workbench.sort.job import SortArrays, SortProblem
from workbench.sort.plan import plan_sort
from workbench.subjects import PRIMITIVES, Input, Workload

WHOLE_JOBS = ("sort", "scan", "downsweep")


class Exercise(NamedTuple):
    name: str
    program: Program
    run: Callable[[], None]


def add_selection(parser: argparse.ArgumentParser):
    parser.add_argument("--only", default="*", metavar="PATTERN", help='such as "sort*hybrid*"')


def exercises(backend, pattern="*"):
    found = [*_sorts(backend), *_scans(backend), *_tile_primitives(backend), *_large_sorts(backend)]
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
        if name not in WHOLE_JOBS:
            for policy in covering(primitive.policy(block_threads=96, items_per_thread=4)):
                program = primitive.build(policy, workload, gpu_model("h100")).program
                yield Exercise(_name(name, policy=policy), program, partial(run, primitive, policy))


def _scans(backend):
    policies = [None, *covering(wb.ScanPolicy(block_threads=96, items_per_thread=4))]
    for policy, dtype in zip(policies, itertools.cycle(map(np.dtype, ["i4", "i8", "u2"]))):
        count = 40_001 if policy is None else 5001
        job = plan_scan(backend, ScanProblem(dtype, dtype, count), policy)
        yield Exercise(_name("scan", dtype, policy=job.policy), job.program, partial(_scan, job))
    for dtype in map(np.dtype, ["i4", "i8", "u2"]):  # C++ multiplies the last as an int.
        job = plan_scan(backend, ScanProblem(dtype, dtype, 5001, op="product"), policies[1])
        yield Exercise(f"scan product {dtype}", job.program, partial(_scan, job, np.cumprod))


def _scan(job, reference=np.cumsum):
    """The values overflow at once, and are odd, so that their product never becomes zero."""
    problem = job.problem
    values = np.random.default_rng(0).integers(0, 2**63, problem.count).astype(problem.dtype) | 1
    with job.backend.queue() as queue:
        target = queue.allocate(values.nbytes)
        job.enqueue(queue, queue.to_device(values), target, queue.allocate(job.scratch_bytes))
        result = queue.to_host(target, values.shape, values.dtype)
    assert_array_equal(result, reference(values, dtype=values.dtype))


def _sort_exercise(backend, policy, dtype, kind, length, rows=1, *, inputs=None):
    problem = SortProblem(
        np.dtype(dtype), length, rows, 4 * (kind == "pairs"), 8 * (kind == "argsort")
    )
    job = plan_sort(backend, problem, policy)
    family = "downsweep" if isinstance(policy, wb.DownsweepPolicy) else "sort"
    name = _name(family, kind, problem.dtype, f"{rows}x{length}", policy=job.policy)
    return Exercise(name, job.program, partial(_sort, job, inputs or _INPUTS))


def _large_sorts(backend):
    """The default's widest tiles, and two passes into buckets. The emulator would take minutes."""
    if backend.name == "cuda":
        for dtype, kind in ("u4", "pairs"), ("u8", "keys"):
            yield _sort_exercise(backend, None, dtype, kind, 2**21 + 1001, inputs=[_even])


def _misled_hybrid(backend, policy):
    """Free to choose, as the default is, so that its census turns it back."""
    problem = SortProblem(np.dtype("u4"), 24_001, value_bytes=4)
    job = HybridJob(backend, problem, policy, policy, forced=False)
    hostile = HostileKeys(problem.dtype, problem.length, tuning.buckets(backend, problem))
    make = hostile.makers()["hidden_giant_bucket"]
    inputs = [lambda rng, shape: make().reshape(shape)] * 2
    return Exercise("sort pairs misled hybrid", job.program, partial(_sort, job, inputs))


def _sorts(backend):
    exercise = partial(_sort_exercise, backend)
    small = wb.SortPolicy(block_threads=96, items_per_thread=7)
    for strategy in wb.SortStrategy:
        policy = dataclasses.replace(small, strategy=strategy)
        length, rows = {"HYBRID": (24_001, 1), "ONESWEEP": (3001, 2)}.get(strategy.name, (301, 3))
        for dtype, kind in ("u4", "keys"), ("f8", "argsort"), ("i4", "pairs"):
            yield exercise(policy, dtype, kind, length, rows)
    yield _misled_hybrid(backend, dataclasses.replace(small, strategy="hybrid"))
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
    """Two common keys: a hot digit, and a bucket for the large finish or, if more, too large."""
    return np.where(rng.random(shape) < share, rng.integers(0, 2, shape), _even(rng, shape))


def _skewed(rng, shape):
    return rng.exponential(1e7, shape).astype(np.int64)


def _clustered(rng, shape):
    """Too close together for the bins of a bucket, so that its merge sort runs."""
    return rng.integers(0, 40, shape) * 2**24 + rng.integers(0, 999, shape)


def _falling(rng, shape):
    return np.broadcast_to(np.arange(shape[1], 0, -1), shape)


_INPUTS = [_even, _bunched, _skewed, _clustered, _falling, partial(_bunched, share=0.8)]


def _sort(job, inputs):
    """Every array is an allocation of its own, so that a sanitizer knows where each one ends."""
    problem, rng = job.problem, np.random.default_rng(0)
    shape = problem.rows, problem.length
    places = np.broadcast_to(np.arange(problem.length, dtype=np.int32), shape)
    for draw, in_place in zip(inputs, itertools.cycle([False, True])):
        keys = draw(rng, shape).astype(problem.dtype)
        with job.backend.queue() as queue:
            keys_in, keys_out, values_in, values_out = queue.to_device(keys), 0, 0, 0
            if problem.index_bytes:
                values_out = queue.allocate(keys.size * problem.index_bytes)
            else:
                keys_out = keys_in if in_place else queue.allocate(keys.nbytes)
            if problem.value_bytes:
                values_in = queue.to_device(places)
                values_out = values_in if in_place else queue.allocate(places.nbytes)
            arrays = SortArrays(keys_in, keys_out, values_in, values_out)
            job.enqueue(queue, arrays, queue.allocate(job.scratch_bytes))
            if keys_out:
                assert_array_equal(queue.to_host(keys_out, shape, keys.dtype), np.sort(keys))
            if values_out:
                order = queue.to_host(values_out, shape, f"i{problem.index_bytes or 4}")
                assert_array_equal(order, keys.argsort(kind="stable"))
