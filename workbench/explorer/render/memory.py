"""The memory view: which thread touches which address, step by step, for kernels side by side."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from markupsafe import Markup

from workbench.explorer.render.markup import counted, join, note, tag
from workbench.explorer.render.memory_pictures import PAGE_STEPS, address_map, timeline
from workbench.policies import WARP_THREADS
from workbench.trace import Step
from workbench.trace.instructions import Operation, Requests
from workbench.trace.model import LINE_BYTES, SECTOR_BYTES, conflicts, sectors, useful_bytes

_LEGEND = {
    "wb-global": "global memory",
    "wb-shared": "shared memory",
    "wb-waste": "wasted bytes or bank conflicts",
    "wb-barrier": "barrier",
}


@dataclass
class Panel:
    """One kernel, and the request of it that is on show. With no steps, its remarks say why."""

    title: str
    remarks: list[str]
    kernel: str = ""
    steps: list[Step] = field(default_factory=list)
    step: int = 0
    warp: int = 0
    request: int = 0

    @property
    def warp_requests(self) -> Requests:
        requests = self.steps[self.step].requests
        return np.extract(requests["warp"] == self.warp, requests)

    def go_to(self, step: int, warp: int, request: int = 0) -> None:
        self.step = step % len(self.steps)
        warps = self.steps[self.step].requests["warp"]
        self.warp = warp if warp in warps else int(warps[0])
        self.request = request % len(self.warp_requests)

    def open_on(self, step: Step) -> None:
        """Goes to the request whose waste is most typical of the step."""
        typical = int(np.abs(step.waste - step.waste.mean()).argmin())
        warps = step.requests["warp"]
        index = np.count_nonzero(warps[:typical] == warps[typical])
        self.go_to(self.steps.index(step), int(warps[typical]), int(index))

    def draw(self, index: int) -> Markup:
        kernel = tag("small", " kernel ", tag("code", self.kernel)) if self.kernel else None
        heading = tag("h4", self.title, kernel)
        remarks = note(" ".join(self.remarks)) if self.remarks else None
        if not self.steps:
            return tag("section", heading, remarks)

        def action(step: int, warp: int, request: int = 0) -> str:
            return f"{index} {step} {warp} {request}"

        def stepper(name: str, position: str, back: str, on: str) -> Markup:
            buttons = [
                tag("button", arrow, data_action=to, data_focus=f"{index}{tip}", title=tip)
                for arrow, to, tip in (("◀", back, f"Previous {name}"), ("▶", on, f"Next {name}"))
            ]
            return tag("span", buttons, f"{name} {position}", class_="wb-stepper")

        step, requests = self.steps[self.step], self.warp_requests
        by_step = (action(self.step + move, self.warp) for move in (-1, 1))
        by_request = (action(self.step, self.warp, self.request + move) for move in (-1, 1))
        warps = np.unique(step.requests["warp"]).tolist()
        turns = ((warps.index(self.warp) + move) % len(warps) for move in (-1, 1))
        by_warp = (action(self.step, warps[turn], self.request) for turn in turns)
        page, pages = self.step // PAGE_STEPS, -(-len(self.steps) // PAGE_STEPS)
        by_page = (action((page + move) % pages * PAGE_STEPS, self.warp) for move in (-1, 1))
        return tag(
            "section",
            heading,
            timeline(self.steps, (self.step, self.warp), action),
            tag(
                "div",
                stepper("page", f"{page + 1} of {pages}", *by_page) if pages > 1 else None,
                stepper("step", f"{self.step + 1} of {len(self.steps)}", *by_step),
                stepper("warp", str(self.warp), *by_warp),
                stepper("request", f"{self.request + 1} of {len(requests)}", *by_request),
                class_="wb-steppers",
            ),
            _cost(requests[self.request : self.request + 1], step),
            address_map(requests, self.request, in_shared=step.in_shared),
            tag("p", step.source.place, " ", tag("code", step.source.text), class_="wb-source"),
            remarks,
        )


class MemoryPicture:
    """Opens on the most wasteful step of any kernel, and on the others' most similar steps.

    A step with `kind` in its name, such as "global store", comes before all others.
    """

    def __init__(self, panels: list[Panel], kind: str) -> None:
        self._panels = panels
        if every_step := [step for panel in self._panels for step in panel.steps]:
            worst = max(every_step, key=lambda step: (kind in step.name, _severity(step)))
            for panel in (panel for panel in self._panels if panel.steps):
                panel.open_on(max(panel.steps, key=partial(_similarity, worst)))

    def click(self, action: str) -> None:
        index, *position = map(int, action.split())
        if index < len(self._panels):
            self._panels[index].go_to(*position)

    def __html__(self) -> Markup:
        drawn = [panel.draw(index) for index, panel in enumerate(self._panels)]
        legend = [tag("span", tag("i", class_=kind), name) for kind, name in _LEGEND.items()]
        return join(
            tag("div", drawn, class_="wb-panels"),
            tag("p", legend, class_="wb-legend"),
            note(
                "Modelled from the emulator's trace of one block. Above, its steps from left to "
                "right: click one. Below, memory in rows of 128 bytes: a number is the lane that "
                "touches that word in this request, + is several lanes, and pale words belong to "
                "the step's other requests."
            ),
        )


def _severity(step: Step) -> tuple[float, int, bool, bool]:
    waste = float(np.sum(step.waste - 1))
    return waste, len(step.requests), step.in_shared, step.operation != Operation.LOAD


def _similarity(worst: Step, step: Step) -> tuple[object, ...]:
    same = (step is worst, step.name == worst.name, step.source == worst.source)
    near = -abs(len(step.requests) - len(worst.requests))
    return (*same, step.in_shared == worst.in_shared, near, _severity(step))


def _cost(request: Requests, step: Step) -> Markup:
    if step.in_shared:
        extra = int(conflicts(request)[0])
        headline = counted(extra, "extra pass") if extra else "No bank conflict"
        detail = "from bank conflicts" if extra else ""
        if (lanes := LINE_BYTES // int(request["bytes"][0])) < WARP_THREADS:
            groups = f"{WARP_THREADS // lanes} groups of {lanes} lanes"
            detail += f" in {groups}, which the banks serve in turn"
    else:
        count = int(sectors(request)[0])
        headline = counted(count, "sector")
        detail = f"{useful_bytes(request)[0]:,} of their {count * SECTOR_BYTES:,} bytes used"
    width = counted(int(request["bytes"][0]), "byte")
    where = tag("small", f"Warp {request['warp'][0]}, {width} a lane, {step.name}")
    return tag("p", where, tag("b", headline), " ", detail, class_="wb-cost")
