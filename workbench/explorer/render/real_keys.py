"""The pictures of the lesson on real keys: what their digits hold, and the recorded benchmark."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from workbench.bench.summary import speedups
from workbench.explorer.model.differences import cell_text
from workbench.explorer.render import charts
from workbench.explorer.render.markup import Page, note
from workbench.paths import DATA
from workbench.tables import read_csv


def flights() -> dict[str, NDArray[Any]]:
    """Five columns of the 336,776 flights that left New York in 2013."""
    with np.load(DATA / "flights.npz") as columns:
        return dict(columns)


def digit_entropy(keys: NDArray[Any]) -> list[float]:
    """The bits of information in each byte of the keys, from the least significant."""
    little = np.ascontiguousarray(keys, keys.dtype.newbyteorder("<"))
    entropies = []
    for digits in little.view(np.uint8).reshape(-1, keys.itemsize).T:
        shares = np.unique(digits, return_counts=True)[1] / len(digits)
        entropies.append(float(np.sum(shares * np.log2(1 / shares))))
    return entropies


def digits(columns: Mapping[str, ArrayLike] | pd.DataFrame | ArrayLike) -> Page:
    """A heat map of `digit_entropy` for each column: named ones, a list of them, or one alone."""
    rows = {}
    for name, column in _named(columns):
        keys = np.asarray(column)
        if keys.dtype.kind not in "biufmM" or not keys.size:
            raise ValueError(f"{name} must have numbers, not {keys.size:,} of {keys.dtype}")
        rows[f"{name} ({keys.dtype})"] = digit_entropy(keys)
    if not rows:
        raise ValueError("there are no columns")
    table = pd.DataFrame({name: pd.Series(row) for name, row in rows.items()}).T
    table = table.rename_axis(columns="byte of the key, from the least significant")
    return Page(charts.heat_map(table, "bits of information", "{:.2f}".format))


def _named(columns: Any) -> list[tuple[Any, Any]]:
    if isinstance(columns, Mapping | pd.DataFrame):
        return list(columns.items())
    if isinstance(columns, list | tuple) and all(map(np.ndim, columns)):
        return [(f"column {number}", each) for number, each in enumerate(columns)]
    return [(getattr(columns, "name", None) or "keys", columns)]


def benchmark_rows(inputs: Sequence[str]) -> pd.DataFrame:
    """The sorts of these inputs that `workbench bench` recorded in data/, at the largest
    size that has them all."""
    rows = speedups(read_csv(DATA / "bench.csv")).query("suite == 'sort'")
    if missing := set(inputs) - set(rows["input"]):
        raise ValueError(f"{missing.pop()!r} is not among {', '.join(rows['input'].unique())}")
    rows = rows[rows["input"].isin(inputs)]
    return rows[rows["size"].eq(rows["size"].mode().max())]


def benchmark(*inputs: str) -> Page:
    """A heat map of CUB's time over ours, for each operation and each of these inputs."""
    rows = benchmark_rows(inputs)
    table = rows.pivot_table("speedup", "operation", "input", sort=False)[list(inputs)]
    first = rows.iloc[0]
    caption = (
        f"Recorded on an {first['gpu']}, {first['date'][:10]}: "
        f"{cell_text('size', int(first['size']))} keys, beside {first['peer']} in one run."
    )
    return Page(
        charts.heat_map(table, "CUB's time / ours", "{:.2f}".format, are_ratios=True), note(caption)
    )
