"""workbench sweep examples/matmul.py:tiled --vary TILE=8,16,32"""

from pathlib import Path

import numpy as np

import workbench as wb

SOURCE = Path(__file__).with_suffix(".cu")


def arguments(c):
    a, b = np.random.default_rng(0).random((2, c.n, c.n), np.float32)
    return [a, b, wb.Out((c.n, c.n), np.float32), c.n]


COMMON = {
    "arguments": arguments,
    "reference": lambda a, b, n: a @ b,
    "problem": {"n": 2048},
    "small": {"n": 128},
    "flops": lambda c: 2 * c.n**3,
    "rtol": 1e-4,
}

naive = wb.Kernel(
    SOURCE,
    "matmul_naive",
    parameters={"BLOCK_X": 32},
    grid=lambda c: (-(-c.n // c.BLOCK_X), -(-c.n // (256 // c.BLOCK_X))),
    block=lambda c: (c.BLOCK_X, 256 // c.BLOCK_X),
    **COMMON,
)
tiled = wb.Kernel(
    SOURCE,
    "matmul_tiled",
    parameters={"TILE": 16},
    grid=lambda c: (c.n // c.TILE, c.n // c.TILE),
    block=lambda c: (c.TILE, c.TILE),
    where=lambda c: c.n % c.TILE == 0,
    **COMMON,
)
blocked = wb.Kernel(
    SOURCE,
    "matmul_blocked<{BM}, {BN}, {BK}, {TM}, {TN}>",
    parameters={"BM": 64, "BN": 64, "BK": 16, "TM": 4, "TN": 4},
    grid=lambda c: (c.n // c.BN, c.n // c.BM),
    block=lambda c: c.BM // c.TM * c.BN // c.TN,
    where=lambda c: c.n % c.BM == c.n % c.BN == c.n % c.BK == c.BK % 4 == 0,
    **COMMON,
)
