"""Replays searches on a space whose every configuration was measured.

python tests/tuning/replay.py            the search beside random search, and Optuna if installed
python tests/tuning/replay.py --record   measures the space again, on a GPU
"""

import math
import sys
import threading
from functools import cache, partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import workbench as wb
from workbench.hardware import gpu_model
from workbench.tuning.search import Search
from workbench.tuning.space import Request

RECORDED = Path(__file__).with_name("h100_matmul_space.csv")
AXES = {
    "BM": [16, 32, 64, 128],
    "BN": [16, 32, 64, 128],
    "BK": [8, 16, 32],
    "TM": [1, 2, 4, 8],
    "TN": [1, 2, 4, 8],
    "PAD": [0, 1],
}
SEEDS, SHARES, PROCESSORS = range(20), (0.02, 0.05, 0.15), 16


def small_integers(*shape):
    """Their sums are exact, in any order."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(np.float32)


def threads(c):
    return c.BM // c.TM * (c.BN // c.TN)


matmul = wb.Kernel(
    Path(__file__).with_name("matmul_space.cu"),
    "matmul",
    reference=lambda a, b, n, k: a @ b,
    parameters={"BM": 16, "BN": 16, "BK": 16, "TM": 1, "TN": 1, "PAD": 0},
    problem={"n": 512, "k": 2048},
    arguments=lambda c: [
        *(small_integers(c.n, c.k), small_integers(c.k, c.n)),
        *(wb.Out((c.n, c.n), np.float32), c.n, c.k),
    ],
    grid=lambda c: (c.n // c.BN, c.n // c.BM),
    block=threads,
    where=lambda c: 64 <= threads(c) <= 1024,
)


def record(journal=True):
    table = wb.sweep(matmul, **AXES, backend="cuda", model=False, journal=journal)
    kept = table[[*AXES, "status", "time_ms", "noise"]]
    kept.to_csv(RECORDED, index=False, float_format="%.5g")


@cache
def recorded():
    """The cells of each row, by the values of its axes."""
    return pd.read_csv(RECORDED).set_index(list(AXES)).to_dict("index")


def time_of(values):
    row = recorded().get(tuple(values))
    return row["time_ms"] if row and row["status"] == "ok" else math.inf


class Replay:
    """Stands in for a Runner."""

    target = SimpleNamespace(model=gpu_model("h100"))

    def rows(self, grid, options, stop=None):
        return (recorded()[tuple(value for _, value in each.settings)] for each in grid)


def ours(tries, seed, width=PROCESSORS):
    search = Search(Replay(), Request.of(matmul, **AXES), seed=seed)
    search.explore(threading.Event(), tries, width=width)
    return time_of(vars(search.final().policy).values())


def at_random(tries, seed):
    return min(np.random.default_rng(seed).permutation(list(map(time_of, recorded())))[:tries])


def optunas(tries, seed, width=PROCESSORS):
    """It pays nothing for a repeat, or for what `where` leaves out."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, constant_liar=True))
    tried, batch = set(), {}
    for _ in range(4 * tries):
        trial = study.ask()
        values = tuple(each[trial.suggest_int(n, 0, len(each) - 1)] for n, each in AXES.items())
        if values in recorded() and values not in tried:
            batch.setdefault(values, []).append(trial)
        else:
            study.tell(trial, time_of(values))
        if len(batch) == min(width, tries - len(tried)):
            for values, trials in batch.items():
                for each in trials:
                    study.tell(each, time_of(values))
            tried, batch = tried | batch.keys(), {}
        if len(tried) == tries:
            break
    return min(map(time_of, [*tried, *batch]))


def excess(search, share):
    """For each seed, how much slower than the best its result is, after trying that share."""
    best, tries = min(map(time_of, recorded())), int(share * len(recorded()))
    return np.array([search(tries, seed) / best - 1 for seed in SEEDS])


def main():
    searches = {"random": at_random}
    models = {"wb.tune": ours} | ({"Optuna's TPE": optunas} if find_spec("optuna") else {})
    for width, (name, search) in product((PROCESSORS, 4), models.items()):
        searches[f"{name}, {width} at a time"] = partial(search, width=width)
    print(f"Slower than the best of {len(recorded()):,}: the median, mean and worst of 20")
    for name, search in searches.items():
        found = (excess(search, share) for share in SHARES)
        cells = (f"{np.median(each):.1%}, {each.mean():.1%}, {each.max():.1%}" for each in found)
        print(name, *map("after {:.0%}: {}".format, SHARES, cells), sep=" | ", flush=True)


if __name__ == "__main__":
    record() if sys.argv[1:] == ["--record"] else main()
