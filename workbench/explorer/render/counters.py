"""What Nsight Compute measured, beside what was modelled, and what binds a row."""

from collections.abc import Sequence

from markupsafe import Markup

from workbench.explorer.model.bundled_rows import is_counted
from workbench.explorer.model.differences import label, varied
from workbench.explorer.model.results import Entry
from workbench.explorer.render.advice import what_binds
from workbench.explorer.render.markup import brief, join, note, tag, whole
from workbench.explorer.render.tables import Cells, heading, remark, table_of_rows

_UNITS = {"dram": "DRAM", "l2": "L2", "l1": "L1", "compute": "Compute"}
_PAIRS = {  # the column of the model, by that of the counters
    "measured_occupancy": ("occupancy", "Occupancy", "%"),
    "measured_sectors_per_load": ("modelled_sectors_per_load", "Sectors", "per load"),
    "measured_sectors_per_store": ("modelled_sectors_per_store", "Sectors", "per store"),
    "measured_bank_conflicts": ("modelled_bank_conflicts", "Conflicts", "per block"),
}


def has_counters(entries: Sequence[Entry]) -> bool:
    return any(_is_counted(entry) or _reason(entry) for entry in entries)


def counters_table(entries: Sequence[Entry], selected: Entry | None = None) -> Markup:
    """Below it is a sentence on the `selected` row, or else on each."""
    reasons = dict.fromkeys(filter(None, map(_reason, entries)))
    notes = [note(f"No counters were read: {reason}") for reason in reasons]
    if not any(map(_is_counted, entries)):
        return join(notes or note("These rows have no counters: ask for them with counters=True."))
    headings = [
        *(heading(name, "% of peak") for name in _UNITS.values()),
        *(heading(name, unit) for _, name, unit in _PAIRS.values()),
        heading("Main stall", class_="wb-text"),
    ]

    def cells(entry: Entry) -> Cells:
        if not _is_counted(entry):
            return [remark("not counted", len(headings))], ""
        stall = (entry["measured_stall"] or "").replace("_", " ")
        return [
            *(tag("td", whole(entry[f"measured_{unit}_percent"])) for unit in _UNITS),
            *(_beside(entry, name, model, unit) for name, (model, _, unit) in _PAIRS.items()),
            tag("td", stall, class_="wb-words"),
        ], ""

    axes = varied(entries)
    sentences = [
        tag("p", tag("b", f"{label(entry, axes)}: "), what_binds(entry), class_="wb-binds")
        for entry in filter(_is_counted, [selected] if selected else entries)
    ]
    legend = note("Measured by Nsight Compute. Modelled figures are in brackets.")
    table = table_of_rows("wb-counters", entries, selected, headings, cells)
    return join(table, legend, sentences, notes)


def _is_counted(entry: Entry) -> bool:
    return is_counted(entry.row or {})


def _reason(entry: Entry) -> str:
    """Why it has no counters, if they were asked for."""
    if _is_counted(entry) or not (reason := (entry.live or {}).get("counters_detail")):
        return ""
    return (
        "none are recorded for these rows, and there is no GPU." if entry.recorded else str(reason)
    )


def _beside(entry: Entry, measured: str, modelled: str, unit: str) -> Markup:
    first, second = (
        ""
        if entry[name] is None
        else whole(100 * entry[name])
        if unit == "%"
        else brief(entry[name])
        for name in (measured, modelled)
    )
    return tag("td", first, tag("span", f" ({second})", class_="wb-quiet") if second else None)
