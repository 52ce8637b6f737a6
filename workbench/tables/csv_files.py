"""Tables as CSV files, which still read after a spreadsheet has saved them again."""

import os
import re
import reprlib
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from workbench.paths import real_path
from workbench.tables import benchmark_files
from workbench.tables.cells import Cells, escape, parse_cells
from workbench.tables.columns import FORMAT_VERSION
from workbench.tables.csv_records import in_any_case, read_cells


def to_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Saves a table. The file is replaced whole or not at all, and only by one that `read_csv`
    can read."""
    target = writable_path(path)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        with (new := Path(folder, "new")).open("wb") as file:
            file.write(csv_text(table).encode())
            file.flush()
            os.fsync(file.fileno())
        try:
            _read(new)
        except ValueError as error:
            raise ValueError(f"cannot write {path}, as it would not read back: {error}") from None
        if target.exists():
            shutil.copymode(target, new)
        new.replace(target)


def writable_path(path: str | os.PathLike[str]) -> Path:
    """The file that `to_csv` would replace. Raises OSError if it could not."""
    target = real_path(path)
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: the folder {target.parent} is read-only")
    return target


def csv_text(table: pd.DataFrame) -> str:
    """What `to_csv` writes."""
    if levels := [name for name in table.index.names if name is not None and name not in table]:
        table = table.reset_index(levels)
    escaped = table.astype(object)
    for index, (name, cells) in enumerate(table.items()):
        if name == "format_version":  # Rows that the user added have none.
            escaped.iloc[:, index] = np.where(cells.isna(), FORMAT_VERSION, cells.astype(object))
        elif not pd.api.types.is_numeric_dtype(cells):
            texts = [escape(cell, name) for cell in escaped.iloc[:, index].to_numpy()]
            escaped.iloc[:, index] = np.fromiter(texts, object)
    if "format_version" not in table:
        escaped = escaped.assign(format_version=FORMAT_VERSION)
    return escaped.rename(columns=escape).to_csv(index=False, lineterminator="\r\n")


def read_csv(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Reads a table that `to_csv`, `table.to_csv` or a spreadsheet saved."""
    try:
        return _read(Path(os.path.expanduser(path)))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _read(path: Path) -> pd.DataFrame:
    """All that knows of a file's version."""
    cells = read_cells(path)
    if "format_version" in cells.columns:
        _check_versions(cells)
        return parse_cells(cells)
    old = cells.renamed(lambda name: in_any_case(name, benchmark_files.COLUMNS))
    if old.columns.keys() >= benchmark_files.REQUIRED:
        return benchmark_files.migrate(old)
    raise ValueError("this is not a workbench table: it has no format_version column")


def _check_versions(cells: Cells) -> None:
    for version in cells.texts("format_version").distinct:
        if re.fullmatch(rf"{FORMAT_VERSION}([.,]0*)?", version.strip()):
            continue
        line = cells.first_line("format_version", version)
        if not version.strip():
            raise ValueError(
                f"line {line} has no format_version: it lacks cells, or is a note to delete"
            )
        raise ValueError(
            f"line {line} has format_version {reprlib.repr(version)}, not {FORMAT_VERSION}"
        )
