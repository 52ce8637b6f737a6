"""Searches for the fastest policy for your keys on this GPU, and manages those saved."""

import argparse
from pathlib import Path

import pandas as pd

from workbench.algorithms import Choice
from workbench.operations import OPERATIONS, saved
from workbench.policies import Policy
from workbench.subjects.key_files import load_keys
from workbench.tables.printing import format_rows
from workbench.tuning.search import baseline, search


def add_arguments(parser: argparse.ArgumentParser) -> None:
    task = parser.add_mutually_exclusive_group(required=True).add_argument
    task("--keys", type=Path, metavar="FILE", help="the keys to tune for, as .npy or .npz")
    task("--list", action="store_true", help="list the saved policies")
    task("--clear", action="store_true", help="forget all the saved policies")
    add = parser.add_argument
    add("--column", metavar="NAME", help="the array to take from a .npz")
    names = [kind.name for kind in OPERATIONS]
    add("--operation", type=str.lower, choices=names, default="sort", help="by default sort")
    add("--set", action="append", default=[], metavar="AXIS=VALUE", help="such as op=max")
    add("--seconds", type=float, default=60, help="the time to search for (default: 60)")
    add("--save", action="store_true", help="make calls use the winner for such keys")
    add("--device", type=int, default=0, help="the GPU's number")


def run(args: argparse.Namespace) -> int:
    if args.list:
        print(_listing())
    elif args.clear:
        print(f"Saved policies cleared: {saved.clear()}.")
    else:
        _tune(args)
    return 0


def _tune(args: argparse.Namespace) -> None:
    if args.save:
        saved.require_writable()  # Better refused now than after the search.
    axes = {name.strip(): value for name, _, value in (each.partition("=") for each in args.set)}
    default = baseline(args.operation, load_keys(args.keys, args.column), **axes)
    outcome = search(default, args.seconds, device=args.device)
    print(f"Measured {outcome.measured} policies on {outcome.key.gpu}; pruned {outcome.pruned}.")
    if outcome.beats_default:
        speedup = outcome.default_time_ms / outcome.time_ms
        print(f"The winner takes {outcome.time_ms:.4g} ms: {speedup:.2f}x the default's speed.")
    else:
        print(f"None clearly beats the default, which takes {outcome.default_time_ms:.4g} ms.")
    print(_as_python(outcome.policy))
    if args.save:
        outcome.save()
        used = "it" if outcome.beats_default else "the default"
        sizes, key = _sizes(outcome.key.size_class), outcome.key
        print(f"From now on {key.operation} uses {used} for {sizes} keys of {key.dtype}.")


def _listing() -> str:
    table = pd.DataFrame(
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
    )
    return "No policy is saved." if table.empty else format_rows(table, [], list(table.columns))


def _sizes(size_class: int) -> str:
    return f"{2**size_class // 2 + 1:,} to {2**size_class:,}"


def _as_python(policy: Policy) -> str:
    fields = (
        f'{name}="{value}"' if isinstance(value, Choice) else f"{name}={value}"
        for name, value in vars(policy).items()
    )
    return f"wb.{type(policy).__name__}({', '.join(fields)})"
