"""Searches for what is fastest on this GPU, and manages the winners that are saved.

For example: workbench tune --keys keys.npy --save
or: workbench tune matmul.py:matmul --vary TILE=8,16,32 --set n=4096 --save
"""

import argparse
from pathlib import Path
from typing import Any

import pandas as pd

from workbench.algorithms import Choice
from workbench.cli.axes import find_subject, parse_axes
from workbench.measure import Options
from workbench.operations import OPERATIONS, saved
from workbench.policies import Policy
from workbench.subjects import Kernel
from workbench.subjects.key_files import load_keys
from workbench.subjects.user_kernel.tuned import as_text, saved_kernels
from workbench.tables import to_csv, to_table
from workbench.tables.csv_files import writable_path
from workbench.tables.printing import format_rows
from workbench.tuning.search import Outcome, search
from workbench.tuning.tuner import key_of, request_of, save_winner


def add_arguments(parser: argparse.ArgumentParser) -> None:
    task = parser.add_mutually_exclusive_group().add_argument
    task("subject", nargs="?", help="a primitive, an operation, or your wb.Kernel as FILE.py:NAME")
    names = [kind.name for kind in OPERATIONS]
    task("--operation", type=str.lower, choices=names, help="the same; by default sort")
    task("--list", action="store_true", help="list the saved winners")
    task("--clear", action="store_true", help="forget all the saved winners")
    add = parser.add_argument
    add("--keys", type=Path, metavar="FILE", help="the keys to tune for, as .npy or .npz")
    add("--column", metavar="NAME", help="the array to take from a .npz")
    add(
        "--vary",
        "--set",
        action="append",
        default=[],
        metavar="AXIS[=VALUES]",
        help="as in sweep: values to choose from, or one to hold, such as op=max or size=2^24",
    )
    add("--cub", action="store_true", help="tune CUB's counterpart, in place of ours")
    add("--seconds", type=float, default=60, help="the time to search for (default: 60)")
    add("--tries", type=int, help="the most configurations to measure")
    add("--warm", action="store_true", help="do not flush L2 between samples")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="for one row (default: 60)")
    add("--save", action="store_true", help="keep the winner, for calls or for Kernel.tuned")
    add("--csv", type=Path, metavar="FILE", help="save a table of all that was tried")
    add("--device", type=int, default=0, help="the GPU's number")


def run(args: argparse.Namespace) -> int:
    if args.keys and (args.list or args.clear):
        raise ValueError("--keys is not allowed with --list or --clear")
    if args.list:
        print(_listing())
    elif args.clear:
        print(f"Saved policies cleared: {saved.clear()}.")
    elif args.subject or args.operation or args.keys:
        _tune(args)
    else:
        raise ValueError("name what to tune, or give --keys, --list or --clear")
    return 0


def _tune(args: argparse.Namespace) -> None:
    subject = find_subject(args.subject or args.operation or "sort")
    if args.column and not args.keys:
        raise ValueError("--column needs --keys")
    keys = load_keys(args.keys, args.column) if args.keys else None
    axes = parse_axes(subject, args.vary)
    request = request_of(subject, keys, cub=args.cub, save=args.save, axes=axes)
    csv = args.csv and writable_path(args.csv)  # Better refused now than after the search.
    options = Options(warm=args.warm, model=False, timeout=args.timeout)
    outcome = search(request, args.seconds, tries=args.tries, options=options, device=args.device)
    print(f"Tried {len(outcome.rows)} on {outcome.row['gpu']}; pruned {outcome.pruned}.")
    print(_verdict(outcome))
    if args.cub:
        print(outcome.policy.to_cpp(cub=True))
    elif isinstance(subject, Kernel):
        print(as_text(vars(outcome.policy)))
    else:
        print(_as_python(outcome.policy))
    if args.save:
        save_winner(outcome)
        print(_what_is_saved(outcome))
    if csv:
        to_csv(to_table(outcome.rows), csv)


def _verdict(outcome: Outcome) -> str:
    takes = f"takes {outcome.row['time_ms']:.4g} ms"
    if not outcome.baseline_row:
        return f"The winner {takes}."
    other = "CUB as shipped" if outcome.request.is_cubs else "the default"
    if outcome.beats_baseline:
        return f"The winner {takes}: {outcome.speedup:.2f}x the speed of {other}."
    verdict = f"None clearly beats {other}, which takes {outcome.baseline_row['time_ms']:.4g} ms."
    return verdict if outcome.keeps_default else f"{verdict} The fastest {takes}."


def _what_is_saved(outcome: Outcome) -> str:
    if isinstance(outcome.request.ours, Kernel):
        return "It is saved: Kernel.tuned finds it."
    if not (outcome.beats_baseline or outcome.keeps_default):
        return "Nothing is saved."
    key, used = key_of(outcome), "it" if outcome.beats_baseline else "the default"
    return (
        f"From now on {key.operation} uses {used} for {_sizes(key.size_class)} keys of {key.dtype}."
    )


def _listing() -> str:
    policies: list[dict[str, Any]] = [
        {
            "gpu": each.gpu,
            "operation": each.operation,
            "dtype": each.dtype,
            "keys": _sizes(each.size_class),
            "speedup": each.speedup,
            "date": each.date,
            "state": "in use" if each.is_current else "stale",
            "policy": _as_python(each.policy),
        }
        for each in saved.saved()
    ]
    kernels = [
        {
            "gpu": each.gpu,
            "kernel": each.kernel,
            "source": each.source_hash[:8],
            "problem": as_text(each.problem),
            "time_ms": each.row["time_ms"],
            "date": each.row["date"],
            "parameters": as_text(each.parameters),
        }
        for each in saved_kernels()
    ]
    tables = [pd.DataFrame(rows) for rows in (policies, kernels) if rows]
    listed = (format_rows(table, [], list(table.columns)) for table in tables)
    return "\n\n".join(listed) or "No policy is saved."


def _sizes(size_class: int) -> str:
    return f"{2**size_class // 2 + 1:,} to {2**size_class:,}"


def _as_python(policy: Policy) -> str:
    fields = (
        f'{name}="{value}"' if isinstance(value, Choice) else f"{name}={value}"
        for name, value in vars(policy).items()
    )
    return f"wb.{type(policy).__name__}({', '.join(fields)})"
