"""The explorer: controls, tables that fill as rows finish, and the selected row's details."""

import dataclasses
import threading
import time
from typing import Any, Self

import ipywidgets as widgets
import pandas as pd

from workbench.explorer.model import export
from workbench.explorer.model.nearest import Neighbourhood
from workbench.explorer.model.request import Request, first_view
from workbench.explorer.model.results import Results, table_of
from workbench.explorer.render import tables
from workbench.explorer.render.counters import counters_table, has_counters
from workbench.explorer.render.markup import counted, note, problem, tag
from workbench.explorer.widgets.connection import Connection
from workbench.explorer.widgets.controls import Controls
from workbench.explorer.widgets.details import Details
from workbench.explorer.widgets.offer import Offer
from workbench.explorer.widgets.pins import Pins
from workbench.explorer.widgets.surface import Surface, threads_can_draw
from workbench.runtime import BackendUnavailableError
from workbench.subjects import Primitive
from workbench.tables import csv_text

# A table of more rows than this is drawn no more often than this.
_LONG_TABLE, _LONG_TABLE_SECONDS = 50, 0.5


def explore(primitive: str | Primitive[Any] = "block_store", /, **arguments: Any) -> "Explorer":
    """A widget that shows how a primitive's choices compare, and why.

    `primitive` is a name, such as "block_store", or a `Kernel` of your own. The arguments set the
    controls, and are those of `sweep`: the policy's fields, `dtype`, `size`, `distribution`,
    `keys`, `backend`, `device`, `gpu`, `cub`, `counters`, `warm` and `timeout`. If they vary
    nothing, the primitive's main choice is varied. The sorts, `topk` and `unique` open on AUTO,
    and `sort` and `sort_pairs` beside CUB.
    """
    request = Request.of(primitive, **arguments)
    if len(request.configurations()) == 1:
        request = first_view(request.primitive, **arguments)
    return Explorer(Results(request))


