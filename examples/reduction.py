"""workbench sweep examples/reduction.py:reduce --vary T=int,float --vary blocks=132,1056"""

from pathlib import Path

import numpy as np

import workbench as wb


def arguments(c):
    # Their sums are small whole numbers, which a float adds exactly in any order.
    values = np.random.default_rng(0).integers(-8, 9, c.n, np.int8).astype(c.T.dtype)
    return [values, c.n, wb.InOut(np.zeros(1, c.T.dtype))]


reduce = wb.Kernel(
    Path(__file__).with_suffix(".cu"),
    "reduce<{T}, {BLOCK_SIZE}>",
    reference=lambda values, n, total: total + values.sum(),
    parameters={"T": "float", "BLOCK_SIZE": 256, "blocks": 1056},
    problem={"n": 2**25},
    small={"n": 10_000},
    arguments=arguments,
    grid=lambda c: min(c.blocks, -(-c.n // c.BLOCK_SIZE)),
    block=lambda c: c.BLOCK_SIZE,
    where=lambda c: c.BLOCK_SIZE % 32 == 0,
)
