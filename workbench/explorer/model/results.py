"""A request's rows as far as they are known: finished here, recorded, or still to come."""

import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from workbench.explorer.model.bundled_rows import is_counted, recorded_rows
from workbench.explorer.model.request import Request
from workbench.hardware import GpuModel
from workbench.measure import Configuration, Runner
from workbench.measure.sweeps.idle_axes import warn_of_idle_axes
from workbench.measure.timing.target import Target
from workbench.tables import Row, Status, to_table

# Shared by all explorers, so that running a cell again starts no more workers and repeats no work.
_runners: dict[Target, Runner] = {}
_finished: dict[Hashable, Row] = {}


@dataclass(eq=False)
class Entry:
    """One line of the tables."""

    configuration: Configuration
    gpu: GpuModel
    cells: Row  # what tells it from other entries
    source_hash: str
    live: Row | None = None  # measured here, or compiled and emulated here
    recorded: Row | None = None

    @property
    def row(self) -> Row | None:
        """The one to show. A recorded row stands in for an emulated one, but hides no failure."""
        failed = self.live and self.live["status"] not in (Status.OK, Status.UNVERIFIED)
        return self.live if failed else self.recorded or self.live

    @property
    def is_ok(self) -> bool:
        return bool(self["status"] == Status.OK)

    def __getitem__(self, column: str) -> Any:
        """A cell of `row`, or None."""
        cell = (self.row or {}).get(column)
        return None if pd.isna(cell) else cell

    @property
    def resources(self) -> Row | None:
        """The row with the newest figures for registers and shared memory."""
        rows = (self.live, self.recorded)
        return next((row for row in rows if row and row.get("registers") is not None), None)

    @property
    def threads(self) -> int:
        """Those of its main kernel's blocks, which its policy may leave open."""
        return self.configuration.build(self.gpu).threads

    @property
    def is_outdated(self) -> bool:
        return bool(self["origin"] == "recorded" and self["source_hash"] != self.source_hash)


def table_of(entries: Iterable[Entry]) -> pd.DataFrame:
    return to_table(entry.row for entry in entries if entry.row)


class Results:
    """Raises what `sweep` would for a bad request. Runs nothing until `finish` is iterated."""

    def __init__(self, request: Request) -> None:
        self.request = request
        grid = request.configurations()
        runner = Runner(request.backend, request.device, request.gpu)
        self.target = runner.target
        self._runner = _runners.setdefault(self.target, runner)

        gpu = self.target.model
        self.entries = [Entry(each, gpu, each.cells, each.source_hash(gpu)) for each in grid]
        for entry in self.entries:
            entry.live = _finished.get(self._key(entry))
        if self.target.device is None:
            recorded = recorded_rows(grid, gpu, request.options)
            for entry, row in zip(self.entries, recorded, strict=True):
                entry.recorded = row

    @property
    def unfinished(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.live is None]

    @property
    def missing(self) -> list[Entry]:
        """Those with no row to show, not even a recorded one."""
        return [entry for entry in self.entries if entry.row is None]

    def finish(self, entries: list[Entry], stop: threading.Event | None = None) -> Iterator[Entry]:
        """Runs these entries, and yields each once it has its row."""
        if not entries:
            return
        for other in list(_runners.values()):
            if other is not self._runner and other.target.device is None:
                other.close()  # Or each GPU model that was ever chosen would keep a worker.
        grid = [entry.configuration for entry in entries]
        options = self.request.options
        if all(is_counted(entry.recorded or {}) for entry in entries):
            options = replace(options, counters=False)  # Or it would warn that it has no GPU.
        with closing(self._runner.rows(grid, options, stop)) as rows:
            for entry, row in zip(entries, rows, strict=False):
                entry.live = _finished[self._key(entry)] = row
                yield entry
        if all(entry.row for entry in self.entries):
            warn_of_idle_axes([entry.configuration for entry in self.entries], self.target.model)

    def forget(self) -> None:
        for entry in self.entries:
            _finished.pop(self._key(entry), None)

    def _key(self, entry: Entry) -> Hashable:
        what = (self.request.primitive, *entry.cells.values(), entry.source_hash)
        return (what, self.target, self.request.options)
