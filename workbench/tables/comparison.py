"""The speed-ups from one table to another."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from workbench.tables.columns import Status, axes_of, own_axes, spelled_as

NOISE_WIDTHS = 2  # A difference is real if it passes this many standard deviations.


def compare(old: pd.DataFrame, new: pd.DataFrame, threshold: float = 0.0) -> pd.DataFrame:
    """A row for each configuration in either table, with its `speedup` and a `verdict`.

    The verdict is "faster" or "slower" where the times differ by more than the noise and more than
    the fraction `threshold`, and otherwise "same". It is "broken" or "mended" where only one row
    is ok, "untimed" where there are not two times, and "removed" or "added" for a lone row.
    """
    new = spelled_as(new, own_axes(old))
    old, new = _with_optional_axes(old, new), _with_optional_axes(new, old)
    axes = list(dict.fromkeys(axes_of(old) + axes_of(new)))
    if odd := {axis for axis in axes if axis not in old or axis not in new}:
        raise ValueError(f"the tables have different axes: only one has {', '.join(sorted(odd))}")
    axes += ["warm"] * ("warm" in old and "warm" in new)
    shown = ["time_ms", *["gflop_per_s"] * ("gflop_per_s" in old and "gflop_per_s" in new)]
    sides = []
    for name, table in (("old", old), ("new", new)):
        if missing := {"status", "time_ms", "noise"} - set(table.columns):
            raise ValueError(f"the {name} table has no {min(missing)} column")
        if (again := table.duplicated(axes)).any():
            raise ValueError(
                f"row {again.argmax() + 1} of the {name} table repeats a configuration"
            )
        results = {each: f"{name}_{each}" for each in ("status", *shown, "noise")}
        sides.append(table[[*axes, *results]].rename(columns=results))
    in_order = pd.concat([side[axes] for side in sides]).drop_duplicates()
    both = in_order.merge(sides[0], how="left", on=axes).merge(sides[1], how="left", on=axes)
    if not (both["old_status"].notna() & both["new_status"].notna()).any():
        raise ValueError("the tables have no configuration in common")

    speedup = real_times(both["old_time_ms"]) / real_times(both["new_time_ms"])
    noise = NOISE_WIDTHS * np.hypot(both["old_noise"], both["new_noise"])
    differ = np.maximum(speedup, 1 / speedup) - 1 > np.fmax(noise, threshold)
    was_ok, is_ok = both["old_status"] == Status.OK, both["new_status"] == Status.OK
    verdicts = {
        "removed": both["new_status"].isna(),
        "added": both["old_status"].isna(),
        "broken": was_ok & ~is_ok,
        "mended": is_ok & ~was_ok,
        "untimed": speedup.isna(),
        "faster": differ & (speedup > 1),
        "slower": differ,
    }
    verdict = np.select(list(verdicts.values()), list(verdicts), "same")
    figures = (f"{side}_{name}" for name in shown for side in ("old", "new"))
    return both[[*axes, *figures]].assign(speedup=speedup, verdict=verdict)


def _with_optional_axes(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    """A table of several primitives, such as the benchmark's, has axes that some rows lack."""
    lacking = other[[name for name in axes_of(other) if name not in table]]
    empty = {name: cells[cells.isna() | (cells == "")] for name, cells in lacking.items()}
    first = [0] * len(table)  # Repeating a cell of the column keeps its type.
    return table.assign(
        **{str(name): cells.array.take(first) for name, cells in empty.items() if len(cells)}
    )


def real_times(times: "pd.Series[float]") -> "pd.Series[float]":
    """A time of 0 or less, as an edited table may have, is no measurement, and becomes missing."""
    return times.where(times.between(0, np.inf, inclusive="neither"))


def caveats(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[str]:
    """What, besides the code, may account for a difference."""
    for name in ("gpu", "driver", "compiler"):
        if name in old and name in new and set(old[name]) != set(new[name]):
            before, after = (", ".join(table[name].unique()) for table in (old, new))
            yield f"{name} was {before!r}, and is {after!r}"
    for side, table in (("old", old), ("new", new)):
        if "throttled" in table and (count := table["throttled"].sum()):
            yield f"{count:,} of the {side} table's rows were throttled"
