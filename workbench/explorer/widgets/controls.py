"""The explorer's controls, and the request that they spell."""

import dataclasses
from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
import numpy as np
from IPython.core.getipython import get_ipython

from workbench.explorer.model.request import Request, default_axes
from workbench.explorer.model.results import Results
from workbench.explorer.widgets.fields import ChoiceField, Field, Menu, axis_fields
from workbench.hardware import GPU_MODELS
from workbench.runtime import BackendUnavailableError, open_cuda
from workbench.subjects import PRIMITIVES, Primitive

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
        self._grid = widgets.Box().add_class("wb-fields")
        # Each primitive keeps its choices while another is on show.
        self._fields_of = {own: axis_fields([e.configuration for e in first.entries], changed)}
        self._lay_out(own)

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
            keys_name="keys" if self._keys.editor.value == _GIVEN else self._keys.editor.value,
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
        if primitive not in self._fields_of:
            first_view = Request(primitive, default_axes(primitive)).configurations()
            self._fields_of[primitive] = axis_fields(first_view, self._changed)
        self._lay_out(primitive)
        self._changed()

    def _rekey(self) -> None:
        self._enable()
        self._changed()

    def _lay_out(self, primitive: Primitive[Any]) -> None:
        self.fields, self._reads_input = self._fields_of[primitive], primitive.reads_input
        self._enable()
        fields: list[Field] = list(self.fields.values())
        if primitive.reads_input:
            fields.insert(list(self.fields).index("distribution") + 1, self._keys)
        self._grid.children = [self._primitive, self._gpu, *fields]
        chips = [each.chips for each in fields if isinstance(each, ChoiceField)]
        self.children = [self._grid, *chips]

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
