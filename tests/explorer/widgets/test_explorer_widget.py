"""The explorer's behaviour, driven through its widgets with a runner that the test controls."""

import html
import queue
import re
import threading
from itertools import takewhile
from types import SimpleNamespace

import numpy as np
import pytest

import workbench as wb
from workbench.explorer.model import bundled_rows, results
from workbench.explorer.render import listings
from workbench.explorer.widgets import notebook
from workbench.measure import Runner, configurations
from workbench.paths import DATA
from workbench.subjects import PRIMITIVES


class Gate:
    """Stands in for Runner.rows. A row finishes when the test lets it, even after a stop."""

    def __init__(self):
        self.waiting = queue.Queue()
        self.asked = []

    def rows(self, grid, options, stop):
        for configuration in takewhile(lambda _: not stop.is_set(), grid):
            self.asked.append(configuration)
            release = queue.Queue()
            self.waiting.put(release)
            yield configuration.cells | {"status": "fault", "origin": "emulated"} | release.get()

    def finish(self, **cells):
        self.waiting.get(timeout=30).put(cells)


@pytest.fixture
def unrecorded(monkeypatch, tmp_path):
    monkeypatch.setattr(bundled_rows, "DATA", tmp_path)
    monkeypatch.setattr(results, "_finished", {})


@pytest.fixture
def gate(monkeypatch, unrecorded):
    gate = Gate()
    monkeypatch.setattr(Runner, "rows", lambda _, *arguments: gate.rows(*arguments))
    return gate


@pytest.fixture
def idle(monkeypatch, unrecorded):
    monkeypatch.setattr(Runner, "rows", lambda *_: (row for row in ()))


def explore(primitive="block_store", **arguments):
    return wb.explore(primitive, backend="emulator", **arguments)


def choose(explorer, name, value):
    explorer._controls.fields[name].editor.value = value


def test_a_late_row_never_reaches_a_newer_choice(gate):
    explorer = explore(store_algorithm="direct")
    late, old_thread = gate.waiting.get(timeout=30), explorer._thread
    choose(explorer, "store_algorithm", "STRIPED")
    gate.finish(detail="new")
    explorer.wait()
    late.put({"detail": "late"})
    old_thread.join()
    assert explorer.table[["store_algorithm", "detail"]].to_numpy().tolist() == [["STRIPED", "new"]]
    assert "late" not in explorer._bandwidth.html


def test_rows_appear_one_by_one_and_stop_keeps_them(gate):
    explorer = explore()
    gate.finish(detail="first")
    second, stopped_thread = gate.waiting.get(timeout=30), explorer._thread
    assert "first" in explorer._bandwidth.html
    assert explorer._status.html == "Running: 1 of 6 rows"
    explorer.stop()
    assert explorer.wait().table["store_algorithm"].tolist() == ["DIRECT"]
    assert explorer._status.html == "Stopped: 1 of 6 rows, 5 missing"

    explorer._buttons["Run"].click()
    for _ in range(5):
        gate.finish()
    assert len(explorer.wait().table) == 6
    second.put({})
    stopped_thread.join()  # Or its row could land among the next test's.


def test_a_configuration_seen_before_is_not_run_again(gate):
    explorer = explore(store_algorithm="direct")
    gate.finish()
    explorer.wait()
    choose(explorer, "store_algorithm", "STRIPED")
    gate.finish()
    explorer.wait()
    choose(explorer, "store_algorithm", "DIRECT")
    assert explorer.table["store_algorithm"].tolist() == ["DIRECT"]
    assert len(gate.asked) == 2


def test_messages_stay_text(gate):
    explorer = explore(store_algorithm="direct")
    gate.finish(status="compile_error", detail="<script>alert(1)</script>")
    assert "&lt;script&gt;" in explorer.wait()._bandwidth.html
    choose(explorer, "block_threads", "<b>many")
    assert "block_threads takes whole numbers" in explorer._message.html
    assert "<b>" not in explorer._message.html
    assert explorer.table.empty


def test_too_many_rows_are_refused_and_the_next_choice_works(gate):
    explorer = explore(store_algorithm="direct")
    gate.finish()
    explorer.wait()
    choose(explorer, "block_threads", " ".join(map(str, range(1, 600))))
    assert "599 rows" in explorer._message.html
    choose(explorer, "block_threads", "256")
    assert len(explorer.table) == 1
    assert explorer._message.html == ""


