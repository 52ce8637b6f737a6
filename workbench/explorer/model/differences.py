"""How entries differ, and which of them are the fastest."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from workbench.explorer.model.results import Entry
from workbench.measure.sweeps.sizes import count_text
from workbench.tables.columns import OPERATION_AXES

Standing = Literal["best", "tied"]


class Speed(NamedTuple):
    column: str
    scale: float
    unit: str

    def of(self, entry: Entry) -> float:
        return float(entry[self.column] or math.nan) * self.scale


# Rows compete only where they do the same work.
_WORKLOAD = ("primitive", *OPERATION_AXES, "dtype", "size", "distribution", "gpu")


def varied(entries: Sequence[Entry]) -> list[str]:
    """The cells in which entries differ. For a single entry, its strategy or algorithms."""
    names = dict.fromkeys(name for entry in entries for name in entry.cells)
    differing = [name for name in names if len({entry.cells.get(name) for entry in entries}) > 1]
    strategy = ["strategy"] if "strategy" in names else []
    algorithms = [name for name in names if name.endswith("_algorithm")][-2:]
    others = [name for name in names if name.endswith(("_modifier", "threads"))]
    return differing or strategy or algorithms or others or list(names)[:2][-1:]


def speed_of(entries: Sequence[Entry]) -> Speed:
    """The first measure that all their primitives have."""
    primitives = {entry.configuration.primitive for entry in entries}
    if all(each.counts_flops for each in primitives):
        return Speed("gflop_per_s", 1, "GFLOP/s")
    if all(each.has_size for each in primitives):
        return Speed("items_per_s", 1e-9, "billions of items a second")
    return Speed("gb_per_s", 1, "GB/s")


def cell_text(name: str, value: Any) -> str:
    if name == "size" and value and value >= 4096:
        return count_text(value)
    return "" if value is None else str(value)


def label(entry: Entry, axes: Sequence[str]) -> str:
    """Such as "DIRECT, block_threads 128": a number needs its name."""
    cells = ((name, entry.cells[name]) for name in axes if name in entry.cells)
    return ", ".join(
        value if isinstance(value, str) else f"{name} {cell_text(name, value)}"
        for name, value in cells
    )


def standings(entries: Sequence[Entry]) -> dict[Entry, Standing]:
    """The fastest on each workload, and those whose time ± noise overlaps its own."""
    workloads = defaultdict(list)
    for entry in entries:
        if entry.is_ok and entry["time_ms"]:
            names = (*_WORKLOAD, *entry.configuration.primitive.problem)
            workloads[tuple(entry.cells.get(name) for name in names)].append(entry)
    found: dict[Entry, Standing] = {}
    for group in (group for group in workloads.values() if len(group) > 1):
        best = min(group, key=lambda entry: entry["time_ms"])
        limit = best["time_ms"] * (1 + best["noise"])
        for entry in group:
            if entry["time_ms"] * (1 - entry["noise"]) <= limit:
                found[entry] = "best" if entry is best else "tied"
    return found


def contrast(entry: Entry, entries: Sequence[Entry]) -> Entry | None:
    """The one to show beside `entry`: the fastest, or else the slowest."""
    working = [each for each in entries if each.is_ok]
    timed = [each for each in working if each["time_ms"]]
    timed.sort(key=speed_of(timed).of, reverse=True)
    candidates = [*timed[:1], *timed[-1:], *reversed(working)]
    return next((each for each in candidates if each is not entry), None)
