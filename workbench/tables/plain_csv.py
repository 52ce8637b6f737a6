"""Splits a plain file, such as `to_csv` writes, by pandas' parser.

That is several times as fast as the `csv` module. But it ends a cell at a NUL, cannot name a bad
cell's line, and with `thousands=","` takes 1,25 for 125. So it is given only what it reads exactly.
"""

import re
import warnings
from functools import partial
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from workbench.tables import limits
from workbench.tables.cells import Column, Texts
from workbench.tables.columns import FORMAT_VERSION, TYPES

_BLOCK_CHARACTERS = 1 << 20
_LINE_BREAK = re.compile(r"\r\n?|\n")
# From 3.1 on, pandas rounds correctly without being asked, and warns if it is.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_EXACTLY: dict[str, Any] = {} if _IS_EXACT else {"float_precision": "round_trip"}


def split_plain(
    file: TextIO, titles: list[str], header_line: int
) -> tuple[NDArray[np.int64], list[Column]] | None:
    """Each row's line, and the columns. None unless each row is whole, and each fraction plain."""
    if "format_version" not in titles or not _has_plain_lines(file):
        return None
    fractions = [index for index, title in enumerate(titles) if TYPES.get(title) is float]
    types: dict[Any, Any] = {i: object for i in range(len(titles)) if i not in fractions}
    missing: dict[Any, list[str]] = {i: [""] for i in fractions}
    file.seek(0)
    for _ in islice(file, header_line):
        pass
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            table: pd.DataFrame = pd.read_csv(
                file,
                header=None,
                dtype=types,
                keep_default_na=False,
                na_values=missing,
                skip_blank_lines=False,
                nrows=limits.most_rows(len(titles)) + 1,
                **_EXACTLY,
            )
    except (ValueError, OverflowError):
        return None
    if len(table) > limits.most_rows(len(titles)):
        raise limits.too_many_rows(len(titles))
    if table.shape[1] != len(titles):
        return None
    # An empty row, a note or a repeated header has no version.
    if (table[titles.index("format_version")] != str(FORMAT_VERSION)).any():
        return None
    read = (
        _fractions(table[i]) if i in fractions else _texts(table[i]) for i in range(len(titles))
    )
    if len(columns := [each for each in read if each is not None]) < len(titles):
        return None
    return header_line + np.cumsum(_line_counts(columns, len(table))), columns


def _has_plain_lines(file: TextIO) -> bool:
    """Whether they are far below the limit on their length, and hold nothing that pandas drops."""
    file.seek(0)
    return all(
        "\0" not in block
        and "\ufeff" not in block
        and ("\n" in block or len(block) < _BLOCK_CHARACTERS)
        for block in iter(partial(file.read, _BLOCK_CHARACTERS), "")
    )


def _fractions(cells: "pd.Series[Any]") -> Column | None:
    is_plain = cells.dtype.kind in "if" and not np.isinf(cells).any()
    return cells.to_numpy(float, copy=True) if is_plain else None


def _texts(cells: "pd.Series[Any]") -> Column | None:
    codes, distinct = pd.factorize(cells.to_numpy())
    is_plain = codes.min() >= 0 and max(map(len, distinct)) <= limits.MAX_CHARACTERS
    return Texts(distinct.tolist(), codes.astype(np.intc)) if is_plain else None


def _line_counts(columns: list[Column], rows: int) -> NDArray[np.int64]:
    counts = np.ones(rows, np.int64)
    for each in columns:
        if isinstance(each, Texts) and _LINE_BREAK.search("".join(each.distinct)):
            counts += np.take(
                [len(_LINE_BREAK.findall(cell)) for cell in each.distinct], each.codes
            )
    return counts
