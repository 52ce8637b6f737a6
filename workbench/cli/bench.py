"""Times the operations beside CUB, and beside CuPy and PyTorch where they are installed.

Every output is checked before it is timed. The first run compiles for a few minutes.
"""

import argparse
import os
from pathlib import Path

from workbench.bench.costs import costs
from workbench.bench.suites import OPERATIONS, SUITES, Selection, measure
from workbench.bench.summary import summary
from workbench.cub.device import cub_include_dir
from workbench.measure.sweeps.sizes import parse_counts
from workbench.subjects import DISTRIBUTIONS
from workbench.tables import Status, to_csv
from workbench.tables.csv_files import writable_path
from workbench.tables.printing import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    all_of = Selection()
    add = parser.add_argument
    add("--suite", nargs="+", type=str.lower, choices=SUITES, default=all_of.suites)
    add("--operation", nargs="+", type=str.lower, choices=OPERATIONS, default=OPERATIONS)
    add("--input", nargs="+", type=str.lower, choices=DISTRIBUTIONS, default=all_of.inputs)
    add("--size", nargs="+", help="such as 1000000 or 2^24")
    add("--cub", type=Path, metavar="DIR", help="a folder with the CUB headers to use, not nvcc's")
    tries = "how many of CUB's policies the tuned suite tries for each row (default: %(default)s)"
    add("--cub-tries", type=int, default=all_of.cub_tries, metavar="N", help=tries)
    add("--csv", type=Path, metavar="FILE", help="save the table, with a row for each cell")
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
    if args.cub_tries < 1:
        raise ValueError(f"--cub-tries must be at least 1, not {args.cub_tries}")
    if args.cub:
        os.environ["WORKBENCH_CUB"] = str(args.cub)  # for the workers too
    cub_include_dir()

    table = measure(Selection(args.suite, args.operation, sizes, args.input, args.cub_tries))
    if csv and len(table):
        to_csv(table, csv)
    failed = ~table.filter(["status", "cub_status"]).isin([Status.OK, ""]).all(axis=1)
    if (~failed).any():
        print(summary(table[~failed]))
    if failed.any():
        print(f"These cells failed:\n{format_table(table[failed])}")
    elif chart:
        from workbench.bench.chart import draw

        draw(table).savefig(chart)
    for line in costs() if "costs" in args.suite else ():
        print(line)
    return int(failed.any())
