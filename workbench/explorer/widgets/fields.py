"""A control for one axis, which either has one value or varies over several."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import ipywidgets as widgets

from workbench.algorithms import Choice
from workbench.explorer.model.differences import cell_text
from workbench.explorer.model.request import SUGGESTED, open_fields
from workbench.measure import Configuration
from workbench.measure.sweeps.grid import every_combination
from workbench.measure.sweeps.sizes import parse_counts
from workbench.subjects import DISTRIBUTIONS, Workload

_VARIED = "(varied)"


class Field(widgets.VBox):  # type: ignore[misc]
    """A name and a `vary` box above an editor. Calls `changed` once for each thing a user does."""

    hint = ""

    def __init__(self, name: str, editor: Any, changed: Callable[[], None], *, can_vary: bool):
        self.name, self.editor = name, editor
        self.vary = widgets.Checkbox(description="vary", indent=False)
        self.vary.tooltip = f"Vary {name}"  # ipywidgets 7 refuses it as an argument.
        self._changed, self._is_muted = changed, False
        heading = [widgets.Label(name), *[self.vary] * can_vary]
        self.recorded = widgets.Label(_dom_classes=["wb-recorded-values"])
        above = widgets.HBox(heading, layout={"justify_content": "space-between"})
        classes = ["wb-field", f"wb-field-{name}"]
        super().__init__([above, editor, self.recorded], _dom_classes=classes)

    def react(self, widget: Any, adjust: Callable[[], None] = lambda: None) -> None:
        """When the user changes `widget`, lets `adjust` bring the others into line."""

        def on_change(_change: object) -> None:
            if not self._is_muted:
                with self.muted():
                    adjust()
                self._changed()

        widget.observe(on_change, "value")

    @contextmanager
    def muted(self) -> Iterator[None]:
        was_muted, self._is_muted = self._is_muted, True
        try:
            yield
        finally:
            self._is_muted = was_muted

    def enable(self, is_enabled: bool) -> None:
        self.editor.disabled = self.vary.disabled = not is_enabled

    def mark_recorded(self, values: Sequence[Any] | None) -> None:
        """Lists the values that have recorded times. None is for a view that can have none."""
        listed = self._listed(values) if values else "none"
        recorded = "" if values is None else f"recorded: {listed}"
        self.recorded.value = "; ".join(filter(None, (self.hint, recorded)))

    def _listed(self, values: Sequence[Any]) -> str:
        return ", ".join(cell_text(self.name, value) for value in sorted(values))


class Menu(Field):
    """One choice that cannot be varied."""

    def __init__(self, name: str, options: Any, value: Any, changed: Callable[[], None]) -> None:
        super().__init__(
            name, widgets.Dropdown(options=options, value=value), changed, can_vary=False
        )
        self.react(self.editor)


class ChoiceField(Field):
    """While it is varied, `chips` has a switch for each of its choices."""

    def __init__(
        self,
        name: str,
        choices: Sequence[str],
        chosen: Sequence[str],
        default: str,
        changed: Callable[[], None],
    ) -> None:
        self._choices, self._fixed = list(dict.fromkeys([*choices, *chosen, default])), default
        menu = widgets.Dropdown(options=[*self._choices, _VARIED], value=chosen[0])
        super().__init__(name, menu, changed, can_vary=True)
        self.chips = widgets.HBox(_dom_classes=["wb-bar", "wb-chips"], layout={"display": "none"})
        self.choose(chosen)
        self.react(self.vary, lambda: self._show(self.vary.value))
        self.react(self.editor, self._follow_menu)

    @cached_property
    def _switches(self) -> list[widgets.ToggleButton]:
        """Made when first needed, since the page takes a while over each new widget."""
        switches = [widgets.ToggleButton(True, description=each) for each in self._choices]
        for switch in switches:
            self.react(switch)
        return switches

    @property
    def values(self) -> list[str]:
        if not self.vary.value:
            return [self._fixed]
        return [switch.description for switch in self._switches if switch.value]

    def enable(self, is_enabled: bool) -> None:
        super().enable(is_enabled)
        self.chips.layout.display = None if is_enabled and self.vary.value else "none"

    def choose(self, values: Sequence[Any]) -> None:
        chosen = [str(value) for value in values]
        with self.muted():
            if len(chosen) == 1:
                self._fixed = chosen[0]
            else:
                for switch in self._switches:
                    switch.value = switch.description in chosen
            self._show(len(chosen) > 1)

    def _listed(self, values: Sequence[Any]) -> str:
        if not (others := [each for each in self._choices if each not in map(str, values)]):
            return "all"
        if 2 * len(others) < len(values):
            return f"all but {', '.join(others)}"
        return ", ".join(each for each in self._choices if each not in others)

    def _follow_menu(self) -> None:
        if self.editor.value != _VARIED:
            self._fixed = self.editor.value
        self._show(self.editor.value == _VARIED)

    def _show(self, is_varied: bool) -> None:
        self.vary.value = is_varied
        if is_varied and not self.chips.children:
            self.chips.children = [widgets.Label(self.name), *self._switches]
        self.editor.value = _VARIED if is_varied else self._fixed
        self.chips.layout.display = None if is_varied else "none"


class NumberField(Field):
    """Varied if it lists several numbers. Ticking `vary` fills in a few."""

    def __init__(
        self, name: str, chosen: Sequence[int], default: int, changed: Callable[[], None]
    ) -> None:
        super().__init__(name, widgets.Text(continuous_update=False), changed, can_vary=True)
        self._fixed = default
        self._suggested = SUGGESTED.get(name, [chosen[0] + 1, chosen[0] * 2])
        self.choose(chosen)
        self.react(self.vary, self._toggle)
        self.react(self.editor, self._follow_text)

    @property
    def values(self) -> list[int]:
        return parse_counts(self.name, self.editor.value)

    def choose(self, values: Sequence[int]) -> None:
        if len(values) == 1:
            self._fixed = values[0]
        with self.muted():
            self._show(values)

    def _toggle(self) -> None:
        self._show(sorted({*self._suggested, self._fixed}) if self.vary.value else [self._fixed])

    def _follow_text(self) -> None:
        try:
            values = self.values
        except ValueError:
            return  # The explorer reads them too, and shows the message.
        self.vary.value = len(values) > 1
        if len(values) == 1:
            self._fixed = values[0]

    def _show(self, values: Sequence[int]) -> None:
        self.vary.value = len(values) > 1
        self.editor.value = ", ".join(cell_text(self.name, value) for value in values)


def axis_fields(
    grid: Sequence[Configuration], changed: Callable[[], None]
) -> dict[str, ChoiceField | NumberField]:
    """A field for each axis of the grid's primitive, set to the values that the grid has."""
    primitive, rows = grid[0].primitive, [each.cells for each in grid]
    if grid[0].workload.keys is not None:
        rows = [row | {"distribution": "uniform"} for row in rows]
    left_open = dict.fromkeys(open_fields(grid), 0)
    rows = [row | left_open for row in rows]
    # None for a whole number.
    choices: dict[str, Any] = (
        {"dtype": primitive.dtypes, "size": None} if primitive.has_size else {}
    )
    if primitive.reads_input:
        choices["distribution"] = DISTRIBUTIONS
    choices |= primitive.axes
    defaults = every_combination(primitive)[0].cells  # what a field is held at, if it is varied
    for name in (name for name, usual in primitive.axes.items() if "default" in usual):
        defaults[name] = "default"
        plain = (primitive.completed(_without(name, each.workload)) for each in grid)
        if list(plain) == [each.workload for each in grid]:  # It should follow the other axes.
            rows = [row | {name: "default"} for row in rows]
    for name in (name for name in primitive.shape_axes if name in rows[0]):
        defaults[name] = rows[0][name]
        choices[name] = None if isinstance(defaults[name], int) else [defaults[name]]
    for name, default in {**primitive.problem, **vars(primitive.default)}.items():
        if isinstance(default, Choice | bool):
            choices[name] = type(default) if isinstance(default, Choice) else (False, True)
        else:
            choices[name] = None if isinstance(default, int) else [default]

    fields: dict[str, ChoiceField | NumberField] = {}
    for name, members in choices.items():
        chosen = list(dict.fromkeys(row[name] for row in rows))
        if members is None:
            fields[name] = NumberField(name, chosen, defaults[name], changed)
        else:
            texts = [*map(str, members)], [*map(str, chosen)], str(defaults[name])
            fields[name] = ChoiceField(name, *texts, changed)
    for name in left_open if "strategy" in fields else ():
        fields[name].hint = "0 leaves it to the strategy"
    return fields


def _without(axis: str, workload: Workload) -> Workload:
    options = tuple(option for option in workload.options if option[0] != axis)
    return dataclasses.replace(workload, options=options)
