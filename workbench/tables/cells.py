"""A cell's text and its value, as spreadsheets spell them."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

import pandas as pd

from workbench.algorithms import Choice
from workbench.tables.columns import POLICY_FIELDS, TYPES, Status, column

# An apostrophe keeps a spreadsheet from running these. Text that already has one gets another.
_FORMULA = r"'*(\s*[=+\-@]|[\t\r\n])"
# In a column of the user's own, it also keeps these from being read as numbers or booleans.
_NOT_TEXT = rf"(?i){_FORMULA}|'*+\s*+([\d.,][\d.,'\s]*+(e[+-]?\d+)?|inf|true|false)\s*+$"
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?|inf)", re.ASCII)
_IN_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,' \u00a0\u202f])\d{3}(\1\d{3})*")
_MISSING = ("", "nan", "<na>", "na", "n/a", "#n/a")
# A spreadsheet saves these in its own language.
_TRUE = ("true", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "0", "falsch", "faux", "falso", "onwaar")
_LOWER_CASE = re.compile("primitive|(cub_)?status|origin|limiter|roof|distribution")


def escape(cell: Any, name: object = None) -> Any:
    """A cell of the column `name`, or with None of the header, such that text stays text."""
    misread = _FORMULA if name is None or name in TYPES else _NOT_TEXT
    return f"'{cell}" if isinstance(cell, str) and re.match(misread, cell) else cell


def unescape(cell: str, name: object = None) -> str:
    return cell[1:] if escape(cell[1:], name) == cell else cell


def parse_cells(cells: pd.DataFrame, separator: str) -> pd.DataFrame:
    """The table of these texts, which are indexed by their line in the file."""
    decimal_mark, table = _decimal_mark(cells, separator), {}
    for name in cells.columns:
        kind, values = TYPES.get(name) or _infer_type(cells[name], decimal_mark), []
        for line, cell in cells[name].items():
            try:
                values.append(_value(name, kind, cell, decimal_mark))
            except ValueError as error:
                raise ValueError(f"line {line}, column {name}: {cell!r} {error}") from None
        table[name] = column(values, kind)
    return pd.DataFrame(table)


def _decimal_mark(cells: pd.DataFrame, separator: str) -> str:
    """The one that the columns of fractions use. 1,234 alone does not tell."""
    names = [name for name in cells.columns if TYPES.get(name) is float]
    fractions = {cell.strip() for name in names for cell in cells[name]}
    unsure = set(filter(_IN_THOUSANDS.fullmatch, fractions))
    marks = {re.sub(r"[^.,]", "", cell)[-1:] for cell in fractions - unsure} - {""}
    if len(marks) > 1:
        raise ValueError("some numbers have a decimal point and some a decimal comma")
    if not marks and unsure and (separator != "," or "," in "".join(unsure)):
        raise ValueError(f"{min(unsure)!r} may be a fraction or thousands: save with more digits")
    return marks.pop() if marks else "."


def _number(word: str, decimal_mark: str) -> Decimal | None:
    whole, mark, fraction = word.partition(decimal_mark)
    if _IN_THOUSANDS.fullmatch(whole):
        whole = re.sub(r"[^\d+-]", "", whole)
    text = whole + "." * bool(mark) + fraction
    return Decimal(text) if "." not in whole and _NUMBER.fullmatch(text) else None


def _is_whole(number: Decimal | None) -> bool:
    return number is not None and -(2**63) <= number < 2**63 and number == int(number)


def _infer_type(cells: "pd.Series[str]", decimal_mark: str) -> type:
    """That of an axis, or of a column that the user added."""
    words = {cell.strip().lower() for cell in cells} - {""}
    if words <= {"true", "false"}:
        return bool if words else str
    numbers = [_number(word, decimal_mark) for word in words]
    return str if None in numbers else int if all(map(_is_whole, numbers)) else float


def _value(name: str, kind: type, cell: str, decimal_mark: str) -> Any:
    word = cell.strip().lower()
    if kind is str:
        if isinstance(default := POLICY_FIELDS.get(name), Choice):
            with suppress(ValueError):  # It may be a kernel's own; `policy_from_row` is strict.
                return default.parse(cell).name
        if name == "status" and word not in list(Status):
            raise ValueError(f"is not one of {', '.join(Status)}")
        if _LOWER_CASE.fullmatch(name) and not word.startswith("kernel:"):
            cell = word
        return unescape(cell.strip() if name in TYPES and "detail" not in name else cell, name)
    if word in _MISSING:
        return None
    if kind is bool:
        if word not in _TRUE + _FALSE:
            raise ValueError("is not True or False")
        return word in _TRUE
    is_percentage = kind is float and word.endswith("%")
    if is_percentage and name in ("percent_of_copy", "percent_of_roofline"):
        raise ValueError("may be 100 times too large: format it as a plain number")
    number = _number(word[:-1].strip() if is_percentage else word, decimal_mark)
    if number is not None and name in TYPES and number.is_infinite():
        raise ValueError("is not a finite number")
    if number is None or (kind is int and not _is_whole(number)):
        raise ValueError(f"is not a {'whole ' * (kind is int)}number")
    return kind(number / 100 if is_percentage else number)
