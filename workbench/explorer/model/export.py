"""A table to export, and where it goes."""

import itertools
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import pandas as pd

from workbench.explorer.model.results import Entry
from workbench.tables import Status, to_csv, to_table
from workbench.tables.columns import FORMAT_VERSION, failure

_MISSING = failure(Status.UNVERIFIED, "missing: it had not run when the table was exported")


def whole_table(entries: Sequence[Entry]) -> pd.DataFrame:
    """With a row for each entry, so that nobody takes part of a run for all of it."""
    stand_in = _MISSING | {"format_version": FORMAT_VERSION}
    return to_table(entry.row or entry.cells | stand_in for entry in entries)


def file_stem(primitive: str) -> str:
    return f"{primitive}_{datetime.now():%Y-%m-%d_%H%M%S}"


def save_under_data(table: pd.DataFrame, primitive: str) -> Path:
    """A new file in data/ beside the notebook, where JupyterLab's file browser shows it."""
    folder = Path("data")
    folder.mkdir(exist_ok=True)
    stem = file_stem(primitive)
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    path = next(path for name in names if not (path := folder / f"{name}.csv").exists())
    to_csv(table, path)
    return path
