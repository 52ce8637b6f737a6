"""Tables as CSV files, which still read after a spreadsheet has saved them again.

pandas writes them, but the `csv` module reads them: `pd.read_csv` cannot name a bad cell's line,
and with `thousands=","` it takes 1,25 for 125.
"""

import csv
import io
import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd

from workbench.paths import real_path
from workbench.tables import benchmark_files
from workbench.tables.cells import escape, parse_cells, unescape
from workbench.tables.columns import FORMAT_VERSION, POLICY_FIELDS, TYPES, own_axes

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_OUR_COLUMNS = {*TYPES, *POLICY_FIELDS}


def to_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Saves a table. The file is replaced whole or not at all."""
    target = writable_path(path)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as folder:
        with (new := Path(folder, "new")).open("wb") as file:
            file.write(csv_text(table).encode())
            file.flush()
            os.fsync(file.fileno())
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
    for index, (name, cells) in enumerate(escaped.items()):
        escaped.iloc[:, index] = np.array([escape(cell, name) for cell in cells], object)
    return escaped.rename(columns=escape).to_csv(index=False, lineterminator="\r\n")


def read_csv(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Reads a table that `to_csv`, `table.to_csv` or a spreadsheet saved."""
    try:
        cells, separator = _split(Path(os.path.expanduser(path)).read_bytes().decode("utf-8-sig"))
        old = cells.rename(columns=lambda name: _in_any_case(name, benchmark_files.COLUMNS))
        if "status" not in cells and set(old.columns) >= benchmark_files.REQUIRED:
            return benchmark_files.migrate(old, separator)
        return parse_cells(_in_current_format(cells), separator)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _in_current_format(cells: pd.DataFrame) -> pd.DataFrame:
    """All that knows of a file's version. The cells are still text, indexed by their line."""
    if missing := [name for name in ("status", "primitive", "format_version") if name not in cells]:
        raise ValueError(f"this is not a workbench table: it has no {missing[0]} column")
    for line, version in cells["format_version"].items():
        if not version.strip():
            raise ValueError(
                f"line {line} has no format_version: it lacks cells, or is a note to delete"
            )
        if not re.fullmatch(rf"{FORMAT_VERSION}([.,]0*)?", version.strip()):
            raise ValueError(f"line {line} has format_version {version!r}, not {FORMAT_VERSION}")
    return cells


def _split(text: str) -> tuple[pd.DataFrame, str]:
    """The cells below the header, which is the line that names most of our columns."""
    lines = io.StringIO(text, newline="").readlines()
    matches = Counter(
        (start, separator)
        for start, line in enumerate(lines[:_MAX_TITLE_LINES])
        for separator in _SEPARATORS
        for _ in _OUR_COLUMNS.intersection(_names(next(csv.reader([line], delimiter=separator))))
    )
    if not matches:
        raise ValueError("this is not a workbench table: no line names its columns")
    (start, separator), _ = matches.most_common(1)[0]
    reader = csv.reader(lines[start:], delimiter=separator)
    header = _names(titles := next(reader))
    width = max(index for index, name in enumerate(header) if name) + 1
    records = {}
    for record in (record for record in reader if "".join(record).strip()):
        line = start + reader.line_num
        if "".join(record[width:]).strip():
            raise ValueError(f"line {line} has {len(record)} cells, but the header has {width}")
        if _names(record[:1]) != header[:1] or _names(record) != header:  # Joined files repeat it.
            records[line] = (record + [""] * width)[:width]
    cells = pd.DataFrame(records.values(), list(records), header[:width], object)
    header = _with_own_axes(header[:width], titles, own_axes(cells))
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"there are two columns named {twice[0]}")
    # The index that a plain `table.to_csv` writes has no name, nor has a spreadsheet's padding.
    return cells.set_axis(header, axis=1).filter(regex="(?i)^(?!unnamed:|$)"), separator


def _with_own_axes(names: list[str], titles: list[str], axes: set[str]) -> list[str]:
    """A kernel's axes are spelled as its rows list them: its SIZE is not our `size`."""
    written = [title.strip() for title in titles]
    lost = {axis.lower(): axis for axis in axes if axis not in written}
    return [
        title if title in axes else lost.get(_in_any_case(name, set(lost)), name)
        for name, title in zip(names, written, strict=False)
    ]


def _names(record: list[str]) -> list[str]:
    return [_in_any_case(unescape(cell).strip(), _OUR_COLUMNS) for cell in record]


def _in_any_case(name: str, known: set[str]) -> str:
    """A known column may be written as "Time MS". The user's own keep their spelling."""
    plain = re.sub(r"[ -]", "_", name.lower())
    return plain if plain in known else name
