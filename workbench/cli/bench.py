"""Times the sort and the scan beside CUB, and beside CuPy and PyTorch where they are installed.

Every output is checked before it is timed. The first run compiles for a few minutes.
"""

import argparse
from pathlib import Path

from tqdm import tqdm

from workbench import provenance
from workbench.bench.operations import OPERATIONS
from workbench.bench.results import summary, to_table
from workbench.bench.suites import SUITES, Selection, run_suites
from workbench.cub.device import cub_include_dir
from workbench.measure.sweeps.sizes import parse_counts
from workbench.runtime import open_cuda
from workbench.subjects.inputs import DISTRIBUTIONS
from workbench.tables import to_csv
from workbench.tables.csv_files import writable_path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    all_of = Selection()
    add = parser.add_argument
    add("--suite", nargs="+", type=str.lower, choices=SUITES, default=all_of.suites)
    add("--operation", nargs="+", type=str.lower, choices=OPERATIONS, default=list(OPERATIONS))
    add("--input", nargs="+", type=str.lower, choices=DISTRIBUTIONS, default=all_of.inputs)
    add("--size", nargs="+", help="such as 1000000 or 2^24")
    add("--cub", type=Path, metavar="DIR", help="a folder with the CUB headers to use, not nvcc's")
    add("--csv", type=Path, metavar="FILE", help="save every comparison")
    add("--chart", type=Path, metavar="FILE", help="draw the sort suite, as .svg or .png")


def _sizes(words: list[str]) -> list[int]:
    sizes = parse_counts("size", " ".join(words))
    if outside := [size for size in sizes if not 0 < size < 2**32]:
        raise ValueError(f"size must be from 1 to 2^32 - 1, not {outside[0]:,}")
    return sizes


def run(args: argparse.Namespace) -> int:
    sizes = _sizes(args.size) if args.size else Selection().sizes
    csv, chart = (path and writable_path(path) for path in (args.csv, args.chart))
    if chart and "sort" not in args.suite:
        raise ValueError("--chart draws the sort suite, which --suite leaves out")
    cub = cub_include_dir(args.cub)
    gpu = open_cuda()
    operations = [OPERATIONS[name] for name in args.operation]
    chosen = Selection(args.suite, operations, sizes, args.input)

    results = []
    for outcome in tqdm(run_suites(gpu, chosen, cub), unit=" cells", disable=None, leave=False):
        if isinstance(outcome, str):
            tqdm.write(outcome)
        else:
            results.append(outcome)
    if not results:
        return 0

    table = to_table(results).assign(
        gpu=gpu.device.name(),
        compiler=provenance.compiler(),
        source_hash=provenance.library_hash(),
        date=provenance.now(),
    )
    print(f"\n{summary(table)}")
    if csv:
        to_csv(table.round({"ms": 5, "peer_ms": 5, "speedup": 3, "memory_share": 4}), csv)
    if chart:
        from workbench.bench.chart import draw

        draw(table).savefig(chart)
    return 0
