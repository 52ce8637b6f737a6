"""Matplotlib charts as inline SVG whose text and lines follow the notebook's theme."""

import io
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from workbench.explorer.render.markup import significant, tag
from workbench.hardware import GpuModel, occupancy

BLUE, GREEN, ORANGE, GREY = "#3584d6", "#2e9e66", "#e8731a", "#8a9099"
_INK = "#010203"  # stands for the theme's text colour
_LUMINANCE = (0.3, 0.59, 0.11, 0)  # of red, green, blue and alpha
_STYLE: dict[Any, Any] = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
    "axes.edgecolor": GREY,
    "axes.facecolor": "none",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "figure.facecolor": "none",
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "text.parse_math": False,
}
_SELECTED = {"edgecolor": ORANGE, "linewidth": 2, "clip_on": False, "label": "selected row"}
_drawing = threading.Lock()  # Matplotlib's settings are global.


def _chart(height: float, draw: Callable[[Any], None]) -> Markup:
    """What `draw` puts on a figure that is as wide as the tables."""
    from matplotlib import style  # This takes a second, so it waits for the first chart.
    from matplotlib.figure import Figure

    svg = io.StringIO()
    with _drawing, style.context(["default", _STYLE]):
        figure = Figure((8.6, height), layout="constrained")
        draw(figure)
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Type")))
    text = svg.getvalue()
    inline = text[text.index("<svg") :].replace(f": {_INK}", ": currentColor")
    return tag("div", Markup(inline), class_="wb-chart")


def _legend(figure: Any, *marks: Any) -> None:
    """Of those marks that are there. Each has its label."""
    if handles := [mark for mark in marks if mark is not None]:
        figure.legend(handles=handles, loc="outside upper right", ncols=len(handles))


def _swatch(colour: str, label: str) -> Any:
    from matplotlib.patches import Patch

    return Patch(color=colour, label=label)


def bar_chart(
    values: "pd.Series[float]",
    noise: Any,
    is_best: Sequence[bool],
    unit: str,
    selected: int | None,
    cubs: Any,
) -> Markup:
    """Labelled bars, from the top down, with a mark at each of `cubs`. A NaN leaves a gap."""

    def draw(figure: Any) -> None:
        axes, places, lengths = figure.subplots(), range(len(values)), values.fillna(0).to_numpy()
        colours = [GREEN if best else BLUE for best in is_best]
        bars = axes.barh(places, lengths, 0.66, xerr=lengths * noise, color=colours, ecolor=_INK)
        axes.bar_label(bars, [significant(value) for value in values], padding=4)
        marks = None
        if not np.isnan(cubs).all():  # At the bars' lower edge, clear of their labels.
            marks = axes.scatter(cubs, np.add(places, 0.33), marker="^", color=_INK, label="CUB")
        axes.set_yticks(places, values.index)
        axes.tick_params(axis="y", length=0)
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.margins(x=0.16)
        axes.set(xlabel=unit, ylabel=values.index.name, ylim=(len(values) - 0.5, -0.5))
        band = None
        if selected is not None:
            band = axes.axhspan(selected - 0.47, selected + 0.47, fill=False, **_SELECTED)
        bars.errorbar.set_label("noise")
        kinds = {GREEN: "fastest, to within noise", BLUE: "slower" if any(is_best) else "speed"}
        swatches = (_swatch(colour, kinds[colour]) for colour in kinds if colour in colours)
        _legend(figure, *swatches, bars.errorbar, marks, band)

    return _chart(1.05 + 0.27 * max(len(values), 3), draw)


