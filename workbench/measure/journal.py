"""Finished rows, saved as they come, so that an interrupted sweep can resume."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from workbench.measure.columns import Row

_HEADER = b'"workbench journal 1"\n'


def fingerprint(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(repr(part).encode())
    return digest.hexdigest()[:24]


class Journal:
    """A file with a line of JSON for each row, under a key of all that was asked of that row."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: list[tuple[str, Row]] = []
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            file.seek(0)
            if not (header := file.read(len(_HEADER))):
                file.write(_HEADER)
            elif header != _HEADER:
                raise ValueError(f"{path} is not a sweep's journal: name another file")
            for line in file:
                with suppress(ValueError):  # A kill can cut a line short.
                    key, row = json.loads(line)
                    self.rows.append((key, row))

    def add(self, key: str, row: Row) -> None:
        with self.path.open("ab", buffering=0) as file:
            # The line break comes first, so that a line cut short spoils no other.
            start = b"" if file.tell() else _HEADER
            file.write(start + b"\n" + json.dumps([key, row]).encode())
