"""Splits a CSV file into columns, wherever its header is and whatever separates its cells."""

import csv
import io
import os
import re
import threading
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count, islice
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import NDArray

from workbench.tables import limits
from workbench.tables.cells import Cells, Column, Texts, unescape
from workbench.tables.columns import POLICY_FIELDS, TYPES, operation_axes, own_axes
from workbench.tables.plain_csv import split_plain

_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_HEAD_CHARACTERS = 1 << 18  # in which the header is looked for
_BATCH_ROWS = 128  # so that their cells stay in the CPU's cache
_OUR_COLUMNS = {*TYPES, *POLICY_FIELDS}
_field_limit_lock = threading.Lock()

Record = tuple[int, list[str]]  # the line that it ends on, and its cells


def read_cells(path: Path) -> Cells:
    """The cells below the header, which is the line that names most of our columns."""
    with path.open(encoding="utf-8-sig", newline="") as file, _long_fields():
        lines = _lines(file)
        head = list(islice(lines, _MAX_TITLE_LINES))
        start, separator = _find_header(head)
        records = _records(chain(head[start:], lines), separator, start)
        header_line, titles = next(records)
        titles = _without_padding(titles)
        header = list(map(_name, titles))
        plain = None
        if separator == "," and path.is_file():  # A pipe cannot be read twice.
            with path.open(encoding="utf-8-sig", newline="") as again:
                plain = split_plain(again, titles, header_line)
        numbers, columns = plain or _transpose(_rows(records, header), len(header))
    named = zip(header, columns, strict=True)
    texts = {name: each.distinct for name, each in named if isinstance(each, Texts)}
    own = own_axes(texts)
    ours = operation_axes(texts) - own
    lost = ours - set(header)
    header = _with_own_axes([in_any_case(name, lost) for name in header], titles, own)
    if twice := [name for name, times in Counter(header).items() if name and times > 1]:
        raise ValueError(f"there are two columns named {twice[0]}")
    # The index that a plain `table.to_csv` writes has no name, nor has a spreadsheet's padding.
    kept = {
        name: _as_words(each) if name in ours else each
        for name, each in zip(header, columns, strict=True)
        if name and not name.lower().startswith("unnamed:")
    }
    return Cells(kept, numbers, separator)


def in_any_case(name: str, known: set[str]) -> str:
    """A known column may be written as "Time MS". The user's own keep their spelling."""
    plain = re.sub(r"[ -]", "_", name.lower())
    return plain if plain in known else name


@contextmanager
def _long_fields() -> Iterator[None]:
    """The `csv` module has one limit for the whole process."""
    with _field_limit_lock:
        before = csv.field_size_limit(limits.MAX_CHARACTERS)
        try:
            yield
        finally:
            csv.field_size_limit(before)


def _lines(file: TextIO) -> Iterator[str]:
    """A pipe has no size to ask for, so what is read is counted too."""
    size, characters = os.fstat(file.fileno()).st_size, 0
    for number in count(1):
        if max(size, characters) > limits.MAX_BYTES:
            raise ValueError(f"a table's file has at most {limits.MAX_BYTES >> 20} MiB")
        if not (line := file.readline(limits.MAX_CHARACTERS + 1)):
            return
        if len(line) > limits.MAX_CHARACTERS:
            raise limits.too_long(number)
        characters += len(line)
        yield line


def _records(lines: Iterable[str], separator: str, skipped: int) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator)
    try:
        for record in reader:
            yield skipped + reader.line_num, record
    except csv.Error:  # It has no other complaint, unless it is made strict.
        raise limits.too_long(skipped + reader.line_num) from None


def _find_header(head: list[str]) -> tuple[int, str]:
    """How many lines come before it, and its separator. A name in quotes may span lines."""
    lines = io.StringIO("".join(head)[:_HEAD_CHARACTERS], newline="").readlines()

    def likeness(start: int, separator: str) -> tuple[bool, int]:
        record = next(csv.reader(lines[start:], delimiter=separator))
        ours = _OUR_COLUMNS.intersection(map(_name, set(record)))
        return "format_version" in ours, len(ours)

    found = {(at, each): likeness(at, each) for at in range(len(lines)) for each in _SEPARATORS}
    if not any(names for _, names in found.values()):
        raise ValueError("this is not a workbench table: no line names its columns")
    return max(found, key=found.__getitem__)


def _without_padding(titles: list[str]) -> list[str]:
    while not titles[-1].strip():
        titles.pop()
    if len(titles) > limits.MAX_COLUMNS:
        raise ValueError(f"a table has at most {limits.MAX_COLUMNS:,} columns, not {len(titles):,}")
    return titles


def _rows(records: Iterable[Record], header: list[str]) -> Iterator[Record]:
    """Those that hold data, each as wide as the header."""
    width, most = len(header), limits.most_rows(len(header))
    for rows, (line, record) in enumerate(records, 1):
        if rows > most:
            raise limits.too_many_rows(width)
        if not any(map(str.strip, record)):
            continue
        if len(record) != width:
            if "".join(record[width:]).strip():
                raise ValueError(f"line {line} has {len(record)} cells, but the header has {width}")
            record = record[:width] + [""] * (width - len(record))
        if _name(record[0]) == header[0] and list(map(_name, record)) == header:
            continue  # Joined files repeat it.
        yield line, record


def _transpose(rows: Iterator[Record], width: int) -> tuple[NDArray[np.int64], list[Column]]:
    """Each row's line, and the columns. Only a batch's cells are ever all in memory."""
    lines: list[int] = []
    distinct: list[list[str]] = [[] for _ in range(width)]
    codes = [array("i") for _ in range(width)]
    while batch := list(islice(rows, _BATCH_ROWS)):
        numbers, records = zip(*batch, strict=True)
        lines += numbers
        for texts, own, cells in zip(distinct, codes, zip(*records, strict=True), strict=True):
            code_of = dict(zip(dict.fromkeys(cells), count(len(texts))))
            own.extend(map(code_of.__getitem__, cells))
            texts += code_of
    return np.array(lines, np.int64), [
        Texts(texts, np.asarray(own)) for texts, own in zip(distinct, codes, strict=True)
    ]


def _with_own_axes(names: list[str], titles: list[str], axes: set[str]) -> list[str]:
    """A kernel's axes are spelled as its rows list them: its SIZE is not our `size`."""
    written = [title.strip() for title in titles]
    lost = {axis.lower(): axis for axis in axes if axis not in written}
    known = set(lost)
    return [
        title if title in axes else lost.get(in_any_case(name, known), name)
        for name, title in zip(names, written, strict=True)
    ]


def _as_words(cells: Column) -> Column:
    """An operation's options are in lower case, but for a unit of time, as in datetime64[D]."""
    if not isinstance(cells, Texts):
        return cells
    words = [cell.strip() if "[" in cell else cell.strip().lower() for cell in cells.distinct]
    return cells._replace(distinct=words)


def _name(title: str) -> str:
    return in_any_case(unescape(title).strip(), _OUR_COLUMNS)
