"""The explorer on a page that hears nothing from other threads."""

import sys
import threading
from types import ModuleType

import ipywidgets
import pytest

import workbench as wb
from workbench.explorer.model import bundled_rows, results
from workbench.measure import Runner


@pytest.fixture
def page(monkeypatch, tmp_path):
    """Gives the HTML that the page has for a widget."""
    monkeypatch.setitem(sys.modules, "google.colab", ModuleType("google.colab"))
    monkeypatch.setattr(bundled_rows, "DATA", tmp_path)
    monkeypatch.setattr(results, "_finished", {})
    heard = {}

    def send(widget, message, buffers=None):
        if threading.current_thread() is threading.main_thread():
            heard.setdefault(widget, {}).update(message.get("state", {}))

    monkeypatch.setattr(ipywidgets.Widget, "_send", send)
    monkeypatch.setattr("ipykernel.comm.Comm.kernel", object())  # or ipywidgets 7 sends nothing
    return lambda widget: heard[widget]["html"]


def test_runs_and_details_have_reached_the_page_when_the_cell_or_the_callback_ends(page):
    explorer = wb.explore(backend="emulator", store_algorithm=["DIRECT", "STRIPED"])
    details = explorer._details
    assert page(explorer._status) == "Finished: 2 of 2 rows"
    assert "global store" in page(details.pages["Memory"])
    assert list(explorer.wait().table.status) == ["ok", "ok"]

    explorer._controls.fields["store_algorithm"].editor.value = "VECTORIZE"
    assert page(explorer._status) == "Finished: 1 of 1 row"
    for title, text in {"Curves": "<svg", "PTX": ".entry", "Python": "VECTORIZE"}.items():
        details._tabs._handle_custom_msg({"action": title}, [])
        assert details._front.children == (details.pages[title],)
        assert text in page(details.pages[title])
        assert "wb-faded" not in page(details.pages[title])


def test_an_interrupt_keeps_the_finished_rows_and_run_goes_on(page, monkeypatch):
    def one_row(_runner, grid, *_):
        yield grid[0].cells | {"status": "fault", "origin": "emulated"}
        if len(grid) > 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(Runner, "rows", one_row)
    explorer = wb.explore(backend="emulator", store_algorithm=["DIRECT", "STRIPED"])
    assert page(explorer._status) == "Stopped: 1 of 2 rows, 1 missing"
    assert len(explorer.wait().table) == 1
    explorer._buttons["Run"].click()
    assert page(explorer._status) == "Finished: 2 of 2 rows"
