"""Where an exported table goes."""

import itertools
from datetime import datetime
from pathlib import Path

import pandas as pd

from workbench.paths import DATA
from workbench.tables import to_csv


def file_stem(primitive: str) -> str:
    return f"{primitive}_{datetime.now():%Y-%m-%d_%H%M%S}"


def save_under_data(table: pd.DataFrame, primitive: str) -> Path:
    """A new file in the checkout's data/, or outside a checkout in data/ beside the notebook."""
    here = Path.cwd()
    folder = DATA if here.is_relative_to(DATA.parent) else here / "data"
    folder.mkdir(exist_ok=True)
    stem = file_stem(primitive)
    names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
    path = next(path for name in names if not (path := folder / f"{name}.csv").exists())
    to_csv(table, path)
    return path