def test_a_kernel_in_the_full_form_has_its_own_controls_and_its_flops(gate):
    kernel = wb.Kernel(
        "",
        "f",
        print,
        parameters={"T": "float", "TILE": 8, "padded": False},
        problem={"n": 64, "density": 0.5},
        arguments=[wb.Out(1, int)],
        grid=1,
        block=lambda c: (c.TILE, c.TILE),
        flops=1e9,
    )
    explorer = explore(kernel, n=[64, 128], T=["float", "double"])
    timed = {"status": "ok", "origin": "measured", "gpu": "H100", "date": "2026", "noise": 0.0}
    timed |= {"gb_per_s": 20.0, "percent_of_copy": 0.65, "copy_gb_per_s": 3000.0, "roof": "compute"}
    timed |= {"flops_per_byte": 100.0, "peak_gflop_per_s": 60_000.0}
    for ms in (0.1, 0.05, 0.4, 0.2):
        gate.finish(**timed, time_ms=ms, gflop_per_s=1e3 / ms, percent_of_roofline=1 / ms / 0.6)
    table = explorer.wait()._bandwidth.html
    assert list(explorer._controls.fields) == ["n", "density", "T", "TILE", "padded"]
    assert all(each in table for each in ("GFLOP/s", "20,000", "% of the compute roof", ">n<"))
    assert "copy" not in table
    assert table.count(">best<") == 2  # one for each problem
    explorer._details.choose("Chart")
    assert "at 33% of the compute roof" in explorer.wait()._details.pages["Chart"].html

    code = listings.python(explorer._results.entries[3], explorer._results.request)
    assert "T='double',\n    TILE=8,\n    padded=False,\n    n=128,\n    density=0.5,\n" in code
    assert "size" not in code
    choose(explorer, "n", "32")
    for _ in range(2):
        gate.finish()
    assert explorer.wait().table[["n", "density"]].values.tolist() == [[32, 0.5]] * 2


def test_pinned_runs_are_kept_and_compared(gate):
    explorer = explore(store_algorithm="direct")
    for threads in ("256", "128"):
        choose(explorer, "block_threads", threads)
        gate.finish()
        explorer.wait()._pin_name.value = "mine"
        explorer._buttons["Pin"].click()
    assert {name: table["block_threads"][0] for name, table in explorer.pinned.items()} == {
        "mine": 256,
        "mine 1": 128,
    }
    assert "Block threads" in explorer._pins.html


@pytest.mark.parametrize("name", PRIMITIVES)
def test_the_controls_spell_what_was_asked_for(name, idle):
    explorer = explore(name, size=[2**20, 5_000_000], dtype="int64", gpu="a100")
    assert explorer._controls.fields.keys() >= vars(PRIMITIVES[name].default).keys()
    spelt = results.Results(explorer._controls.request())
    assert [each.cells for each in spelt.entries] == [e.cells for e in explorer._results.entries]
    assert spelt.target.model.arch == "sm_80"


def test_a_primitive_keeps_its_choices_while_another_is_on_show(idle):
    explorer = explore(block_threads=[64, 96])
    for name in ("block_scan", "block_store"):
        explorer._controls._primitive.editor.value = name
        assert explorer._results.request.primitive.name == name
    assert [entry.cells["block_threads"] for entry in explorer._results.entries] == [64, 96]


def test_an_array_of_the_notebook_is_offered_and_named(idle, monkeypatch):
    shell = SimpleNamespace(user_ns={"mine": np.arange(5000), "_": np.arange(3), "text": "x"})
    monkeypatch.setattr(notebook, "get_ipython", lambda: shell)
    explorer = explore("block_scan")
    assert explorer._controls._keys.editor.options == ("(generated)", "mine")
    explorer._controls._keys.editor.value = "mine"
    assert {entry.cells["size"] for entry in explorer._results.entries} == {5000}
    explorer._details.choose("Python")
    assert "keys=mine," in explorer.wait()._details.pages["Python"].html


def test_the_python_of_a_sort_of_pairs_has_its_values(idle, monkeypatch):
    shell = SimpleNamespace(user_ns={"mine": np.arange(9), "keys": np.arange(3)})
    monkeypatch.setattr(notebook, "get_ipython", lambda: shell)
    explorer = explore("sort_pairs", keys=shell.user_ns["mine"], values=np.ones((9, 3)))
    explorer._details.choose("Python")
    code = html.unescape(re.sub("</?pre>", "", explorer.wait()._details.pages["Python"].html))
    monkeypatch.setattr(
        wb, "sweep", lambda *a, backend, cub, **k: [configurations(*a, **k)[0].cells]
    )
    exec(code.partition("policy =")[0], shell.user_ns)
    assert shell.user_ns["table"] == [explorer._results.entries[0].cells]


