"""The way from a view that is not recorded to the nearest one that is."""

from collections.abc import Callable

from workbench.explorer.model.differences import cell_text
from workbench.explorer.model.nearest import Neighbourhood, View
from workbench.explorer.render.markup import tag
from workbench.explorer.widgets.surface import Surface


class Offer(Surface):
    def __init__(self, accept: Callable[[View], None]) -> None:
        self._nearest: View | None = None
        super().__init__(on_action=lambda _: accept(self._nearest) if self._nearest else None)

    def make(self, around: Neighbourhood | None) -> None:
        self._nearest = around.nearest() if around else None
        if not (around and self._nearest):
            self.show()
            return
        changes = "; ".join(
            f"{name} {', '.join(cell_text(name, value) for value in values)}"
            for name, values in self._nearest.items()
            if values != around.view[name]
        )
        button = tag("button", "Show the nearest recorded view", data_action="accept")
        self.show(tag("p", button, " ", changes, class_="wb-offer"))
