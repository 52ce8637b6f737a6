"""The tabs about the selected row. Only the one in front is drawn, on a thread of its own."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import ipywidgets as widgets

from workbench.explorer.model.differences import contrast, label, varied
from workbench.explorer.model.results import Entry, Results
from workbench.explorer.render import listings, views
from workbench.explorer.render.markup import note, problem, tag
from workbench.explorer.widgets.memory import MemoryView
from workbench.explorer.widgets.pins import Pins
from workbench.explorer.widgets.surface import Surface, threads_can_draw
from workbench.policies import PolicyError

_AUTOMATIC, _NOTHING = -1, -2

Publish = Callable[[], None]


class Details(widgets.VBox):  # type: ignore[misc]
    """It draws its own tabs: on Colab, ipywidgets' Tab shows nothing beside a custom widget."""

    def __init__(self, pins: Pins) -> None:
        self.memory = MemoryView()
        self.beside = widgets.Dropdown(description="beside", layout={"width": "auto"})
        self.beside.style.description_width = "auto"
        self.pages = {"Memory": self.memory} | {
            title: Surface() for title in ("Chart", "Curves", "PTX", "SASS", "Python")
        }
        first = widgets.VBox([widgets.HBox([self.beside]).add_class("wb-beside"), self.memory])
        self._bodies = self.pages | {"Memory": first, "Pinned": pins}
        self._tabs, self._front = Surface(self.choose), widgets.VBox().add_class("wb-tab-contents")
        super().__init__([self._tabs, self._front])
        self._painter = ThreadPoolExecutor(1, "workbench-details")
        self._lock = threading.RLock()
        self._subject: tuple[Results, Entry] | None = None
        self._wanted: dict[str, Hashable] = {}  # what each page shows, or soon will
        self.beside.observe(lambda _: self._refresh(), "value")
        self.choose("Memory")

    def choose(self, title: str) -> None:
        """Brings a tab to the front."""
        with self._lock:
            self._front.children, self._title = [self._bodies[title]], title
            tabs = [
                tag(
                    "button",
                    each,
                    role="tab",
                    aria_selected=str(each == title).lower(),
                    data_action=each,
                    data_focus=each,
                )
                for each in self._bodies
            ]
            self._tabs.show(tag("div", tabs, role="tablist", class_="wb-tabs"))
            self._refresh()

    def show(self, results: Results, selected: Entry) -> None:
        with self._lock:
            if self._subject is None or self._subject[0] is not results:
                self._subject = None
                self._wanted.clear()
                for page in self.pages.values():
                    page.fade()
                axes = varied(results.entries)
                rows = [(label(each, axes), index) for index, each in enumerate(results.entries)]
                self.beside.options = [
                    ("the fastest other row", _AUTOMATIC),
                    ("nothing", _NOTHING),
                    *rows,
                ]
                self.beside.value = _AUTOMATIC
            self._subject, self.beside.layout.display = (results, selected), None
            self._refresh()

    def clear(self) -> None:
        with self._lock:
            self._subject, self.beside.layout.display = None, "none"
            self._wanted.clear()
            for page in self.pages.values():
                page.show()

    def wait(self) -> None:
        self._painter.submit(lambda: None).result()

    def _refresh(self) -> None:
        with self._lock:
            title = self._title
            if self._subject is None or title not in self.pages:
                return
            results, selected = self._subject
            shown = results.entries if title == "Chart" else [selected]
            if title == "Memory" and (other := self._other(results, selected)):
                shown = [selected, other]
            # A recorded row's trace stays the same when its live row arrives.
            key = [(each, id(each.row), title == "Memory" or id(each.resources)) for each in shown]
            if self._wanted.get(title) != (wanted := tuple(key)):
                self._wanted[title] = wanted
                if title != "Chart":
                    self.pages[title].fade()
                if threads_can_draw():
                    self._painter.submit(self._paint, title, wanted, results, shown)
                else:
                    self._paint(title, wanted, results, shown)

    def _other(self, results: Results, selected: Entry) -> Entry | None:
        if self.beside.value == _AUTOMATIC:
            return contrast(selected, results.entries)
        return None if self.beside.value == _NOTHING else results.entries[self.beside.value]

    def _paint(self, title: str, wanted: Hashable, results: Results, shown: list[Entry]) -> None:
        if self._wanted.get(title) != wanted:
            return
        page = self.pages[title]
        try:
            publish = self._prepare(title, results, shown)
        except views.NothingToShowError as error:
            publish = partial(page.show, note(error))
        except PolicyError as error:
            publish = partial(page.show, note(f"This row is invalid: {error}."))
        except KeyboardInterrupt:
            del self._wanted[title]  # So that it is drawn when it is next asked for.
            raise
        except Exception as error:  # On this thread, nobody else would see it.
            publish = partial(page.show, problem(error))
        with self._lock:
            if self._wanted.get(title) == wanted:
                publish()

    def _prepare(self, title: str, results: Results, shown: list[Entry]) -> Publish:
        entry, name = shown[0], label(shown[0], varied(results.entries))
        if title == "Memory":
            return self.memory.prepare(views.titled_traces(shown, results.entries))
        if title == "Chart":
            content = views.speed_chart(shown)
        elif title == "Curves":
            content = views.occupancy_chart(entry, name)
        elif title == "Python":
            content = tag("pre", listings.python(entry, results.request))
        else:
            content = listings.listing(entry, name, is_sass=title == "SASS")
        return partial(self.pages[title].show, content)
