"""workbench sweep examples/compaction.py:compact --vary ITEMS=1,4,16 --vary kept=0.05,0.5"""

from pathlib import Path

import numpy as np

import workbench as wb


def arguments(c):
    items = np.random.default_rng(0).integers(0, 2**30, c.n, np.int32)
    threshold = int(2**30 * (1 - c.kept))
    return [wb.Out(c.n, np.int32), wb.InOut(np.zeros(1, np.int32)), items, c.n, threshold]


def reference(count, items, n, threshold):
    kept = np.sort(items[items > threshold])
    return kept, count + kept.size


def in_any_order(got, expected):
    (out, count), (kept, right_count) = got, expected
    return count == right_count and np.array_equal(np.sort(out[: kept.size]), kept)


compact = wb.Kernel(
    Path(__file__).with_suffix(".cu"),
    "filter::compact",
    reference,
    parameters={"ITEMS": 4, "threads": 256},
    problem={"n": 2**24, "kept": 0.5},
    small={"n": 10_000},
    arguments=arguments,
    grid=lambda c: -(-c.n // (c.ITEMS * c.threads)),
    block=lambda c: c.threads,
    where=lambda c: c.threads % 32 == 0,
    bytes=lambda c: 4 * c.n * (1 + c.kept),  # Only part of `out` is written.
    verify=in_any_order,
)
