"""The bandwidth and occupancy tables, and the sentences that say where their figures are from."""

from collections.abc import Callable, Sequence
from textwrap import shorten

from markupsafe import Markup

from workbench.explorer.model.differences import cell_text, speed_of, standings, varied
from workbench.explorer.model.results import Entry
from workbench.explorer.render.advice import what_would_lift
from workbench.explorer.render.markup import brief, join, note, problem, significant, tag, whole
from workbench.subjects.operations import OperationSubject
from workbench.tables import Status

_MODELLED = {
    "modelled_sectors_per_load": ("Sectors", "per load"),
    "modelled_sectors_per_store": ("Sectors", "per store"),
    "modelled_bank_conflicts": ("Conflicts", "per block"),
    "modelled_barriers": ("Barriers", "per block"),
}
_RATES = {"gflop_per_s": ("Arithmetic", "GFLOP/s"), "items_per_s": ("Items", "G/s")}
_BADGES = {"best": "best", "tied": "≈ best"}

Cells = tuple[list[Markup], str]  # a row's cells after its axes, and its class


def bandwidth_table(
    entries: Sequence[Entry], selected: Entry | None = None, *, waiting: str = "not run"
) -> Markup:
    """Rows can be clicked if one is `selected`. One with no result shows `waiting`."""
    best = standings(entries)
    modelled = [name for name in _MODELLED if any(each[name] is not None for each in entries)]
    has_cub = any(entry["cub_status"] for entry in entries)
    speed = speed_of(entries)
    rates = [heading(*_RATES[speed.column])] if speed.column in _RATES else []
    yardstick, title = "percent_of_copy", ("Against a copy", "% of its GB/s")
    if speed.column == "gflop_per_s":
        roofs = " or ".join(sorted({entry["roof"] for entry in entries if entry["roof"]}))
        yardstick = "percent_of_roofline"
        title = "Against the roofline", f"% of the {roofs or 'lower'} roof"
    full_scale = max([100, *(entry[yardstick] or 0 for entry in entries)])
    headings = [
        heading("Time", "ms"),
        heading("Noise", "± %"),
        *rates,
        heading("Moved", "GB/s"),
        heading(*title, class_="wb-text"),
        tag("th"),
        *([heading("Speed", "\N{MULTIPLICATION SIGN}\N{NBSP}CUB")] if has_cub else []),
    ]
    timed_width = len(headings)
    headings += [heading(*_MODELLED[name]) for name in modelled]

    def cells(entry: Entry) -> Cells:
        if not entry.is_ok:
            return _not_ok(entry, len(headings), waiting)
        model = [tag("td", brief(entry[name])) for name in modelled]
        if not entry["time_ms"]:
            return [remark("not recorded", timed_width), *model], ""
        standing, share = best.get(entry), entry[yardstick]
        figures = [
            significant(entry["time_ms"]),
            f"{100 * entry['noise']:.1f}",
            *[significant(speed.of(entry))] * len(rates),
            significant(entry["gb_per_s"]),
            _meter(share, full_scale, mark=100) if share else "",
            tag("span", _BADGES[standing], class_="wb-badge") if standing else "",
        ]
        if has_cub:
            figures.append(significant(entry["speedup_over_cub"]) or "none")
        return [*(tag("td", each) for each in figures), *model], f"wb-{standing}" * bool(standing)

    above = tag(
        "tr",
        tag("th", colspan=len(varied(entries)) + timed_width, class_="wb-group"),
        tag("th", tag("span", "modelled"), colspan=len(modelled), class_="wb-group"),
    )
    table = table_of_rows(
        "wb-bandwidth", entries, selected, headings, cells, above if modelled else None
    )
    return join(table, timing_note(entries))


def occupancy_table(
    entries: Sequence[Entry], selected: Entry | None = None, *, waiting: str = "not run"
) -> Markup:
    headings = [
        heading("Registers", "per thread"),
        heading("Shared", "bytes"),
        heading("Local", "bytes"),
        heading("Spills", "bytes"),
        heading("Blocks", "per SM"),
        heading("Occupancy", "%", class_="wb-text"),
        heading("Limiter", class_="wb-text"),
        heading("What would lift it", class_="wb-text"),
    ]

    def cells(entry: Entry) -> Cells:
        if not (row := entry.resources):
            reason = entry["detail"] if entry.is_ok else _status_text(entry) or waiting
            return [remark(reason, len(headings))], ""
        counts = ("registers", "shared_bytes", "local_bytes", "spill_bytes", "blocks_per_sm")
        advice = what_would_lift(entry.threads, row["registers"], row["shared_bytes"], entry.gpu)
        limiter = row["limiter"].replace("_", " ").replace("+", " + ")
        return [
            *(tag("td", whole(row.get(name))) for name in counts),
            tag("td", _meter(100 * row["occupancy"], 100)),
            *(tag("td", words, class_="wb-words") for words in (limiter, advice)),
        ], ""

    table = table_of_rows("wb-occupancy", entries, selected, headings, cells)
    return join(table, _resources_note(entries))