def test_the_controls_keep_a_shape_that_was_asked_for(monkeypatch):
    monkeypatch.setattr(Runner, "rows", lambda *_: (row for row in ()))
    for axes in {"row_length": [64, 4096]}, {"segments": ["1_to_16", "power_law"]}:
        explorer = explore("inclusive_scan", **axes)
        spelt = explorer._controls.request().configurations()
        assert [each.cells for each in spelt] == [each.cells for each in explorer._results.entries]


def test_every_recorded_first_view_is_drawn_before_any_row_has_run(monkeypatch):
    monkeypatch.setattr(Runner, "rows", lambda *_: (row for row in ()))
    monkeypatch.setattr(results, "_finished", {})
    explorer = explore("block_store", size=5000).wait()
    explorer._details.choose("Pinned")  # So that no kernel is traced for the Memory tab.
    explorer._controls.fields["size"].editor.value = "2^24"
    for name in (name for name in PRIMITIVES if (DATA / f"h100_{name}.csv").exists()):
        explorer._controls._primitive.editor.value = name
        assert "Recorded on" in explorer._bandwidth.html
        assert set(explorer.table["origin"]) == {"recorded"}
        assert ("CUB" in explorer._bandwidth.html) == (name in ("sort", "sort_pairs"))


@pytest.mark.parametrize(
    ("arguments", "strategy", "rows", "cub"),
    [
        ({}, "AUTO", 5, True),
        ({"cub": False, "distribution": "zipf"}, "AUTO", 1, False),
        ({"keys": np.arange(9)}, "AUTO", 1, True),
        ({"block_threads": 256}, "ONESWEEP", 3, False),
    ],
)
def test_a_sort_with_no_policy_opens_on_auto(idle, arguments, strategy, rows, cub):
    request = explore("sort", **arguments)._controls.request()
    assert [each.cells["strategy"] for each in request.configurations()] == [strategy] * rows
    assert request.options.cub == cub


def test_the_controls_leave_each_strategy_its_own_tile(idle):
    request = explore("sort", strategy=["ONESWEEP", "AUTO"])._controls.request()
    assert [each.cells["block_threads"] for each in request.configurations()] == [512, 0]


def test_accepting_the_offer_sets_every_control_in_one_change(monkeypatch):
    runs, of_earlier_tests = [], set(threading.enumerate())

    def rows(*_):
        runs.append(threading.current_thread())
        yield from ()

    monkeypatch.setattr(Runner, "rows", rows)
    monkeypatch.setattr(results, "_finished", {})
    explorer = explore("block_scan", keys=np.arange(5000), gpu="a100", warm=True).wait()
    explorer._offer._handle_custom_msg({"action": "accept"}, [])
    table = explorer.wait().table
    assert table["origin"].tolist() == ["recorded"] * 3
    assert (len(set(runs) - of_earlier_tests), explorer._offer.html) == (2, "")


def test_bad_arguments_raise():
    with pytest.raises(TypeError, match="no axis radix_bits"):
        explore(radix_bits=4)
    with pytest.raises(ValueError, match="not a primitive"):
        explore("block_stor")


def test_own_keys_and_the_python_that_reproduces_a_row(backend, unrecorded):
    keys = np.arange(8192, dtype=np.uint32)
    explorer = wb.explore("block_load", keys=keys, load_algorithm="direct", backend=backend.name)
    explorer._details.choose("Python")
    shown = explorer.wait().table
    assert shown[["status", "size", "modelled_sectors_per_load"]].iloc[0].tolist() == [
        "ok",
        8192,
        32,
    ]

    names = dict(notebook.namespace())
    exec(html.unescape(re.sub("</?pre>", "", explorer._details.pages["Python"].html)), names)
    same = ["load_algorithm", "size", "distribution", "registers", "origin"]
    assert names["table"][same].equals(shown[same])


def test_the_memory_view_of_ones_own_kernel(backend):
    kernel = bundled_rows.example_kernel()
    explorer = wb.explore(kernel, padding=[0, 1], size=8192, backend=backend.name).wait()
    costs = re.findall(r"shared load</small><b>([^<]*)", explorer._details.pages["Memory"].html)
    assert costs == ["31 extra passes", "No bank conflict"]
    assert "output[first + i] = rows[" in explorer._details.pages["Memory"].html
