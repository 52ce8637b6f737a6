"""Times whole calls of top-k and of the descending sort, in turns, on keys in many orders.

It needs a GPU and PyTorch, and prints a table. Only a wrong result makes it fail.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
import torch

import workbench as wb
from workbench.bench import hostile

SHAPES = (
    *((1, length) for length in (152_064, 2**20, 2**22, 2**24, 2**26)),
    *((64, 128_256), (2048, 32_768)),
)
KS = 50, 256, 2048, 4096, 6144, 16_384
SAMPLES = 15


def rising(even):
    return np.arange(even.size, dtype=even.dtype)


def valley(even):
    return np.maximum(rising(even), rising(even)[::-1])


def saw(tooth, even):
    return rising(even) % tooth


# Each makes a row from one of uniform keys.
MAKERS = {
    "uniform": lambda even: even,
    "rising": rising,
    "falling": lambda even: rising(even)[::-1],
    "equal": np.zeros_like,
    "peak": lambda even: even.size - valley(even),
    "valley": valley,
    "plateau": lambda even: np.minimum(even.size - valley(even), even.size // 4),
    **{f"saw of {tooth}": partial(saw, tooth) for tooth in (256, 3840, 10_007)},
    "runs": lambda even: rising(even) // 1000,
    "two values": lambda even: even % 2,
    "sparse": lambda even: even * (even % 1000 == 0),
    "nearly rising": lambda even: rising(even) + even % 100,
    **hostile.MAKERS,
}


def as_signed(even, make):
    """PyTorch sorts no uint32. Flipping the top bit keeps the order."""
    return (np.stack([make(row) for row in even]) ^ 2**31).view(np.int32)


def microseconds(call):
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return 1e6 * (time.perf_counter() - start)


def measure(name, keys):
    expected = torch.sort(keys, descending=True, stable=True)
    calls = {keys.shape[1]: partial(wb.sort, keys, descending=True, return_indices=True)}
    calls |= {k: partial(wb.topk, keys, k) for k in KS}
    for k, call in calls.items():
        if not all(map(torch.equal, call(), (each[:, :k] for each in expected))):
            sys.exit(f"the first {k:,} of {tuple(keys.shape)} keys, {name}, are wrong")
    turns = [[microseconds(call) for call in calls.values()] for _ in range(SAMPLES)]
    sort, *topks = np.median(turns, axis=0)
    shape = "{:,} x {:,}".format(*keys.shape)
    for k, topk in zip(KS, topks, strict=True):
        yield {"shape": shape, "keys": name, "k": k, "topk_us": topk, "sort_us": sort}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv", metavar="FILE", help="for every time")
    args, rows = parser.parse_args(), []
    for shape in SHAPES:
        even = np.random.default_rng(0).integers(0, 2**32, shape, np.uint32)
        with ThreadPoolExecutor() as threads:
            made = list(threads.map(partial(as_signed, even), MAKERS.values()))
        for name, keys in zip(MAKERS, made, strict=True):
            rows += measure(name, torch.from_numpy(keys).cuda())
    table = pd.DataFrame(rows)
    if args.csv:
        table.to_csv(args.csv, index=False)
    table["behind_us"] = table["topk_us"] - table["sort_us"]
    cases = table.drop(columns="keys").groupby(["shape", "k"], sort=False)
    print(cases.agg(["min", "max"]).round().astype(int).to_string())


if __name__ == "__main__":
    main()
