"""The one custom widget: clickable HTML that can also hand the browser a file."""

import sys
from collections.abc import Callable
from importlib.resources import files

import anywidget
import traitlets

from workbench.explorer.render.markup import STYLE, join
from workbench.explorer.render.memory import MemoryPicture

_FADED = '<div class="wb-faded" inert>'


def threads_can_draw() -> bool:
    """Colab's page gets a widget's changes only from a cell or a callback that is running."""
    return "google.colab" not in sys.modules


class Surface(anywidget.AnyWidget):
    """A click's `data-action` goes to `on_action`, or to the memory picture that is on show."""

    _esm = files(__package__).joinpath("surface.js").read_text("utf-8")
    _css = STYLE
    html = traitlets.Unicode().tag(sync=True)

    def __init__(self, *children: object, on_action: Callable[[str], None] | None = None) -> None:
        super().__init__()
        self.on_msg(lambda _, message, __: (on_action or self._click)(message["action"]))
        self.show(*children)

    def show(self, *children: object) -> None:
        self._shown, self.html = children, str(join(*children))

    def _click(self, action: str) -> None:
        match self._shown:
            case [MemoryPicture() as picture]:
                picture.click(action)
                self.show(picture)

    def fade(self) -> None:
        """Marks what is on show as about to be replaced."""
        if not self.html.startswith(_FADED):
            self.html = f"{_FADED}{self.html or 'Working…'}</div>"

    def download(self, name: str, content: bytes) -> None:
        self.send({"name": name}, [content])
