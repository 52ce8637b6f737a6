"""The explorer's controls, and the request that they spell."""

import dataclasses
from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
import numpy as np
from IPython.core.getipython import get_ipython

from workbench.algorithms import Choice
from workbench.explorer.fields import ChoiceField, Field, Menu, NumberField
from workbench.explorer.request import SUGGESTED, Request, default_axes
from workbench.explorer.results import Results
from workbench.hardware import GPU_MODELS
from workbench.measure import Configuration
from workbench.primitives import DISTRIBUTIONS, PRIMITIVES
from workbench.runtime import BackendUnavailableError, open_cuda

_GENERATED, _GIVEN = "(generated)", "(the keys given)"
_THIS_GPU = "this"


class Controls(widgets.VBox):  # type: ignore[misc]
    """Starts as `first` says, and calls `changed` after each thing that the user does."""

    def __init__(self, first: Results, changed: Callable[[], None]) -> None:
        super().__init__()
        self._first, self._changed = first.request, changed
        own = first.request.primitive
        self._primitives = {own.label: own} | PRIMITIVES
        self._primitive = Menu("primitive", list(self._primitives), own.label, self._switch)
        here = first.target.device is not None
        self._gpu = Menu(
            "gpu", self._gpus(), _THIS_GPU if here else first.target.model.name, changed
        )
        is_given = first.request.keys is not None
        self._keys = Menu("keys", self._arrays(), _GIVEN if is_given else _GENERATED, self._rekey)
        options = first.request.options
        self._options = {
            "warm": widgets.ToggleButton(options.warm, description="warm L2"),
            "cub": widgets.ToggleButton(options.cub, description="beside CUB"),
        }
        for switch in self._options.values():
            switch.observe(lambda _: changed(), "value")
        self._lay_out([entry.configuration for entry in first.entries])

    def request(self) -> Request:
        """Raises ValueError for text that is not a number."""
        keys = self._chosen_keys()
        axes = {name: each.values for name, each in self.fields.items() if not each.editor.disabled}
        flags = {name: switch.value for name, switch in self._options.items()}
        backend: str | None = "cuda"
        gpu = None
        if (model := self._gpu.editor.value) != _THIS_GPU:
            has_gpu = _THIS_GPU in dict(self._gpu.editor.options).values()
            backend, gpu = "emulator" if has_gpu else self._first.backend, model
        return dataclasses.replace(
            self._first,
            primitive=self._primitives[self._primitive.editor.value],
            axes=axes,
            keys=keys,
            backend=backend,
            gpu=gpu,
            options=dataclasses.replace(self._first.options, **flags),
        )

    def list_arrays(self) -> None:
        """Offers the arrays that the notebook has now."""
        menu = self._keys.editor
        if (options := tuple(dict.fromkeys([*self._arrays(), menu.value]))) != menu.options:
            with self._keys.quietly():
                value, menu.options = menu.value, options
                menu.value = value

    def _switch(self) -> None:
        primitive = self._primitives[self._primitive.editor.value]
        self._lay_out(Request(primitive, default_axes(primitive)).configurations())
        self._changed()

    def _rekey(self) -> None:
        self._enable()
        self._changed()

    def _lay_out(self, grid: list[Configuration]) -> None:
        primitive, rows = grid[0].primitive, [each.cells for each in grid]
        if grid[0].workload.keys is not None:
            rows = [row | {"distribution": "uniform"} for row in rows]
        choices: dict[str, Any] = {"dtype": primitive.dtypes, "size": None}
        choices["distribution"] = list(DISTRIBUTIONS)
        for name, default in vars(primitive.default).items():
            is_number = not isinstance(default, Choice | bool)
            members = type(default) if isinstance(default, Choice) else (False, True)
            choices[name] = None if is_number else [str(member) for member in members]

        self.fields: dict[str, ChoiceField | NumberField] = {}
        for name, listed in choices.items():
            chosen = list(dict.fromkeys(row[name] for row in rows))
            if listed is None:
                suggested = SUGGESTED.get(name, [chosen[0] + 1, chosen[0] * 2])
                self.fields[name] = NumberField(name, suggested, chosen, self._changed)
            elif name != "distribution" or primitive.reads_input:
                self.fields[name] = ChoiceField(name, listed, [*map(str, chosen)], self._changed)
        self._reads_input = primitive.reads_input
        self._enable()

        fields: list[Field] = list(self.fields.values())
        if primitive.reads_input:
            fields.insert(3, self._keys)
        grid_box = widgets.Box([self._primitive, self._gpu, *fields]).add_class("wb-fields")
        chips = [each.chips for each in fields if isinstance(each, ChoiceField)]
        self.children = [grid_box, *chips]

    @property
    def switches(self) -> list[Any]:
        return list(self._options.values())

    def _enable(self) -> None:
        is_generated = not self._reads_input or self._keys.editor.value == _GENERATED
        for name in self.fields.keys() & {"dtype", "size", "distribution"}:
            self.fields[name].enable(is_generated)

    def _chosen_keys(self) -> Any:
        name = self._keys.editor.value
        if name == _GENERATED or not self._reads_input:
            return None
        if name == _GIVEN:
            return self._first.keys
        if (keys := _notebook_arrays().get(name)) is None:
            raise ValueError(f"the notebook no longer has an array named {name}")
        return keys

    def _arrays(self) -> list[str]:
        return [_GENERATED, *[_GIVEN] * (self._first.keys is not None), *_notebook_arrays()]

    def _gpus(self) -> list[tuple[str, str]]:
        models = [
            (f"{model.name.upper()} ({model.arch})", model.name)
            if model.products
            else (model.arch, model.name)
            for model in GPU_MODELS
        ]
        try:
            return [(f"here: {open_cuda(self._first.device).device.name()}", _THIS_GPU), *models]
        except BackendUnavailableError:
            return models


def _notebook_arrays() -> dict[str, Any]:
    shell = get_ipython()
    return {
        name: value
        for name, value in list(shell.user_ns.items() if shell else ())
        if isinstance(value, np.ndarray) and not name.startswith("_")
    }