def heat_map(
    values: pd.DataFrame,
    unit: str,
    formatter: Callable[[float], str] = significant,
    *,
    are_ratios: bool = False,
    selected: tuple[str, str] | None = None,
) -> Markup:
    """The colours start from 0, so that a small difference looks small. Ratios diverge at 1.

    `selected` is the names of a row and a column.
    """
    ratios = {"cmap": "RdBu", "norm": "log", "vmin": 1 / 5, "vmax": 5}

    def draw(figure: Any) -> None:
        axes, cells = figure.subplots(), values.to_numpy(float)
        mesh = axes.pcolormesh(cells, **(ratios if are_ratios else {"cmap": "viridis", "vmin": 0}))
        is_light = mesh.to_rgba(cells) @ _LUMINANCE > 0.52
        for (row, column), value in np.ndenumerate(cells):
            ink = _INK if np.isnan(value) else "black" if is_light[row, column] else "white"
            text = "\N{EN DASH}" if np.isnan(value) else formatter(value)
            axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=ink)
        is_crowded = max(len(str(name)) for name in values.columns) * values.shape[1] > 70
        slant = {"rotation": 20, "ha": "right"} if is_crowded else {}
        axes.set_xticks(np.arange(values.shape[1]) + 0.5, values.columns, **slant)
        axes.set_yticks(np.arange(values.shape[0]) + 0.5, values.index)
        axes.set(xlabel=values.columns.name, ylabel=values.index.name)
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        ticks = [0.25, 0.5, 1, 2, 4] if are_ratios else None
        bar = figure.colorbar(mesh, label=unit, aspect=12, pad=0.02, format="{x:,g}", ticks=ticks)
        bar.minorticks_off()
        if selected:
            y, x = list(values.index).index(selected[0]), list(values.columns).index(selected[1])
            corners = [x, x + 1, x + 1, x], [y, y, y + 1, y + 1]
            _legend(figure, *axes.fill(*corners, fill=False, **_SELECTED))

    return _chart(1.2 + 0.25 * bool(selected) + 0.32 * max(len(values), 3), draw)


def roofline(
    points: Sequence[tuple[float, float]],
    names: Sequence[str],
    gb_per_s: float,
    gflop_per_s: float,
    selected: int | None = None,
) -> Markup:
    """Each point is FLOP per byte and GFLOP/s, under a roof of the memory's and the peak speed."""
    intensities, speeds = np.transpose(points)
    ridge = gflop_per_s / gb_per_s
    corners = np.array([min(ridge / 30, *intensities / 3), ridge, 3 * max(ridge, *intensities)])

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        axes.loglog(corners, np.minimum(corners * gb_per_s, gflop_per_s), color=GREY)
        colours = [GREEN if speed == speeds.max() else BLUE for speed in speeds]
        axes.scatter(intensities, speeds, color=colours, zorder=3)
        ring = None
        if selected is not None:
            ring = axes.scatter(*points[selected], s=130, facecolor="none", **_SELECTED)
        others = _swatch(BLUE, "slower") if BLUE in colours else None
        _legend(figure, _swatch(GREEN, "fastest"), others, ring)
        beside = {"xytext": (-9, 0), "textcoords": "offset points", "ha": "right", "va": "center"}
        above = np.inf
        for index in np.argsort(-speeds):  # From the top down, each name that has room.
            if speeds[index] < above / 1.3:
                axes.annotate(names[index], points[index], **beside)
                above = speeds[index]
        for text, x, side in (
            (f"a copy: {gb_per_s:,.0f} GB/s", corners[0], {"xytext": (8, -6), "va": "top"}),
            (f"peak: {gflop_per_s:,.0f} GFLOP/s", ridge, {"xytext": (0, 4)}),
        ):
            axes.annotate(text, (x, x * gb_per_s), textcoords="offset points", **side)
        axes.margins(x=0, y=0.15)
        axes.set(xlabel="FLOP per byte", ylabel="GFLOP/s")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(lambda value, _: significant(value, 1))
            axis.set_minor_formatter("")

    return _chart(3.25, draw)


def occupancy_curves(threads: int, registers: int, shared_bytes: int, gpu: GpuModel) -> Markup:
    """Occupancy as each resource varies alone, with the kernel's own point marked."""
    point = {"threads": threads, "registers": registers, "shared_bytes": shared_bytes}
    shared_range = range(0, gpu.max_shared_bytes, 512)
    curves = {
        "threads": ("threads per block", range(32, 1025, 32), 1),
        "registers": ("registers per thread", range(16, 256), 1),
        "shared_bytes": ("shared memory per block (KiB)", shared_range, 1024),
    }

    def share(**changed: int) -> float:
        return occupancy(**point | changed, gpu=gpu).occupancy

    def draw(figure: Any) -> None:
        panels = figure.subplots(1, 3, sharey=True)
        for axes, (name, (label, span, unit)) in zip(panels, curves.items(), strict=True):
            amounts = sorted({*span, point[name]})
            shares = [share(**{name: amount}) for amount in amounts]
            axes.step(np.divide(amounts, unit), shares, where="pre", color=BLUE)
            axes.plot(point[name] / unit, share(), "o", color=ORANGE, clip_on=False, zorder=3)
            axes.set(xlabel=label, xlim=(0, None), ylim=(0, 1.05))
            axes.set_title(f"now {point[name] / unit:.4g}")
            axes.grid(axis="y", color=GREY, alpha=0.25)
        panels[0].set_ylabel("occupancy")
        panels[0].yaxis.set_major_formatter("{x:.0%}")

    return _chart(2.4, draw)
