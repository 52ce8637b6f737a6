"""Verifies and times a primitive over a range of policies, and prints a row for each.

For example: workbench sweep block_store --vary store_algorithm --vary block_threads=128,256
An interrupted sweep resumes when the same command is given again.
"""

import argparse
import sys
from pathlib import Path

from workbench.cli.axes import WORKLOAD_AXES, find_subject, parse_axes
from workbench.measure import sweep
from workbench.subjects import DISTRIBUTIONS, PRIMITIVES
from workbench.subjects.key_files import load_keys
from workbench.tables import to_csv
from workbench.tables.csv_files import writable_path
from workbench.tables.printing import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("primitive", help=f"{', '.join(PRIMITIVES)}, or your own wb.Kernel as FILE.py:NAME")
    add(
        "--vary",
        "--set",
        action="append",
        default=[],
        metavar="AXIS[=VALUES]",
        help="an axis and its values, as 128,256 or 8..24; an enum with none takes all its members",
    )
    add("--dtype", metavar="NAMES", help="by default uint32")
    add("--size", metavar="COUNTS", help="items, as 1000000 or 2^24 (the default)")
    add("--distribution", metavar="NAMES", help=", ".join(DISTRIBUTIONS))
    add("--keys", type=Path, metavar="FILE", help="your own input, as .npy or .npz")
    add("--column", metavar="NAME", help="the array to take from a .npz")
    add("--csv", type=Path, metavar="FILE", help="save the table, with all its columns")
    add("--cub", action="store_true", help="measure CUB's counterpart of each row too")
    add("--counters", action="store_true", help="add measured columns from Nsight Compute")
    add("--warm", action="store_true", help="do not flush L2 between samples")
    add("--no-model", action="store_true", help="leave out the modelled memory columns")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for one row (default: 60)")
    add("--journal", type=Path, metavar="FILE", help="keep the finished rows here, and reuse them")
    add("--backend", help="cuda or emulator")
    add("--device", type=int, default=0, help="the GPU's number")
    add("--gpu", metavar="MODEL", help="the model to compile for with no GPU (default: h100)")
    add("--executor", metavar="ADDRESS", help="that of a Dask scheduler")


def run(args: argparse.Namespace) -> int:
    primitive = find_subject(args.primitive)
    given = [
        f"{name}={text}" for name in WORKLOAD_AXES if (text := getattr(args, name)) is not None
    ]
    axes = parse_axes(primitive, [*args.vary, *given])
    if args.column and not args.keys:
        raise ValueError("--column needs --keys")
    if args.csv:
        writable_path(args.csv)  # Better refused now than after the sweep.
    try:
        table = sweep(
            primitive,
            keys=load_keys(args.keys, args.column) if args.keys else None,
            backend=args.backend,
            device=args.device,
            gpu=args.gpu,
            cub=args.cub,
            counters=args.counters,
            warm=args.warm,
            model=not args.no_model,
            timeout=args.timeout,
            journal=args.journal or True,
            executor=args.executor,
            **axes,
        )
    except KeyboardInterrupt:
        print("Interrupted. The same command resumes from the finished rows.", file=sys.stderr)
        raise
    try:
        if args.csv:
            to_csv(table, args.csv)
    finally:
        print(format_table(table))
    return 0
