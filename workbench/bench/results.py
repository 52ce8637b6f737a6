"""A benchmark's rows, and the summaries that are printed from them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Result:
    """One comparison. `peer_ms / ms` is above 1 where we are faster."""

    suite: str
    operation: str
    input: str
    size: int
    ms: float
    peer: str
    peer_ms: float
    memory_share: float = float("nan")  # time to read and write the items once at copy speed / ms


def to_table(results: list[Result]) -> pd.DataFrame:
    table = pd.DataFrame(map(vars, results))
    table.insert(table.columns.size - 1, "speedup", table["peer_ms"] / table["ms"])
    return table


def geometric_mean(values: "pd.Series[float]") -> float:
    return float(np.exp(np.log(values).mean()))


def size_label(size: int) -> str:
    return f"2^{size.bit_length() - 1}" if size.bit_count() == 1 else f"{size:,}"


def summary(table: pd.DataFrame) -> str:
    """A table of speed-ups for each suite and peer."""
    parts = []
    for (suite, peer), rows in table.groupby(["suite", "peer"], sort=False):
        columns = ["speedup", "memory_share"] if rows["memory_share"].notna().any() else ["speedup"]
        wide = rows.pivot_table(columns, ["operation", "input"], "size", sort=False)
        wide = wide.rename(columns=size_label, level="size")
        speedups = rows["speedup"]
        parts += [
            f"{suite}: {peer}'s time / ours",
            wide.to_string(float_format="{:.2f}".format, na_rep=""),
            f"geometric mean {geometric_mean(speedups):.2f}, worst {speedups.min():.2f}\n",
        ]
    return "\n".join(parts)
