"""Tables as CSV files, which still read after a spreadsheet has saved them again."""

import csv
import io
import itertools
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from workbench.algorithms import Choice
from workbench.paths import real_path
from workbench.tables.columns import FORMAT_VERSION, POLICY_FIELDS, TYPES, Status, column

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_REQUIRED = ("primitive", "status", "format_version")
# An apostrophe keeps a spreadsheet from running these. Text that already has one gets another.
_LIKE_A_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r\n])")
# In a column of the user's own, it also keeps these from being read as numbers or truths.
_NOT_LIKE_TEXT = re.compile(
    rf"{_LIKE_A_FORMULA.pattern}|'*+\s*+([\d.,][\d.,'\s]*+(e[+-]?\d+)?|inf|true|false)\s*+$",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?|inf)", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' \u00a0\u202f])\d{3}(\1\d{3})*")
_EMPTY = ("", "nan", "<na>", "na", "n/a", "#n/a")
# A spreadsheet saves these in its own language.
_TRUTHS = {
    **dict.fromkeys(["true", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], True),
    **dict.fromkeys(["false", "0", "falsch", "faux", "falso", "onwaar"], False),
}
_LOWER_CASE = (
    "primitive",
    "status",
    "cub_status",
    "origin",
    "limiter",
    "distribution",
    "kernel_parameters",
)
_NAMES = (
    *_LOWER_CASE,
    "dtype",
    "kernel",
    "gpu",
    "gpu_uuid",
    "driver",
    "compiler",
    "source_hash",
    "date",
)