def timing_note(entries: Sequence[Entry]) -> Markup:
    """Which GPU the times are from, and when."""
    dates: dict[tuple[str, str], set[str]] = {}
    for entry in (entry for entry in entries if entry["time_ms"]):
        dates.setdefault((entry["origin"], entry["gpu"]), set()).add(entry["date"][:10])
    sentences = [
        f"{origin.capitalize()} on an {gpu}, {' and '.join(sorted(days))}."
        for (origin, gpu), days in dates.items()
    ]
    if any(entry.is_outdated for entry in entries):
        sentences.append("The CUDA source has changed since.")
    if any(entry.is_ok and not entry["time_ms"] for entry in entries):
        sentences.append("Rows that are not recorded were checked in the emulator, and not timed.")
    remarks = dict.fromkeys(entry["detail"] for entry in entries if entry["time_ms"])
    sentences += [f"Beware: {each}." for each in remarks if each][:1]
    sentences += dict.fromkeys(filter(None, map(_on_cub, entries)))
    primitives = dict.fromkeys(entry.configuration.primitive for entry in entries)
    for primitive in primitives:
        if (rounds := getattr(primitive, "timed_rounds", 1)) > 1:
            subject = f"In {primitive.name}, each" if len(primitives) > 1 else "Each"
            sentences.append(
                f"{subject} item is read once, but worked on and counted {rounds} times."
            )
    if any(entry["throttled"] for entry in entries):
        sentences.append("The GPU was throttled during some rows.")
    return note(" ".join(sentences))


def _on_cub(entry: Entry) -> str:
    """Which CUB was timed and how it departed from the policy, or else why it has no time."""
    row = (entry.row if entry["cub_status"] else entry.live) or {}
    if entry["origin"] == "recorded" and row.get("cub_status") == Status.UNVERIFIED:
        return "CUB runs only on a GPU, and its time was not recorded for every row."
    peer = row["cub_version"] if row.get("cub_time_ms") else "CUB"
    if detail := row.get("cub_detail"):
        return f"Beside {peer}: {shorten(detail, 200)}."
    return f"Beside {peer}." if row.get("cub_time_ms") else ""


def _resources_note(entries: Sequence[Entry]) -> Markup:
    sources = {
        "measured": "From the kernel as loaded on the {gpu}.",
        "recorded": "Recorded on an {gpu}.",
        "emulated": "Compiled here by {compiler} for {arch}.",
    }
    rows = ((entry.resources, entry.gpu.arch) for entry in entries)
    found = (sources[row["origin"]].format(**row | {"arch": arch}) for row, arch in rows if row)
    kernels = dict.fromkeys(
        row["kernel"]
        for entry in entries
        if isinstance(entry.configuration.primitive, OperationSubject) and (row := entry.resources)
    )
    main = [f"Each row's figures are its main kernel's: {', '.join(kernels)}."] if kernels else []
    return note(" ".join([*main, *dict.fromkeys(found)]))


def table_of_rows(
    name: str,
    entries: Sequence[Entry],
    selected: Entry | None,
    headings: list[Markup],
    cells: Callable[[Entry], Cells],
    above: Markup | None = None,
) -> Markup:
    axes, rows = varied(entries), []
    for index, entry in enumerate(entries):
        own, kind = cells(entry)
        names = (cell_text(axis, entry.cells.get(axis)) for axis in axes)
        first = [tag("td", _breakable(each), class_="wb-text") for each in names]
        # Tab stops at the selected row alone, and the arrow keys go on from it.
        stop = 0 if entry is selected else -1
        clickable = (
            {"data_action": index, "data_focus": index, "tabindex": stop} if selected else {}
        )
        kind += " wb-selected" * (entry is selected)
        rows.append(tag("tr", first, own, class_=kind.strip() or None, **clickable))
    titles = (_title(axis, entries) for axis in axes)
    names_of_axes = [heading(title, class_="wb-text") for title in titles]
    name += " wb-crowded" * (len(axes) > 2 or len(axes) + len(headings) > 11)
    head = tag("thead", above, tag("tr", names_of_axes, headings))
    return tag("div", tag("table", head, tag("tbody", rows), class_=name), class_="wb-scroll")


def _title(axis: str, entries: Sequence[Entry]) -> str:
    """An axis of the user's keeps its letter case, which may tell it from another."""
    if axis == "gpu":
        return "GPU"
    is_own = not axis.islower() or any(axis in e.configuration.primitive.problem for e in entries)
    return axis if is_own else axis.replace("_", " ").capitalize()


def _breakable(text: str) -> Markup | str:
    """A long name may break after an underscore, where its table is crowded."""
    if len(text) <= 12:
        return text
    return tag("span", Markup("_<wbr>").join(text.split("_")), class_="wb-wraps")


def heading(name: str, unit: str | None = None, class_: str | None = None) -> Markup:
    return tag("th", name, tag("small", unit) if unit else None, class_=class_)


def _meter(value: float, full_scale: float, mark: float | None = None) -> Markup:
    bar = tag("i", style=f"width: {100 * value / full_scale:.1f}%")
    line = tag("b", style=f"left: {100 * mark / full_scale:.1f}%") if mark else None
    number = brief(value) if value < 10 else whole(value)
    return tag(
        "div", tag("span", number), tag("div", bar, line, class_="wb-track"), class_="wb-meter"
    )


def remark(text: object, width: int) -> Markup:
    return tag("td", text, colspan=width, class_="wb-words wb-quiet")


def _status_text(entry: Entry) -> str:
    return str(entry["status"] or "").replace("_", " ")


def _not_ok(entry: Entry, width: int, waiting: str) -> Cells:
    if not entry.row:
        return [remark(waiting, width)], ""
    badge, detail = tag("span", _status_text(entry), class_="wb-badge"), entry["detail"] or ""
    if entry["status"] == Status.COMPILE_ERROR or "\n" in detail:
        summary = tag("summary", badge, "the compiler's message", data_focus=f"message {id(entry)}")
        content: list[object] = [tag("details", summary, problem(detail))]
    else:
        content = [badge, detail]
    return [tag("td", content, colspan=width, class_="wb-words")], "wb-failed"
