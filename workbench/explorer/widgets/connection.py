"""Says when the notebook's kernel is busy or gone, which only the page can know."""

from importlib.resources import files

import anywidget


class Connection(anywidget.AnyWidget):
    """The page pings after each use of a control. The echo shows that the kernel has heard it."""

    _esm = files(__package__).joinpath("connection.js").read_text("utf-8")

    def __init__(self) -> None:
        super().__init__()
        self.on_msg(lambda _, ping, __: self.send(ping))
        self.add_class("wb-connection")
