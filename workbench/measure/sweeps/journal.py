"""Finished rows, saved as they come, so that an interrupted sweep can resume."""

import errno
import hashlib
import json
import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from workbench.cub.device import cub_hash
from workbench.measure.sweeps.grid import Configuration
from workbench.measure.sweeps.runner import Options
from workbench.measure.timing.target import Target
from workbench.tables import limits
from workbench.tables.columns import TYPES, Row, Status

_HEADER = b'"workbench journal 1"\n'
_WORTH_ANOTHER_TRY = {Status.ERROR, Status.OUT_OF_MEMORY}
_MACHINE = ("origin", "gpu", "driver", "compiler")
_IN_EVERY_ROW = {"status", "source_hash", "date", "format_version", *_MACHINE}


def fingerprint(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(repr(part).encode())
    return digest.hexdigest()[:24]


def row_keys(grid: Sequence[Configuration], options: Options) -> list[str]:
    """For each row, a hash of all that is asked of it but its time limit."""
    cub = options.cub and cub_hash() + "shipped" * (options.cub == "shipped")
    shared = fingerprint([grid[0].primitive.identity(), cub, options.warm, options.model])
    shared += "counters" * options.counters
    return [fingerprint([each.cells, shared]) for each in grid]


class Journal:
    """A file with a line of JSON for each row: its key, its cells and its time limit."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: list[tuple[str, Row, float]] = []
        self._is_writable = True
        with suppress(FileNotFoundError), path.open("rb") as file:
            if not _HEADER.startswith(file.read(len(_HEADER))):
                raise ValueError(f"{path} is not a sweep's journal: name another file")
            if os.fstat(file.fileno()).st_size > limits.MAX_BYTES:
                raise ValueError(f"{path} is too large ({_size_limit()}): name another file")
            for line in file:
                with suppress(ValueError, RecursionError):  # A kill can cut a line short.
                    match json.loads(line):
                        case [str(key), dict(row), float(timeout) | int(timeout)]:
                            self.rows.append((key, row, timeout))

    def add(self, key: str, row: Row, timeout: float) -> None:
        """A full disk costs the sweep its journal, but not its results."""
        if not self._is_writable:
            return
        try:
            # The line break comes first, so that a line cut short spoils no other.
            self.append(b"\n" + json.dumps([key, row, float(timeout)]).encode())
        except OSError as error:
            self._is_writable = False
            warnings.warn(
                f"the journal {self.path} cannot be written ({error.strerror}), "
                "so this sweep cannot resume if it is interrupted",
                RuntimeWarning,
                stacklevel=3,
            )

    def append(self, text: bytes) -> None:
        """Makes the file and its header if need be. Raises OSError."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            text = _HEADER[file.tell() :] + text
            if file.tell() + len(text) > limits.MAX_BYTES:
                raise OSError(errno.EFBIG, _size_limit())
            file.write(text)

    def current_rows(
        self, wanted: Mapping[str, Configuration], targets: Sequence[Target], timeout: float
    ) -> dict[str, Row]:
        """Those that one of these machines would make again of today's source, by key."""
        models = {_machine(target.cells): target.model for target in targets}
        return {
            key: row
            for key, row, its_timeout in self.rows
            if key in wanted
            and _is_whole(row, wanted[key].cells)
            and _is_final(row, more_time=timeout > its_timeout)
            and _machine(row) in models
            and row["source_hash"] == wanted[key].source_hash(models[_machine(row)])
        }


def _size_limit() -> str:
    return f"a journal has at most {limits.MAX_BYTES >> 20} MiB"


def _is_whole(row: Row, axes: Row) -> bool:
    """Whether the row is one that a sweep could have made for these axes."""
    results = {name: cell for name, cell in row.items() if name not in axes and cell is not None}
    if not (axes.items() <= row.items() and _IN_EVERY_ROW <= results.keys() <= TYPES.keys()):
        return False
    if not all(_has_type(cell, TYPES[name]) for name, cell in results.items()):
        return False
    is_timed = row["status"] == Status.OK and row["origin"] == "measured"
    if is_timed and not 0 < results.get("time_ms", 0) < math.inf:
        return False
    return {row["status"], row.get("cub_status") or Status.OK} <= set(Status)


def _has_type(cell: object, kind: type) -> bool:
    if type(cell) is int:
        return kind in (int, float) and abs(cell) < 2**63
    return type(cell) is kind


def _is_final(row: Row, *, more_time: bool) -> bool:
    statuses = {row["status"], row.get("cub_status")}
    if row["status"] == Status.UNVERIFIED or row.get("counters_detail"):
        return False  # What it lacked may have been installed since.
    return not (statuses & _WORTH_ANOTHER_TRY or (more_time and Status.TIMEOUT in statuses))


def _machine(cells: Row) -> tuple[str, ...]:
    return tuple(cells[name] for name in _MACHINE)
