"""Compiles the kernels that calls will need, so that none has to wait. It needs no GPU.

For example: workbench precompile --gpu h100 --dtype float32 int64 --operation argsort topk
"""

import argparse
from typing import Any

from workbench.measure.sweeps.sizes import count_text, parse_counts
from workbench.operations import OPERATIONS
from workbench.precompiling import DTYPES, MAX_SIZE, precompile
from workbench.runtime.cache import cache_dir


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, names = parser.add_argument, ", ".join(kind.name for kind in OPERATIONS)
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    add("--dtype", **several, help=f"by default {', '.join(DTYPES)}")
    add("--operation", **several, help=f"by default {names}")
    add("--gpu", metavar="MODEL", help="such as a100 or sm_80; by default this machine's")
    add("--sm-count", type=int, metavar="N", help="the named GPU's multiprocessors (default: 132)")
    most = "the most items in a call (default: %(default)s)"
    add("--max-size", default=count_text(MAX_SIZE), metavar="COUNT", help=most)
    axis = "an operation's axis and its values, as index_dtype=int32,int64"
    add("--vary", "--set", action="append", default=[], metavar="AXIS=VALUES", help=axis)


def run(args: argparse.Namespace) -> int:
    axes: dict[str, list[str]] = {}
    for text in args.vary:
        name, _, values = text.partition("=")
        if not values:
            raise ValueError(f"--vary {text} needs its values, as in index_dtype=int32,int64")
        axes.setdefault(name.strip().replace("-", "_"), []).extend(_words([values]))
    count = precompile(
        args.dtype and _words(args.dtype),
        args.operation and _words(args.operation),
        gpu=args.gpu,
        sm_count=args.sm_count,
        max_size=max(parse_counts("size", args.max_size)),
        progress=True,  # A container's build log is no terminal.
        **axes,
    )
    print(f"{count} programs are in {cache_dir()}")
    return 0


def _words(texts: list[str]) -> list[str]:
    return [word.strip() for text in texts for word in text.split(",")]
