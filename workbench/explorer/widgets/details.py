"""The tabs about the selected row. Only the one in front is drawn, on a thread of its own."""

import threading
from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor

import ipywidgets as widgets

from workbench.explorer.model.differences import contrast, label, varied
from workbench.explorer.model.results import Entry, Results
from workbench.explorer.render import listings, views
from workbench.explorer.render.markup import join, note, problem, tag
from workbench.explorer.widgets import notebook
from workbench.explorer.widgets.pins import Pins
from workbench.explorer.widgets.surface import Surface, threads_can_draw
from workbench.policies import PolicyError

_AUTOMATIC, _NOTHING = -1, -2
_BESIDE = {"the fastest other row": _AUTOMATIC, "nothing": _NOTHING}
_TITLES = "Memory", "Chart", "Curves", "PTX", "SASS", "Python"


class Details(widgets.VBox):  # type: ignore[misc]
    """It draws its own tabs: on Colab, ipywidgets' Tab shows nothing beside a custom widget."""

    def __init__(self, pins: Pins) -> None:
        self.beside = widgets.Dropdown(description="beside", layout={"width": "auto"})
        self.beside.style.description_width = "auto"
        self.pages = {title: Surface() for title in _TITLES}
        beside = widgets.HBox([self.beside]).add_class("wb-beside")
        first = widgets.VBox([beside, self.pages["Memory"]])
        self._bodies = self.pages | {"Memory": first, "Pinned": pins}
        self._tabs = Surface(on_action=self.choose)
        self._front = widgets.VBox().add_class("wb-tab-contents")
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
            self._wanted.pop("Python", None)  # The notebook's variables may have changed.
            tabs = [_tab(each, each == title) for each in self._bodies]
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
                self.beside.options = [*_BESIDE.items(), *rows]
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
            shown = [selected, *results.entries] if title == "Chart" else [selected]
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
        try:
            content = _content(title, results, shown)
        except views.NothingToShowError as error:
            content = note(error)
        except PolicyError as error:
            content = note(f"This row is invalid: {error}.")
        except KeyboardInterrupt:
            del self._wanted[title]  # So that it is drawn when it is next asked for.
            raise
        except Exception as error:  # On this thread, nobody else would see it.
            content = problem(error)
        with self._lock:
            if self._wanted.get(title) == wanted:
                self.pages[title].show(content)


def _tab(title: str, is_selected: bool) -> object:
    attributes = {"role": "tab", "aria_selected": str(is_selected).lower()}
    return tag("button", title, **attributes, data_action=title, data_focus=title)


def _content(title: str, results: Results, shown: list[Entry]) -> object:
    """The first of `shown` is the selected one."""
    entry, entries, axes = shown[0], results.entries, varied(results.entries)
    if title == "Memory":
        return views.memory_picture(shown, axes)
    if title == "Chart":
        is_placed = any(each["percent_of_roofline"] for each in entries)
        roofline = views.roofline_chart(entries, entry) if is_placed else None
        return join(views.speed_chart(entries, entry), roofline)
    if title == "Curves":
        return views.occupancy_chart(entry, label(entry, axes))
    if title == "Python":
        return tag("pre", listings.python(entry, results.request, notebook.name_of))
    return listings.listing(entry, label(entry, axes), title)
