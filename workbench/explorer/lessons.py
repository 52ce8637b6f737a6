"""What the lessons' cells call: a small run, and its tables and pictures."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from workbench.explorer.model.bundled_rows import example
from workbench.explorer.model.differences import label, varied
from workbench.explorer.model.request import Request
from workbench.explorer.model.results import Entry, Results, table_of
from workbench.explorer.render import listings, tables, views
from workbench.explorer.render.counters import counters_table
from workbench.explorer.render.markup import Page, note
from workbench.explorer.render.real_keys import benchmark, digits, flights
from workbench.explorer.widgets.surface import Surface
from workbench.measure.sweeps.sweep import progress_bar
from workbench.paths import EXAMPLES
from workbench.runtime import BackendUnavailableError
from workbench.subjects import Primitive

__all__ = ["EXAMPLES", "Run", "benchmark", "digits", "example", "flights", "run"]

_CANNOT_SHOW = (views.NothingToShowError, BackendUnavailableError)


def run(primitive: str | Primitive[Any], /, **arguments: Any) -> "Run":
    """A sweep, with `explore`'s arguments. With no GPU, rows that were recorded are not run."""
    results = Results(Request.of(primitive, **arguments))
    name, missing = results.request.primitive.name, results.missing
    # The bar is left in place, since a closed one shows as an error in a reopened notebook.
    with progress_bar(name, None, total=len(missing)) as bar:
        for _ in results.finish(missing):
            bar.update()
    return Run(results.entries)


class Run:
    """Some rows. As a cell's result, it shows their bandwidth table."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries

    @property
    def table(self) -> pd.DataFrame:
        return table_of(self._entries)

    def __add__(self, other: "Run") -> "Run":
        return Run([*self._entries, *other._entries])

    def best(self) -> "Run":
        """The fastest row, or with no times the first."""
        return Run([min(self._entries, key=lambda entry: entry["time_ms"] or math.inf)])

    def where(self, **cells: Any) -> "Run":
        """The rows that have these values, each given alone or in a list."""
        entries = self._entries
        for name, values in cells.items():
            listed = values if isinstance(values, list | tuple) else [values]
            wanted = {str(value).upper() for value in listed}
            entries = [each for each in entries if str(each.cells.get(name)).upper() in wanted]
            if not entries:
                raise ValueError(f"this run has no row whose {name} is {values!r}")
        return Run(entries)

    def occupancy(self) -> Page:
        return Page(tables.occupancy_table(self._entries))

    def counters(self) -> Page:
        """The measured columns beside the modelled ones, and what binds each row."""
        return Page(counters_table(self._entries))

    def chart(self) -> Page:
        """Speed as bars for one varied axis, or as a heat map for two."""
        return Page(views.speed_chart(self._entries))

    def roofline(self) -> Page:
        return _page(lambda: views.roofline_chart(self._entries))

    def curves(self) -> Page:
        """Each row's occupancy over threads, registers and shared memory."""
        return _page(lambda: [views.occupancy_chart(each, name) for name, each in self._titled])

    def memory(self, step: str = "") -> Surface | Page:
        """Which thread touches which address, for the rows side by side. `step` is the kind to
        open on, such as "global store"."""
        try:
            return Surface(views.memory_picture(self._entries, varied(self._entries), step))
        except _CANNOT_SHOW as error:
            return Page(note(error))

    def instructions(self) -> Page:
        """Each row's memory and barrier instructions, as nvcc compiles them here."""
        return _page(lambda: listings.instruction_table(self._titled))

    def _repr_html_(self) -> str:
        return Page(tables.bandwidth_table(self._entries))._repr_html_()

    @property
    def _titled(self) -> list[tuple[str, Entry]]:
        axes = varied(self._entries)
        return [(label(entry, axes), entry) for entry in self._entries if entry.is_ok]


def _page(draw: Callable[[], object]) -> Page:
    try:
        return Page(draw())
    except _CANNOT_SHOW as error:
        return Page(note(error))
