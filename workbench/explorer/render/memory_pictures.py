"""The memory view's two pictures: a block's steps in time, and one request's addresses."""

from collections import defaultdict
from collections.abc import Callable, Collection

import numpy as np
from markupsafe import Markup

from workbench.explorer.render.markup import tag
from workbench.policies import WARP_THREADS
from workbench.trace import Step
from workbench.trace.instructions import Requests, active_lanes
from workbench.trace.model import BANK_BYTES, BANKS, LINE_BYTES, SECTOR_BYTES, bank_loads

PAGE_STEPS = 32  # of the timeline, so that a step is never narrower than a word of the map
_CELL = 12
_MARGIN = 44  # for the labels on the left
_WIDTH = _MARGIN + BANKS * _CELL + 2
_HEADER = 14
_SECTOR_WORDS = SECTOR_BYTES // BANK_BYTES


def timeline(
    steps: list[Step], chosen: tuple[int, int], action: Callable[[int, int], str]
) -> Markup:
    """A column for each step of the chosen one's page, a row for each warp, and the barriers."""
    warps = 1 + max(int(step.requests["warp"].max()) for step in steps)
    first = chosen[0] - chosen[0] % PAGE_STEPS
    width, height = BANKS * _CELL / min(len(steps), PAGE_STEPS), 10 if warps < 8 else 8
    gap = 1
    shapes = [
        _label(_MARGIN - 5, 10, "warp 0", "end"),
        _label(_MARGIN - 5, warps * height + 2, warps - 1, "end") if warps > 2 else None,
    ]
    for column, step in enumerate(steps[first : first + PAGE_STEPS], first):
        x, waste = _MARGIN + (column - first) * width, step.waste
        for warp in np.unique(step.requests["warp"]).tolist():
            # A little waste, such as one sector more for a misaligned run, is not marked.
            wasteful = waste[step.requests["warp"] == warp].mean() >= 1.5
            kind = "wb-waste" if wasteful else "wb-shared" if step.in_shared else "wb-global"
            box = (x + gap / 2, 2 + warp * height, width - gap, height - gap)
            tip = tag("title", f"Step {column + 1}, warp {warp}: {step.name}")
            shapes.append(_box(*box, tip, class_=kind, data_action=action(column, warp)))
        if column and step.phase != steps[column - 1].phase:
            shapes.append(_box(x - 0.6, 0, 1.2, warps * height + 3, class_="wb-barrier"))
    column, warp = chosen
    box = (_MARGIN + (column - first) * width, 1.5 + warp * height, width, height)
    return _svg(warps * height + 5, shapes, _box(*box, class_="wb-outline"), name="wb-timeline")


