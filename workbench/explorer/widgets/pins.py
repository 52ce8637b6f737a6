"""Runs that are kept, and compared side by side."""

import dataclasses

import pandas as pd

from workbench.explorer.model.results import Entry, Results, table_of
from workbench.explorer.render import tables
from workbench.explorer.render.markup import counted, note, tag
from workbench.explorer.widgets.surface import Surface


class Pins(Surface):
    def __init__(self) -> None:
        super().__init__(on_action=self._unpin)
        self._runs: dict[str, list[Entry]] = {}
        self._missing: dict[str, int] = {}  # how many rows each run lacked
        self._draw()

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: table_of(entries) for name, entries in self._runs.items()}

    def add(self, name: str, results: Results) -> None:
        """Keeps the rows as they are now, under a name that no other run has."""
        stem = name.strip() or "run"
        names = (f"{stem} {number}" for number in range(1, len(self._runs) + 2))
        if not name.strip() or stem in self._runs:
            stem = next(each for each in names if each not in self._runs)
        where = {"gpu": results.target.model.name, "warm": results.request.options.warm}
        self._runs[stem] = [
            dataclasses.replace(entry, cells={"run": stem} | entry.cells | where)
            for entry in results.entries
            if entry.row
        ]
        self._missing[stem] = len(results.missing)
        self._draw()

    def _unpin(self, name: str) -> None:
        self._runs.pop(name, None)
        self._draw()

    def _draw(self) -> None:
        entries = [entry for run in self._runs.values() for entry in run]
        if not entries:
            self.show(note("Pin a run, change something and pin again to compare them here."))
            return
        buttons = [
            tag("button", f"{name} ✕", data_action=name, title="Unpin") for name in self._runs
        ]
        compared = tables.bandwidth_table(entries), tables.occupancy_table(entries)
        gaps = [
            note(f"{name} lacks {counted(self._missing[name], 'row')} that had not run.")
            for name in self._runs
            if self._missing[name]
        ]
        self.show(tag("p", buttons, class_="wb-pins"), gaps, *compared)
