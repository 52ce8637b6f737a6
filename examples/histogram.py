"""workbench sweep examples/histogram.py:histogram --vary COPIES=0,1,8 --vary values=2,256"""

from pathlib import Path

import numpy as np

import workbench as wb


def arguments(c):
    data = np.random.default_rng(0).integers(0, c.values, c.n, np.uint8)
    return [wb.InOut(np.zeros(256, np.uint32)), data, c.n]


histogram = wb.Kernel(
    Path(__file__).with_suffix(".cu"),
    "histogram",
    reference=lambda bins, data, n: bins + np.bincount(data, minlength=256),
    parameters={"COPIES": 1, "threads": 256},
    problem={"n": 2**26, "values": 256},
    small={"n": 20_000},
    arguments=arguments,
    grid=lambda c: -(-c.n // (256 * c.threads)),
    block=lambda c: c.threads,
    where=lambda c: c.n % 4 == 0,
)
