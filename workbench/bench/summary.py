"""A benchmark's table as speed-ups, by operation, input and size."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from workbench.bench.suites import SUBJECTS
from workbench.measure.sweeps.sizes import count_text

_KINDS = {subject: kind for kind, subject in SUBJECTS.items()} | {"inclusive_scan": "sum"}
_ORDERED = ("sorted", "reversed", "equal")
_LARGEST_SMALL = 2**20
_FAMILY_COLUMNS = (
    *("primitive", "dtype", "distribution", "size", "row_length", "axis", "k", "segments"),
    *("caller", "time_ms", "speedup_over_peer"),
)


def speedups(table: pd.DataFrame) -> pd.DataFrame:
    """The cells' `suite`, `operation`, `input`, `size`, `peer` and `speedup`. In rows of keys the
    size is a row's."""
    cells = table.reindex(columns=["speedup_over_cub", "speedup_over_peer", "row_length"]).astype(
        float
    )
    names = table.reindex(columns=["cub_version", "caller"], fill_value="").fillna("")
    return table[["suite", "gpu", "date"]].assign(
        operation=table["dtype"] + "_" + table["primitive"].map(_KINDS),
        input=table["distribution"],
        size=cells["row_length"].fillna(table["size"]).astype(int),
        peer=names["cub_version"] + names["caller"].replace("numpy", "cupy"),
        speedup=cells["speedup_over_cub"].fillna(cells["speedup_over_peer"]),
    )


def geometric_mean(values: "pd.Series[float]") -> float:
    return float(np.exp(np.log(values).mean()))


def _means_by_size(cells: pd.DataFrame) -> Iterator[str]:
    """Without the inputs that are in order already, which flatter us."""
    cells = cells[~cells["input"].isin(_ORDERED)]
    large = cells[cells["size"] > _LARGEST_SMALL]
    groups = {
        f"up to {count_text(_LARGEST_SMALL)}": cells.drop(large.index),
        "larger": large,
        "larger pairs": large[large["operation"].str.endswith("_pairs")],
    }
    for name, group in groups.items():
        if len(group):
            yield f"  {name}, without {', '.join(_ORDERED)}: {geometric_mean(group['speedup']):.2f}"


def summary(table: pd.DataFrame) -> str:
    """A table of speed-ups for each suite and peer."""
    parts, is_family = [], table["suite"] == "family"
    for (suite, peer), rows in speedups(table[~is_family]).groupby(["suite", "peer"], sort=False):
        wide = rows.pivot_table("speedup", ["operation", "input"], "size", sort=False)
        mean, worst = geometric_mean(rows["speedup"]), rows["speedup"].min()
        parts += [
            f"{suite}: {peer}'s time / ours",
            wide.rename(columns=count_text).to_string(float_format="{:.2f}".format, na_rep=""),
            f"geometric mean {mean:.2f}, worst {worst:.2f}",
            *(_means_by_size(rows) if suite == "sort" else ()),
            "",
        ]
    if is_family.any():
        cases = table[is_family].filter(_FAMILY_COLUMNS).round(3).astype("string").fillna("")
        parts += ["family: the caller's time / ours", cases.to_string(index=False), ""]
    return "\n".join(parts)
