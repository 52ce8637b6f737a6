"""What is shown of entries besides their tables: a chart, curves, and the trace of a kernel."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from markupsafe import Markup

from workbench.explorer.model.compiled_steps import compiled_steps
from workbench.explorer.model.differences import cell_text, label, speed_of, standings, varied
from workbench.explorer.model.results import Entry
from workbench.explorer.render import charts
from workbench.explorer.render.markup import join, note
from workbench.explorer.render.memory import MemoryPicture, Panel
from workbench.explorer.render.tables import timing_note
from workbench.hardware import GpuModel
from workbench.measure import Configuration, Options
from workbench.measure.sweeps.emulation import Emulation
from workbench.measure.sweeps.station import Station
from workbench.measure.timing.trials import attempt
from workbench.subjects.operations import OperationSubject
from workbench.tables import Row, Status
from workbench.tables.printing import gist

_tracer = Station()  # A kernel that faults here would take the notebook with it.


class NothingToShowError(Exception):
    """The message says why, as a sentence."""


def speed_chart(entries: Sequence[Entry], selected: Entry | None = None) -> Markup:
    """Bars for one varied axis, and a heat map for more."""
    speed = speed_of(entries)
    speeds = pd.Series(map(speed.of, entries))
    if speeds.isna().all():
        return note("None of these rows has a time, so there is nothing to chart.")
    axes = varied(entries)
    if len(axes) == 1 or len(entries) == 1:
        speeds.index = _texts(entries, axes[-1])
        leaders = standings(entries)
        noise = np.array([entry["noise"] or 0 for entry in entries])
        is_best = [each in leaders for each in entries]
        cubs = speeds / [entry["speedup_over_cub"] or np.nan for entry in entries]
        place = _place(selected, entries)
        picture = charts.bar_chart(speeds, noise, is_best, speed.unit, place, cubs.to_numpy())
        return join(picture, timing_note(entries))

    *others, rows, columns = sorted(axes, key=lambda axis: _texts(entries, axis).nunique())
    # Long names read best down the side.
    columns, rows = sorted((rows, columns), key=lambda axis: _texts(entries, axis).str.len().max())
    down, across = _texts(entries, rows), _texts(entries, columns)
    grid = speeds.groupby([down, across]).max().unstack().reindex(down.unique())[across.unique()]
    grid = grid.rename_axis(index=rows, columns=columns)
    reduced = note(f"Each cell is the best over {' and '.join(others)}.") if others else None
    cell = None if (at := _place(selected, entries)) is None else (down[at], across[at])
    return join(charts.heat_map(grid, speed.unit, selected=cell), reduced, timing_note(entries))


def roofline_chart(entries: Sequence[Entry], selected: Entry | None = None) -> Markup:
    """Under the roofs of the fastest of them."""
    if not (placed := [entry for entry in entries if entry["percent_of_roofline"]]):
        raise NothingToShowError("A place under the roofline needs a time, and a Kernel's flops.")
    best, axes = max(placed, key=lambda entry: entry["gflop_per_s"]), varied(entries)
    points = [(entry["flops_per_byte"], entry["gflop_per_s"]) for entry in placed]
    roofs = best["copy_gb_per_s"], best["peak_gflop_per_s"]
    names = [label(entry, axes).removeprefix("kernel:") for entry in placed]
    caption = (
        f"The fastest is at {best['percent_of_roofline']:.0f}% of the {best['roof']} roof. "
        "The bytes are those that a kernel must move, not those that it does."
    )
    return join(charts.roofline(points, names, *roofs, _place(selected, placed)), note(caption))


def occupancy_chart(entry: Entry, title: str) -> Markup:
    if not (row := entry.resources):
        raise NothingToShowError(f"{title} has not been compiled, so its resources are not known.")
    point = (entry.threads, row["registers"], row["shared_bytes"])
    caption = f"{title} on {entry.gpu.arch}: each curve changes one resource from the dot."
    return join(charts.occupancy_curves(*point, entry.gpu), note(caption))


def memory_picture(chosen: Sequence[Entry], axes: Sequence[str], step: str = "") -> MemoryPicture:
    """Each entry's panel has its values of `axes` as a title."""
    panels = [_panel(entry, label(entry, axes)) for entry in chosen]
    if not any(panel.kernel for panel in panels):
        raise NothingToShowError(" ".join(f"{each.title}: {each.remarks[0]}" for each in panels))
    return MemoryPicture(panels, step)


def _panel(entry: Entry, title: str) -> Panel:
    if not (row := entry.row):
        return Panel(title, ["It has not finished, so it has no trace."])
    if row["status"] in (Status.OK, Status.UNVERIFIED):
        row = _traced(entry.configuration, entry.gpu, entry.source_hash)
    if row["status"] != Status.OK:
        return Panel(title, [f"It has no trace: {gist(row['detail'])}."])
    trace, build = row["trace"], entry.configuration.build(entry.gpu)
    steps, remarks = compiled_steps(trace, build, entry.gpu)
    remarks += [f"This is {trace.caveat}."] if trace.caveat else []
    primitive, workload = entry.configuration.primitive, entry.configuration.workload
    if isinstance(primitive, OperationSubject):  # Its accesses depend on the size.
        remarks.append(f"It is traced on {primitive.small(build.policy, workload).size:,} items.")
    remarks += [] if steps else ["It touches neither global nor shared memory."]
    return Panel(title, remarks, build.kernel, steps)


@lru_cache(maxsize=16)
def _traced(configuration: Configuration, gpu: GpuModel, _source_hash: str) -> Row:
    return attempt(
        lambda row: row.update(Emulation(configuration, gpu).trace(_tracer, Options.timeout))
    )


def _place(entry: Entry | None, entries: Sequence[Entry]) -> int | None:
    return entries.index(entry) if entry in entries else None


def _texts(entries: Sequence[Entry], axis: str) -> "pd.Index[str]":
    return pd.Index([cell_text(axis, entry.cells.get(axis)) for entry in entries], name=axis)
