"""workbench sweep examples/softmax.py:softmax --vary THREADS=128,256,512 --vary cols=1024,4096"""

from pathlib import Path

import numpy as np

import workbench as wb


def arguments(c):
    x = np.random.default_rng(0).standard_normal((c.rows, c.cols), np.float32).astype(np.float16)
    return [wb.Out(x.shape, np.float16), x, c.cols, 0.5]


def reference(x, cols, scale):
    x = scale * x.astype(np.float32)
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


softmax = wb.Kernel(
    Path(__file__).with_suffix(".cu"),
    "softmax",
    reference,
    parameters={"THREADS": 256},
    problem={"rows": 4096, "cols": 2048},
    small={"rows": 4},
    arguments=arguments,
    grid=lambda c: c.rows,
    block=lambda c: c.THREADS,
    shared_bytes=lambda c: 4 * c.cols,
    where=lambda c: c.cols % 2 == 0 and c.THREADS % 32 == 0,
    rtol=2e-3,
    atol=1e-7,
    options=["--use_fast_math"],
)
