"""Gives the speed-ups from one table to another, and marks those beyond the noise."""

import argparse
from pathlib import Path

from workbench.tables import read_csv
from workbench.tables.comparison import caveats, compare
from workbench.tables.printing import format_rows

_VERDICT = ["speedup", "verdict"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", type=Path)
    add("new", type=Path)
    add(
        "--threshold",
        type=float,
        default=1,
        metavar="PERCENT",
        help="the least difference that counts, however low the noise (default: 1)",
    )
    add(
        "--fail-on-regression",
        action="store_true",
        help="exit with 1 if a row is slower, or is no longer ok",
    )


def run(args: argparse.Namespace) -> int:
    if not args.threshold >= 0:
        raise ValueError(f"--threshold must be 0 or more, not {args.threshold}")
    old, new = read_csv(args.old), read_csv(args.new)
    table = compare(old, new, args.threshold / 100)
    results = [name for name in table.columns if name.startswith(("old_", "new_"))] + _VERDICT
    print(format_rows(table, [name for name in table.columns if name not in results], results))
    counts = table["verdict"].value_counts()
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    for caveat in caveats(old, new):
        print(f"Note: {caveat}.")
    if not args.fail_on_regression:
        return 0
    if "slower" in counts or "broken" in counts:
        return 1
    if table["speedup"].isna().all():
        raise ValueError("no configuration has a time in both tables, so none could be slower")
    return 0