def to_csv(table: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Saves a table. The file is replaced whole or not at all."""
    target = writable_path(path)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("x", encoding="utf-8", newline="") as file:
            file.write(csv_text(table))
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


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
    guarded = table.astype(object)
    for place, (name, cells) in enumerate(guarded.items()):
        guarded.iloc[:, place] = np.array([_guard(cell, name) for cell in cells], object)
    return guarded.rename(columns=_guard).to_csv(index=False, lineterminator="\r\n")


def read_csv(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Reads a table that `to_csv`, `table.to_csv` or a spreadsheet saved."""
    try:
        return _parse(Path(os.path.expanduser(path)).read_bytes().decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _is_misread(text: str, name: object) -> bool:
    """Whether the column `name`, or with None the header, needs an apostrophe before this."""
    return bool((_LIKE_A_FORMULA if name is None or name in TYPES else _NOT_LIKE_TEXT).match(text))


def _guard(cell: Any, name: object = None) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _is_misread(cell, name) else cell


def _unguard(cell: str, name: object = None) -> str:
    return cell[1:] if cell.startswith("'") and _is_misread(cell, name) else cell


def _parse(text: str) -> pd.DataFrame:
    header, records, separator = _split(text)
    lines = list(records)
    # The index that a plain `table.to_csv` writes has no name, nor has a spreadsheet's padding.
    cells = {
        name: [record[index] for record in records.values()]
        for index, name in enumerate(header)
        if name and not name.startswith("unnamed:")
    }
    own_axes = set(" ".join(cells.get("kernel_parameters", ())).lower().split())
    in_any_case = {name: _plain(name) if _plain(name) in own_axes else name for name in cells}
    if len(set(in_any_case.values())) == len(cells):
        cells = {in_any_case[name]: texts for name, texts in cells.items()}
    for line, version in zip(lines, cells["format_version"], strict=True):
        if not version.strip():
            raise ValueError(
                f"line {line} has no format_version: if it is a note or a total, delete it"
            )
        if not re.fullmatch(rf"{FORMAT_VERSION}([.,]0*)?", version.strip()):
            raise ValueError(
                f"line {line} has format_version {version!r}, "
                f"but this workbench reads {FORMAT_VERSION}"
            )
    decimal_mark = _decimal_mark(cells, separator)
    table = {}
    for name, texts in cells.items():
        kind = TYPES.get(name) or _kind_of(texts, decimal_mark)
        values = []
        for line, cell in zip(lines, texts, strict=True):
            try:
                values.append(_value(name, kind, cell, decimal_mark))
            except ValueError as error:
                raise ValueError(f"line {line}, column {name}: {error}") from None
        table[name] = column(values, kind)
    return pd.DataFrame(table)


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are not empty, each with the number of its last line."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
    return ((reader.line_num, record) for record in reader if "".join(record).strip())


def _plain(name: str) -> str:
    return re.sub(r"[ -]", "_", name.lower())


def _names(record: list[str]) -> list[str]:
    """Our own columns are known in any letter case; the user's keep theirs."""
    names = [_unguard(cell).strip() for cell in record]
    plain = map(_plain, names)
    known = TYPES.keys() | POLICY_FIELDS.keys()
    return [
        ours if ours in known or ours.startswith("unnamed:") else name
        for name, ours in zip(names, plain, strict=True)
    ]


def _split(text: str) -> tuple[list[str], dict[int, list[str]], str]:
    """The header, the records below it by line, and the separator."""
    for separator in _SEPARATORS:
        records = _records(text, separator)
        above = (_names(record) for _, record in itertools.islice(records, _MAX_TITLE_LINES))
        if header := next((names for names in above if "status" in names), None):
            break
    else:
        raise ValueError("this is not a workbench table: no header has a status column")
    if missing := [name for name in _REQUIRED if name not in header]:
        raise ValueError(f"this is not a whole workbench table: it has no {missing[0]} column")
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"there are two columns named {twice[0]}")
    width = max(index for index, name in enumerate(header) if name) + 1
    body = {}
    for line, record in records:
        if _names(record[:1]) == header[:1] and _names(record) == header:
            continue  # Tables that were joined end to end repeat the header.
        if len(record) <= header.index("format_version") or "".join(record[width:]).strip():
            raise ValueError(f"line {line} has {len(record)} cells, but the header has {width}")
        body[line] = record + [""] * (width - len(record))
    return header, body, separator


def _decimal_mark(cells: dict[str, list[str]], separator: str) -> str:
    """The one that the columns of fractions use. 1,234 alone does not tell."""
    fractions = [cell.strip() for name in cells if TYPES.get(name) is float for cell in cells[name]]
    unsure = {cell for cell in fractions if _GROUPED.fullmatch(cell)}
    marks = {re.sub(r"[^.,]", "", cell)[-1:] for cell in fractions if cell not in unsure} - {""}
    if len(marks) > 1:
        raise ValueError("some numbers have a decimal point and some a decimal comma")
    if not marks and unsure and (separator != "," or "," in "".join(unsure)):
        raise ValueError(f"{min(unsure)!r} may be a fraction or thousands: save with more digits")
    return marks.pop() if marks else "."


def _number(cell: str, decimal_mark: str) -> Decimal | None:
    whole, mark, fraction = cell.partition(decimal_mark)
    if _GROUPED.fullmatch(whole):
        whole = re.sub(r"[^\d+-]", "", whole)
    text = whole + "." * bool(mark) + fraction
    other_mark = "." if decimal_mark == "," else ","
    return Decimal(text) if other_mark not in whole + fraction and _NUMBER.fullmatch(text) else None


def _kind_of(texts: list[str], decimal_mark: str) -> type:
    """The type of an axis, or of a column that the user added."""
    filled = [text for cell in texts if (text := cell.strip().lower())]
    if filled and set(filled) <= {"true", "false"}:
        return bool
    numbers = [_number(text, decimal_mark) for text in filled]
    if not filled or None in numbers:
        return str
    return int if all(_is_whole(number) for number in numbers) else float


def _is_whole(number: Decimal | None) -> bool:
    return number is not None and -(2**63) <= number < 2**63 and number == int(number)


def _value(name: str, kind: type, cell: str, decimal_mark: str) -> Any:
    word = cell.strip().lower()
    if kind is str:
        if isinstance(default := POLICY_FIELDS.get(name), Choice):
            with suppress(ValueError):  # It may be a kernel's own; `policy_from_row` is strict.
                return default.parse(cell).name
        if name in _LOWER_CASE and not word.startswith("kernel:"):
            cell = word
        if name == "status" and word not in list(Status):
            raise ValueError(f"{cell!r} is not one of {', '.join(Status)}")
        return _unguard(cell.strip() if name in _NAMES else cell, name)
    if word in _EMPTY:
        return None
    if kind is bool:
        if word not in _TRUTHS:
            raise ValueError(f"{cell!r} is not True or False")
        return _TRUTHS[word]
    if name == "percent_of_copy" and word.endswith("%"):
        raise ValueError(f"{cell!r} may be 100 times too large: format it as a plain number")
    if kind is float and word.endswith("%"):
        number = _number(word[:-1].strip(), decimal_mark)
        number = None if number is None else number / 100
    else:
        number = _number(word, decimal_mark)
    if number is not None and name in TYPES and number.is_infinite():
        raise ValueError(f"{cell!r} is not a finite number")
    if number is None or (kind is int and not _is_whole(number)):
        raise ValueError(f"{cell!r} is not a {'whole ' * (kind is int)}number")
    return kind(number)
