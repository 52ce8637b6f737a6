"""Finished rows, saved as they come, so that an interrupted sweep can resume."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from workbench.measure.columns import Row, Status
from workbench.measure.cub_device import cub_hash
from workbench.measure.grid import Configuration
from workbench.measure.runner import Options
from workbench.measure.target import Target

_HEADER = b'"workbench journal 1"\n'
_WORTH_ANOTHER_TRY = {Status.ERROR, Status.OUT_OF_MEMORY}


def fingerprint(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(repr(part).encode())
    return digest.hexdigest()[:24]


def row_keys(grid: Sequence[Configuration], options: Options) -> list[str]:
    """For each row, a hash of all that is asked of it but its time limit."""
    cub = options.cub and cub_hash()
    shared = fingerprint([grid[0].primitive.identity(), cub, options.warm, options.model])
    return [fingerprint([each.cells, shared]) for each in grid]


class Journal:
    """A file with a line of JSON for each row: its key, its cells and its time limit."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: list[tuple[str, Row, float]] = []
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            if not (header := file.read(len(_HEADER))):
                file.write(_HEADER)
            elif header != _HEADER:
                raise ValueError(f"{path} is not a sweep's journal: name another file")
            for line in file:
                with suppress(ValueError):  # A kill can cut a line short.
                    key, row, timeout = json.loads(line)
                    self.rows.append((key, row, timeout))

    def add(self, key: str, row: Row, timeout: float) -> None:
        with self.path.open("ab", buffering=0) as file:
            # The line break comes first, so that a line cut short spoils no other.
            start = b"" if file.tell() else _HEADER
            file.write(start + b"\n" + json.dumps([key, row, float(timeout)]).encode())

    def current_rows(
        self, wanted: Mapping[str, Configuration], targets: Sequence[Target], timeout: float
    ) -> dict[str, Row]:
        """Those that one of these machines would make again of today's source, by key."""
        models = {_machine(target.cells): target.model for target in targets}
        return {
            key: row
            for key, row, its_timeout in self.rows
            if key in wanted
            and _is_final(row, more_time=timeout > its_timeout)
            and _machine(row) in models
            and row["source_hash"] == wanted[key].source_hash(models[_machine(row)])
        }


def _is_final(row: Row, *, more_time: bool) -> bool:
    statuses = {row["status"], row.get("cub_status")}
    if row["status"] == Status.UNVERIFIED:  # What it lacked may have been installed since.
        return False
    return not (statuses & _WORTH_ANOTHER_TRY or (more_time and Status.TIMEOUT in statuses))


def _machine(cells: Row) -> tuple[str, ...]:
    return tuple(cells[name] for name in ("origin", "gpu", "driver", "compiler"))