class Explorer(widgets.Box):  # type: ignore[misc]
    """Runs in the background, so a cell that needs all the rows uses `explorer.wait().table`.

    On Colab it runs in the foreground of the cell, or of the control that was changed.
    """

    def __init__(self, first: Results) -> None:
        self._lock = threading.RLock()
        self._results: Results | None = None
        self._selected: int | None = None
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None  # that of the run on show, until it ends

        self._controls = Controls(first, self._follow_controls)
        self._status, self._message = Surface().add_class("wb-status"), Surface()
        self._offer = Offer(self._controls.choose)
        self._bandwidth = Surface(on_action=self._select)
        self._occupancy = Surface(on_action=self._select)
        self._counters = Surface(on_action=self._select)
        self._pins = Pins()
        self._details = Details(self._pins)
        self._pin_name = widgets.Text(placeholder="name to pin as", layout={"width": "108px"})
        actions = {"Stop": self.stop, "Run": self._run_again, "Pin": self._pin}
        actions |= {"Download CSV": self._download, "Save to data/": self._save}
        self._buttons = {name: widgets.Button(description=name) for name in actions}
        for button in self._buttons.values():
            button.on_click(lambda clicked: actions[clicked.description]())
        stop, run, *keeping = self._buttons.values()
        switches = widgets.HBox(self._controls.switches).add_class("wb-chips")
        right = widgets.HBox([self._pin_name, *keeping]).add_class("wb-bar")
        bar = widgets.HBox([stop, run, switches, self._status, right])
        bar.add_class("wb-bar").add_class("wb-actions")
        sweep = [self._controls, bar, Connection(), self._message, self._offer, *self._tables]
        super().__init__([widgets.VBox(sweep), self._details])
        self.add_class("wb-explorer")
        self._start(first)

    @property
    def table(self) -> pd.DataFrame:
        """The rows on show, as `sweep` would give them."""
        return table_of(self._results.entries if self._results else [])

    @property
    def pinned(self) -> dict[str, pd.DataFrame]:
        """The table of each pinned run, by its name."""
        return self._pins.tables

    def wait(self) -> Self:
        """Returns once the run has ended and its results are drawn. An interrupt stops the run."""
        try:
            while thread := self._thread:
                thread.join()
        except KeyboardInterrupt:
            self.stop()
            raise
        self._details.wait()
        return self

    def stop(self) -> None:
        """Keeps the rows that have finished."""
        with self._lock:
            self._stop.set()
            self._thread = None
            self._draw()

    def close(self) -> None:
        if hasattr(self, "_stop"):  # A widget is also closed when it is collected.
            self._stop.set()
        super().close()

    def __repr__(self) -> str:
        return f"<Explorer of {self._name}>"

    @property
    def _name(self) -> str:
        return self._results.request.primitive.name if self._results else "nothing"

    @property
    def _tables(self) -> list[Surface]:
        return [self._bandwidth, self._counters, self._occupancy]

    def _follow_controls(self) -> None:
        with self._lock:
            try:
                self._start(Results(self._controls.request()))
            except (ValueError, TypeError, MemoryError, BackendUnavailableError) as error:
                self._start(None)
                self._message.show(problem(error))

    def _start(self, results: Results | None) -> None:
        with self._lock:
            self._stop.set()
            self._stop, self._thread = threading.Event(), None
            self._results, self._selected = results, None
            self._message.show()
            self._controls.list_arrays()
            around = Neighbourhood(results) if results else None
            self._controls.mark_recorded(around.recorded_values() if around else {})
            self._offer.make(around)
            if not (results and results.unfinished):
                self._draw()
            elif threads_can_draw():
                arguments = (results, self._stop)
                self._thread = threading.Thread(target=self._work, args=arguments, daemon=True)
                self._thread.start()
                self._draw()
            else:
                self._work_in_the_foreground(results)

    def _work_in_the_foreground(self, results: Results) -> None:
        """No click arrives meanwhile, so it is an interrupt that stops it."""
        self._thread = threading.current_thread()
        try:
            self._draw()
            self._work(results, self._stop)
        except KeyboardInterrupt:
            self.stop()

    def _work(self, results: Results, stop: threading.Event) -> None:
        """Rows go to their own `results`, so one that comes late cannot reach a newer choice."""
        failure, drawn = None, time.monotonic()
        interval = _LONG_TABLE_SECONDS if len(results.entries) > _LONG_TABLE else 0
        try:
            for _ in results.finish(results.unfinished, stop):
                with self._lock:
                    if not stop.is_set() and time.monotonic() >= drawn + interval:
                        self._draw()
                        drawn = time.monotonic()
        except Exception as error:  # On this thread, nobody else would see it.
            failure = problem(f"{type(error).__name__}: {error}")
        with self._lock:
            if not stop.is_set():
                if failure:
                    self._message.show(failure)
                self._draw(has_ended=True)
            if self._thread is threading.current_thread():
                self._thread = None

    def _draw(self, *, has_ended: bool = False) -> None:
        results, is_running = self._results, self._thread is not None and not has_ended
        has_rows = bool(results and any(entry.row for entry in results.entries))
        usable = {"Stop": is_running, "Run": not is_running}
        for name, button in self._buttons.items():
            button.disabled = not usable.get(name, has_rows)
        if results is None:
            for surface in (self._status, *self._tables):
                surface.show()
            self._details.clear()
            return

        entries, left = results.entries, len(results.unfinished)
        first_working = next((entry for entry in entries if entry.is_ok), entries[0])
        selected = first_working if self._selected is None else entries[self._selected]
        waiting = "waiting…" if is_running else "stopped"
        bandwidth = tables.bandwidth_table(entries, selected, waiting=waiting)
        occupancy = tables.occupancy_table(entries, selected, waiting=waiting)
        self._bandwidth.show(tag("h4", "Bandwidth"), bandwidth)
        self._occupancy.show(tag("h4", "Occupancy"), occupancy)
        counters = tag("h4", "Counters"), counters_table(entries, selected)
        self._counters.show(*(counters if has_counters(entries) else ()))
        self._details.show(results, selected)
        progress = f"{len(entries) - left} of {counted(len(entries), 'row')}"
        state = "Running" if is_running else "Stopped" if left else "Finished"
        missing = 0 if is_running else len(results.missing)
        self._status.show(f"{state}: {progress}", f", {missing} missing" if missing else None)

    def _select(self, index: str) -> None:
        with self._lock:
            if self._results and int(index) < len(self._results.entries):
                self._selected = int(index)
                self._draw()

    def _run_again(self) -> None:
        """Goes on from where it stopped, or else makes every row afresh."""
        if self._results and not self._results.unfinished:
            self._results.forget()
        self._follow_controls()

    def _pin(self) -> None:
        if self._results:
            self._pins.add(self._pin_name.value, self._results)
            self._pin_name.value = ""
            self._details.choose("Pinned")

    def _download(self) -> None:
        table, gaps = self._to_export()
        self._status.download(f"{export.file_stem(self._name)}.csv", csv_text(table).encode())
        self._message.show(note(gaps) if gaps else None)

    def _save(self) -> None:
        table, gaps = self._to_export()
        try:
            path = export.save_under_data(table, self._name)
            self._message.show(note(f"Saved as {path}. {gaps}"))
        except OSError as error:
            self._message.show(problem(f"The table was not saved: {error}"))

    def _to_export(self) -> tuple[pd.DataFrame, str]:
        """The table, and a sentence on its missing rows if it has any."""
        # Copies, since the run may finish a row between the table and the count.
        entries = [*map(dataclasses.replace, self._results.entries)] if self._results else []
        missing = sum(entry.row is None for entry in entries)
        gaps = f"The file marks {missing} of its {counted(len(entries), 'row')} as missing."
        return export.whole_table(entries), gaps if missing else ""