def address_map(requests: Requests, current: int, *, in_shared: bool) -> Markup:
    """Memory in rows of 128 bytes. Words that the current request touches show their lane; those
    of the warp's other requests are pale."""
    request = requests[current : current + 1]
    touched, others = _lanes_by_word(request), _lanes_by_word(requests[:256])
    needed = {word // BANKS for word in touched}
    spare = sorted({word // BANKS for word in others} - needed, key=lambda n: abs(n - min(needed)))
    lines = sorted([*needed, *spare[: max(18 - len(needed), 0)]])
    tops = {line: _HEADER + row * _CELL for row, line in enumerate(lines)}
    bottom = _HEADER + len(lines) * _CELL

    def corner(word: int) -> tuple[int, int]:
        return _MARGIN + word % BANKS * _CELL, tops[word // BANKS]

    shapes = [_label(_MARGIN - 5, 9, "byte", "end")]
    for line, top in tops.items():
        shapes.append(_label(_MARGIN - 5, top + 9, f"{line * LINE_BYTES:,}", "end"))
        shapes.append(_box(_MARGIN, top, BANKS * _CELL - 1, _CELL - 1, class_="wb-unused"))
    # One box for all the banks of a wide word. Words are aligned, so none crosses a row.
    span = max(int(request["bytes"][0]) // BANK_BYTES, 1)
    for word, lanes in (others | touched).items():
        if word // BANKS in tops and word % span == 0:
            shapes.append(_word(*corner(word), span * _CELL - 1, lanes, is_current=word in touched))

    if in_shared:
        return _svg(bottom + _CELL + 3, shapes, _banks(request, span, bottom), name="wb-addresses")
    return _svg(bottom + 2, shapes, _sectors(touched, corner), name="wb-addresses")


def _sectors(touched: Collection[int], corner: Callable[[int], tuple[int, int]]) -> list[Markup]:
    """Outlines the sectors of these words, and marks their unused words."""
    shapes = [
        _label(_MARGIN + (sector + 0.5) * _SECTOR_WORDS * _CELL, 9, f"sector {sector}")
        for sector in range(LINE_BYTES // SECTOR_BYTES)
    ]
    for first in {word - word % _SECTOR_WORDS for word in touched}:
        wasted = (word for word in range(first, first + _SECTOR_WORDS) if word not in touched)
        shapes += [_box(*corner(word), _CELL - 1, _CELL - 1, class_="wb-waste") for word in wasted]
        x, y = corner(first)
        shapes.append(_box(x - 0.5, y - 0.5, _SECTOR_WORDS * _CELL, _CELL, class_="wb-sector"))
    return shapes


def _banks(request: Requests, span: int, bottom: int) -> list[Markup]:
    """Numbers the banks above the map, and below it counts the passes of each `span` of them."""
    shapes = [_label(_MARGIN - 5, bottom + 10, "passes", "end")]
    loads, width = bank_loads(request)[0].max(axis=0).tolist(), span * _CELL
    for bank in range(0, BANKS, span):
        x, passes = _MARGIN + bank * _CELL, loads[bank]
        if bank % 8 == 0:
            shapes.append(_label(x, 9, f"bank {bank}", "start"))
        if passes:
            shapes.append(_label(x + width / 2 - 0.5, bottom + 10, passes))
        if passes > 1:
            height = bottom - _HEADER + _CELL + 1
            shapes.append(_box(x - 0.5, _HEADER - 0.5, width, height, class_="wb-conflict"))
    return shapes


def _lanes_by_word(requests: Requests) -> dict[int, list[int]]:
    lanes = defaultdict(list)
    for index, lane in np.argwhere(active_lanes(requests)).tolist():
        offset, size = int(requests["offsets"][index, lane]), int(requests["bytes"][index])
        for word in range(offset // BANK_BYTES, (offset + size - 1) // BANK_BYTES + 1):
            lanes[word].append(lane)
    return lanes


def _word(x: int, y: int, width: int, lanes: list[int], *, is_current: bool) -> Markup:
    colour = f"hsl({200 + 130 * lanes[0] // WARP_THREADS} 62% 44%)"
    if not is_current:
        return _box(x, y, width, _CELL - 1, fill=colour, class_="wb-pale")
    return tag(
        "g",
        tag("title", f"lane {', '.join(map(str, lanes))}"),
        _box(x, y, width, _CELL - 1, fill=colour),
        tag("text", lanes[0] if len(lanes) == 1 else "+", x=x + width / 2, y=y + 8.3),
        class_="wb-lane",
    )


def _box(x: float, y: float, width: float, height: float, *inside: object, **more: str) -> Markup:
    sides = {"x": x, "y": y, "width": width, "height": height}
    return tag("rect", *inside, **{name: f"{side:.4g}" for name, side in sides.items()}, **more)


def _label(x: float, y: float, text: object, anchor: str = "middle") -> Markup:
    return tag("text", text, x=f"{x:g}", y=f"{y:g}", text_anchor=anchor, class_="wb-label")


def _svg(height: float, *shapes: object, name: str) -> Markup:
    return tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {height:g}", class_=name, role="img")
