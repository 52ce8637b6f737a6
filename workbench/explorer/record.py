"""Measures the rows that the explorer and the lessons show where there is no GPU.

python -m workbench.explorer.record [PRIMITIVE ...] [--counters] [--to FOLDER]
"""

import argparse
from collections import Counter
from itertools import chain, islice
from pathlib import Path
from typing import Any

from workbench.algorithms import (
    CarryAlgorithm,
    LoadAlgorithm,
    LoadModifier,
    RankAlgorithm,
    ScanAlgorithm,
    StoreAlgorithm,
)
from workbench.explorer.model.bundled_rows import lesson_kernels, recording_path
from workbench.explorer.model.request import SUGGESTED, default_axes
from workbench.measure import Configuration, Options, Runner, configurations
from workbench.paths import DATA
from workbench.runtime import BackendUnavailableError
from workbench.subjects import PRIMITIVES, Primitive
from workbench.tables import Status, to_csv, to_table

# The lessons' runs. Each primitive's first view is recorded as well.
_LESSONS: dict[str, list[dict[str, Any]]] = {
    "block_load": [
        {"load_algorithm": ["DIRECT", "VECTORIZE", "STRIPED"], "load_modifier": LoadModifier}
    ],
    "block_store": [
        {"store_algorithm": StoreAlgorithm, "items_per_thread": SUGGESTED["items_per_thread"]},
        {"store_algorithm": StoreAlgorithm, "dtype": "uint64"},
    ],
    "block_scan": [{"scan_algorithm": ScanAlgorithm, "items_per_thread": [1, 2, 4, 16]}],
    "block_rank": [
        {"rank_algorithm": RankAlgorithm, "radix_bits": SUGGESTED["radix_bits"]},
        {"rank_algorithm": RankAlgorithm, "distribution": "equal"},
    ],
    "ring_partition": [
        {"by_splitters": bool, "stable_ranks": bool, "distribution": ["uniform", "normal"]}
    ],
    "downsweep": [
        {"rank_algorithm": ["MEMOIZE", "MATCH"], "radix_bits": range(4, 9), "size": 2**26},
        {"block_threads": [128, 256], "items_per_thread": [4, 8, 16]},
        {"load_algorithm": LoadAlgorithm},
        {"scan_algorithm": ScanAlgorithm},
        {"load_modifier": ["DEFAULT", "CG", "LDG"]},
    ],
    "sort": [
        {"dtype": ["uint32", "float32"], "distribution": ["uniform", "flights", "sorted"]},
        {"dtype": ["uint32", "uint64"], "strategy": ["ONESWEEP", "HYBRID"]},
    ],
    "scan": [{"carry_algorithm": CarryAlgorithm, "size": [2**24, 2**26]}],
    "matmul_naive": [{"BLOCK_X": [1, 4, 16, 32]}],
    "matmul_tiled": [{"TILE": [8, 16, 32]}],
    "matmul_blocked": [
        {"TM": [2, 4, 8], "TN": [2, 4, 8]},
        {"BM": [64, 128], "BN": [64, 128], "BK": [16, 32], "TM": 8, "TN": [4, 8]},
    ],
    "transpose": [{"padding": [0, 1], "items_per_thread": SUGGESTED["items_per_thread"]}],
}


def recordable() -> dict[str, Primitive[Any]]:
    return PRIMITIVES | lesson_kernels()


def planned(primitive: Primitive[Any]) -> list[Configuration]:
    """Its configurations to record, with those of one workload together."""
    runs = [default_axes(primitive), *_LESSONS.get(primitive.name, [])]
    grid = dict.fromkeys(each for axes in runs for each in configurations(primitive, **axes))
    workloads = list(dict.fromkeys(each.workload for each in grid))
    return sorted(grid, key=lambda each: workloads.index(each.workload))


def record(
    runner: Runner, primitives: list[Primitive[Any]], folder: Path, *, counters: bool = False
) -> bool:
    """Writes a file for each primitive whose rows all work or are invalid; True if all were."""
    folder.mkdir(parents=True, exist_ok=True)
    grids = {primitive: planned(primitive) for primitive in primitives}
    # One stream, so that later primitives compile while earlier ones are timed.
    rows = runner.rows(chain(*grids.values()), Options(counters=counters))
    all_written = True
    for primitive, grid in grids.items():
        table = to_table(islice(rows, len(grid)))
        path = recording_path(primitive, runner.target.model, folder)
        failed = table[~table["status"].isin([Status.OK, Status.INVALID])]
        if failed.empty:
            to_csv(table, path)
            counts = ", ".join(f"{n} {status}" for status, n in Counter(table["status"]).items())
            print(f"{path}: {counts}", flush=True)
        else:
            print(f"{path} is unchanged, since rows failed:\n{failed.T.to_string()}", flush=True)
        all_written &= failed.empty
    return all_written


def main() -> int:
    known = recordable()
    parser = argparse.ArgumentParser("python -m workbench.explorer.record", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="PRIMITIVE", help="by default, all of them")
    parser.add_argument("--counters", action="store_true", help="with Nsight Compute's columns")
    parser.add_argument("--to", type=Path, default=DATA, metavar="FOLDER", help="default: data/")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in known]:
        parser.error(f"{unknown[0]!r} is not a primitive: choose {', '.join(known)}")
    try:
        runner = Runner("cuda")
    except BackendUnavailableError as error:
        parser.error(f"recording needs a GPU: {error}")
    with runner:
        chosen = [known[name] for name in args.names or known]
        return 0 if record(runner, chosen, args.to, counters=args.counters) else 1


if __name__ == "__main__":
    raise SystemExit(main())
