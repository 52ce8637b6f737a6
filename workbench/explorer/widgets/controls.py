"""The explorer's controls, and the request that they make."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ipywidgets as widgets

from workbench.explorer.model.nearest import View
from workbench.explorer.model.request import Request, first_view
from workbench.explorer.model.results import Results
from workbench.explorer.widgets import notebook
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
        self._first, self._on_change, self._is_muted = first.request, changed, False
        own, options = first.request.primitive, first.request.options
        gpu = first.target.model.name if first.target.device is None else _THIS_GPU
        keys = _GENERATED if first.request.keys is None else _GIVEN
        self._primitives = {own.label: own} | PRIMITIVES
        self._primitive = Menu("primitive", list(self._primitives), own.label, self._switch)
        self._gpu = Menu("gpu", self._gpus(), gpu, self._changed)
        self._keys = Menu("keys", self._arrays(), keys, self._switch)
        self._warm = widgets.ToggleButton(options.warm, description="warm L2")
        self._cub = widgets.ToggleButton(options.cub, description="beside CUB")
        self._counters = widgets.ToggleButton(options.counters, description="counters")
        self.switches = [self._warm, self._cub, self._counters]
        for switch in self.switches:
            switch.observe(lambda _: self._changed(), "value")
        self._grid = widgets.Box().add_class("wb-fields")
        # Each primitive keeps its choices while another is on show.
        grid = [entry.configuration for entry in first.entries]
        self._fields_of = {own: axis_fields(grid, self._changed)}
        self._cub_of: dict[Primitive[Any], bool] = {}
        self._shown = own
        self._lay_out()

    def request(self) -> Request:
        """Raises ValueError for text that is not a number."""
        arrays = {_GENERATED: None, _GIVEN: self._first.keys} | notebook.arrays()
        if self._keys_name not in arrays:
            raise ValueError(f"the notebook no longer has an array named {self._keys_name}")
        axes = {name: each.values for name, each in self.fields.items() if not each.editor.disabled}
        primitive = self._primitives[self._primitive.editor.value]
        if self._keys_name == _GIVEN and primitive.takes_values and "values" in self._first.axes:
            axes["values"] = self._first.axes["values"]
            del axes["value_dtype"]
        backend, gpu = self._first.backend, self._gpu.editor.value
        if gpu == _THIS_GPU:
            backend, gpu = "cuda", None
        elif _THIS_GPU in dict(self._gpu.editor.options).values():
            backend = "emulator"
        return replace(
            self._first,
            primitive=primitive,
            axes=axes,
            keys=arrays[self._keys_name],
            backend=backend,
            gpu=gpu,
            options=replace(
                self._first.options,
                warm=self._warm.value,
                cub=self._cub.value,
                counters=self._counters.value,
            ),
        )

    def list_arrays(self) -> None:
        """Offers the arrays that the notebook has now."""
        menu = self._keys.editor
        if (options := tuple(dict.fromkeys([*self._arrays(), menu.value]))) != menu.options:
            with self._keys.muted():
                value, menu.options = menu.value, options
                menu.value = value

    def mark_recorded(self, values: Mapping[str, Sequence[Any]]) -> None:
        for name, each in self.fields.items():
            each.mark_recorded(values.get(name))

    def choose(self, view: View) -> None:
        """Sets every control, as one change."""
        with self._muted():
            self._keys.editor.value = _GENERATED
            (self._gpu.editor.value,), (self._warm.value,) = view["gpu"], view["warm"]
            for name in self.fields.keys() & view.keys():
                self.fields[name].choose(view[name])
        self._changed()

    @contextmanager
    def _muted(self) -> Iterator[None]:
        was_muted, self._is_muted = self._is_muted, True
        yield
        self._is_muted = was_muted

    def _changed(self) -> None:
        if not self._is_muted:
            self._on_change()

    def _switch(self) -> None:
        self._lay_out()
        self._changed()

    def _lay_out(self) -> None:
        """Shows the chosen primitive's fields. An array of keys disables those that it fixes."""
        primitive = self._primitives[self._primitive.editor.value]
        self._cub_of[self._shown], self._shown = self._cub.value, primitive
        if primitive not in self._fields_of:
            first = first_view(primitive)
            self._fields_of[primitive] = axis_fields(first.configurations(), self._changed)
            self._cub_of[primitive] = bool(first.options.cub)
        with self._muted():
            self._cub.value = self._cub_of[primitive]
        self.fields = self._fields_of[primitive]
        self._keys_name = self._keys.editor.value if primitive.reads_input else _GENERATED
        for name in self.fields.keys() & {"dtype", "size", "distribution"}:
            self.fields[name].enable(self._keys_name == _GENERATED)
        fields: list[Field] = list(self.fields.values())
        if primitive.reads_input:
            fields.insert(list(self.fields).index("distribution") + 1, self._keys)
        self._grid.children = [self._primitive, self._gpu, *fields]
        chips = [each.chips for each in fields if isinstance(each, ChoiceField)]
        self.children = [self._grid, *chips]

    def _arrays(self) -> list[str]:
        return [_GENERATED, *[_GIVEN] * (self._first.keys is not None), *notebook.arrays()]

    def _gpus(self) -> list[tuple[str, str]]:
        models = [
            (f"{each.name.upper()} ({each.arch})" if each.products else each.arch, each.name)
            for each in GPU_MODELS
        ]
        try:
            return [(f"here: {open_cuda(self._first.device).device.name()}", _THIS_GPU), *models]
        except BackendUnavailableError:
            return models
