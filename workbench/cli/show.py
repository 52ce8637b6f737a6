"""Prints a table that a sweep saved, or one row's policy as C++."""

import argparse
from pathlib import Path

from workbench.cli.axes import find_subject
from workbench.measure import policy_from_row
from workbench.tables import read_csv
from workbench.tables.comparison import real_times
from workbench.tables.printing import format_table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("csv", type=Path, metavar="FILE")
    add("--columns", metavar="NAMES", help="those to print after the axes, with commas")
    add("--best", type=int, metavar="N", help="only the N fastest rows, fastest first")
    code = parser.add_mutually_exclusive_group().add_argument
    code("--cpp", type=int, metavar="ROW", help="print this row's policy for our headers")
    code("--cub", type=int, metavar="ROW", help="print this row's policy for CUB's")
    add("--kernel", metavar="FILE.py:NAME", help="for --cpp, the wb.Kernel that the table is of")


def run(args: argparse.Namespace) -> int:
    table = read_csv(args.csv)
    if (number := args.cub if args.cpp is None else args.cpp) is not None:
        if number not in table.index:
            raise ValueError(f"there is no row {number}: the {len(table):,} rows count from 0")
        policy = policy_from_row(
            table.loc[number], find_subject(args.kernel) if args.kernel else None
        )
        print(policy.to_cpp(cub=args.cpp is None))
        return 0
    if args.best is not None:
        if args.best < 1:
            raise ValueError(f"--best must be at least 1, not {args.best}")
        if "time_ms" not in table or real_times(table["time_ms"]).isna().all():
            raise ValueError(f"no row of {args.csv} has a time, so none is best")
        table = table.loc[real_times(table["time_ms"]).dropna().nsmallest(args.best).index]
    columns = args.columns and [name.strip() for name in args.columns.split(",")]
    print(format_table(table, columns or None))
    return 0
