"""A cell's text and its value, as spreadsheets spell them."""

import math
import re
import reprlib
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.algorithms import Choice
from workbench.tables.columns import POLICY_FIELDS, TYPES, Status, column

# An apostrophe keeps a spreadsheet from running these. Text that already has one gets another.
_FORMULA = re.compile(r"'*+(\s*+[=+\-@]|[\t\r\n])")
# In a column of the user's own, it also keeps these from being read as numbers or booleans.
_NOT_TEXT = re.compile(
    rf"(?i){_FORMULA.pattern}|'*+\s*+([\d.,][\d.,'\s]*+(e[+-]?\d+)?|inf|true|false)\s*+$"
)
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?|inf)", re.ASCII)
_LONGEST_NUMBER = 1000  # characters
_IN_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}([.,' \u00a0\u202f])\d{3}(\1\d{3})*")
_MISSING = ("", "nan", "<na>", "na", "n/a", "#n/a")
# A spreadsheet saves these in its own language.
_TRUE = ("true", "1", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar")
_FALSE = ("false", "0", "falsch", "faux", "falso", "onwaar")
_LOWER_CASE = re.compile("primitive|(cub_)?status|origin|limiter|roof|distribution")


class Texts(NamedTuple):
    """A column, whose row i has `distinct[codes[i]]`. Most columns have few different texts, so
    this saves both memory and parsing. They are in the rows' order, and may recur."""

    distinct: list[str]
    codes: NDArray[np.intc]


Column = Texts | NDArray[np.float64]  # Plain fractions may have been parsed already.


class Cells(NamedTuple):
    """A file's table, before its texts are parsed."""

    columns: dict[str, Column]
    lines: NDArray[np.int64]  # by row
    separator: str

    def texts(self, name: str) -> Texts:
        return cast(Texts, self.columns[name])

    def first_line(self, name: str, text: str) -> int:
        distinct, codes = self.texts(name)
        return int(self.lines[np.argmax(codes == distinct.index(text))])

    def renamed(self, rename: Callable[[str], str]) -> "Cells":
        return self._replace(columns={rename(name): each for name, each in self.columns.items()})


def escape(cell: Any, name: object = None) -> Any:
    """A cell of the column `name`, or with None of the header, such that text stays text."""
    misread = _FORMULA if name is None or name in TYPES else _NOT_TEXT
    return f"'{cell}" if isinstance(cell, str) and misread.match(cell) else cell


def unescape(cell: str, name: object = None) -> str:
    return cell[1:] if cell.startswith("'") and escape(cell[1:], name) == cell else cell


def parse_cells(cells: Cells) -> pd.DataFrame:
    decimal_mark, table = _decimal_mark(cells), dict[str, Any](cells.columns)
    for name, each in cells.columns.items():
        if isinstance(each, Texts):
            kind = TYPES.get(name) or _infer_type(each.distinct, decimal_mark)
            values = _plain_fractions(each.distinct, decimal_mark) if kind is float else None
            if values is None:
                values = _values(cells, name, kind, decimal_mark)
            table[name] = column(values, kind).take(each.codes).reset_index(drop=True)
    return pd.DataFrame(table, copy=False)


def _values(cells: Cells, name: str, kind: type, decimal_mark: str) -> list[Any]:
    texts = cells.texts(name).distinct
    values = dict.fromkeys(texts)
    for text in values:
        try:
            values[text] = _value(name, kind, text, decimal_mark)
        except ValueError as error:
            where = f"line {cells.first_line(name, text)}, column {name}"
            raise ValueError(f"{where}: {reprlib.repr(text)} {error}") from None
    return [values[text] for text in texts]


def _decimal_mark(cells: Cells) -> str:
    """The one that the columns of fractions use. 1,234 alone does not tell."""
    columns = [each for name, each in cells.columns.items() if TYPES.get(name) is float]
    fractions = [each.distinct for each in columns if isinstance(each, Texts)]
    marks = [mark for mark in ".," if any(_has_decimal(mark, texts) for texts in fractions)]
    if len(marks) > 1:
        raise ValueError("some numbers have a decimal point and some a decimal comma")
    if marks:
        return marks[0]
    unsure = {cell.strip() for texts in fractions for cell in texts}
    unsure = set(filter(_IN_THOUSANDS.fullmatch, unsure))
    if unsure and (cells.separator != "," or "," in "".join(unsure)):
        raise ValueError(f"{min(unsure)!r} may be a fraction or thousands: save with more digits")
    return "."


def _has_decimal(mark: str, texts: list[str]) -> bool:
    other = "," if mark == "." else "."
    return mark in "".join(texts) and any(
        cell.rfind(mark) > cell.rfind(other) and not _IN_THOUSANDS.fullmatch(cell.strip())
        for cell in texts
    )


def _plain_fractions(texts: list[str], decimal_mark: str) -> list[Any] | None:
    """Their values, if all are empty or finite numbers that `float` reads. Times differ from row
    to row, and this is several times as fast as `_value`."""
    if not re.fullmatch(f"[0-9eE{decimal_mark}+-]*+", "".join(texts)):
        return None
    with suppress(ValueError):
        values = [float(cell.replace(decimal_mark, ".") or "nan") for cell in texts]
        return None if any(map(math.isinf, values)) else values
    return None


def _number(word: str, decimal_mark: str) -> Decimal | None:
    if len(word) > _LONGEST_NUMBER:
        return None
    whole, mark, fraction = word.partition(decimal_mark)
    if _IN_THOUSANDS.fullmatch(whole):
        whole = re.sub(r"[^\d+-]", "", whole)
    text = whole + "." * bool(mark) + fraction
    return Decimal(text) if "." not in whole and _NUMBER.fullmatch(text) else None


def _is_whole(number: Decimal | None) -> bool:
    return number is not None and -(2**63) <= number < 2**63 and number == int(number)


def _infer_type(texts: list[str], decimal_mark: str) -> type:
    """That of an axis, or of a column that the user added."""
    words = {cell.strip().lower() for cell in texts} - {""}
    if words <= {"true", "false"}:
        return bool if words else str
    is_plain = _plain_fractions(texts, decimal_mark) is not None
    if not is_plain and any(_number(word, decimal_mark) is None for word in words):
        return str
    return int if all(_is_whole(_number(word, decimal_mark)) for word in words) else float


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
    if number is not None and name in TYPES and math.isinf(number):
        raise ValueError("is not a finite number")
    if number is None or (kind is int and not _is_whole(number)):
        raise ValueError(f"is not a {'whole ' * (kind is int)}number")
    return kind(number / 100 if is_percentage else number)
