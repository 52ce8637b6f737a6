"""The one custom widget: clickable HTML that can also hand the browser a file."""

import sys
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import anywidget
import traitlets

from workbench.explorer.render.markup import STYLE, join

_FADED = '<div class="wb-faded" inert>'


def threads_can_draw() -> bool:
    """Colab's page gets a widget's changes only from a cell or a callback that is running."""
    return "google.colab" not in sys.modules


class Surface(anywidget.AnyWidget):
    """Calls `on_action` with the `data-action` of whatever is clicked."""

    _esm = files(__package__).joinpath("surface.js").read_text("utf-8")
    _css = STYLE
    html = traitlets.Unicode().tag(sync=True)

    def __init__(self, on_action: Callable[[str], None] | None = None) -> None:
        super().__init__()

        def receive(_widget: Any, message: dict[str, str], _buffers: Any) -> None:
            if on_action:
                on_action(message["action"])

        self.on_msg(receive)

    def show(self, *children: object) -> None:
        self.html = str(join(children))

    def fade(self) -> None:
        """Marks what is on show as about to be replaced."""
        if not self.html.startswith(_FADED):
            self.html = f"{_FADED}{self.html or 'Working…'}</div>"

    def download(self, name: str, content: bytes) -> None:
        self.send({"name": name}, [content])
