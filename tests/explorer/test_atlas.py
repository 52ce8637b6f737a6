"""What the atlas plans and has, and how its recording stops and resumes, with made-up times."""

import itertools
import os
import subprocess
import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

import workbench as wb
from workbench.explorer import atlas, record
from workbench.explorer.model import bundled_rows, results
from workbench.explorer.model.request import first_view
from workbench.explorer.widgets.controls import Controls
from workbench.hardware import gpu_model
from workbench.measure import Configuration, Runner, configurations
from workbench.measure.timing.target import Target
from workbench.runtime import CompileError, nvcc
from workbench.subjects import DISTRIBUTIONS, PRIMITIVES

H100 = Target(gpu_model("h100"), 0, "imaginary H100", "", "", "nvcc")
THREADS, ITEMS = [64, 128, 256, 512, 1024], [1, 2, 4, 8, 12, 16, 24, 32]
ORDINARY = {
    "block_threads": THREADS,
    "items_per_thread": ITEMS,
    "radix_bits": range(4, 9),
    "size": [2**16, 2**20, 2**24, 2**28],
    "line_items": [1, 64],
    "dtype": ["uint8", "uint32", "uint64", "float32", "float64"],
}
MAIN_CHOICES = {
    "thread_load": {"load_modifier": wb.LoadModifier},
    "thread_store": {"store_modifier": wb.StoreModifier},
    "block_load": {"load_algorithm": wb.LoadAlgorithm},
    "block_store": {"store_algorithm": wb.StoreAlgorithm},
    "block_scan": {"scan_algorithm": wb.ScanAlgorithm},
    "block_rank": {"rank_algorithm": wb.RankAlgorithm},
}


@pytest.mark.parametrize("name", PRIMITIVES)
def test_every_single_change_of_a_control_is_planned(name):
    primitive = PRIMITIVES[name]
    plan, first = atlas.planned(primitive), replace(first_view(primitive), backend="emulator")
    controls, tried = Controls(results.Results(first), lambda: None), 0
    for axis, field in controls.fields.items():
        if axis == "distribution" and name.endswith(("_load", "scan")):
            continue
        offered, before = getattr(field, "_choices", None), field.values
        for value in ORDINARY.get(axis, offered or ()):
            if offered is None or value in offered:
                field.choose([value])
                assert plan.keys() >= {*controls.request().configurations()}, (axis, value)
                tried += 1
        field.choose(before)
    assert tried >= len(THREADS) + len(ITEMS) + 4
    assert all(plan[each].cub and plan[each].counters for each in first.configurations())


@pytest.mark.parametrize("name", atlas.recordable())
def test_the_atlas_that_ships_has_every_planned_row(name):
    primitive = atlas.recordable()[name]
    rows = bundled_rows.measured_rows(bundled_rows.recording_path(primitive, H100.model))
    for each, options in atlas.planned(primitive).items():
        assert record._lack(rows[bundled_rows.key_of(each)], options) == "", each


def test_the_grids_of_the_thread_and_block_primitives_are_planned():
    tiles = {"block_threads": THREADS, "items_per_thread": ITEMS}
    views = [(name, main | tiles) for name, main in MAIN_CHOICES.items()]
    views += [("block_rank", MAIN_CHOICES["block_rank"] | MAIN_CHOICES["block_scan"])]
    views += [("block_store", MAIN_CHOICES["block_store"] | MAIN_CHOICES["thread_store"])]
    for name, axes in views:
        assert atlas.planned(PRIMITIVES[name]).keys() >= {*configurations(name, **axes)}


def test_every_distribution_of_the_sort_is_planned_beside_cub():
    plan = atlas.planned(PRIMITIVES["sort"])
    grid = configurations("sort", strategy="AUTO", distribution=list(DISTRIBUTIONS))
    assert all(plan[each].cub for each in grid)


class Machine:
    """Stands in for a Runner on a GPU."""

    target = H100

    def __init__(self):
        self.asked, self.faults, self.after_each = [], set(), lambda stop: None

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def rows(self, grid, options, stop):
        for each in itertools.takewhile(lambda _: not stop.is_set(), grid):
            self.asked.append(each)
            row = each.cells | self.target.cells | {"source_hash": each.source_hash(H100.model)}
            row |= {"status": "fault" if each in self.faults else "ok", "detail": ""}
            row |= {"warm": False, "date": "2000-01-01", "format_version": 1}
            row |= dict.fromkeys(("time_ms", "noise", "items_per_s", "gb_per_s"), 1.0)
            if options.cub:
                row |= {"cub_status": "ok", "cub_version": "CUB 0", "cub_time_ms": 7.5}
                row |= {"speedup_over_cub": 7.5}
            yield row | ({"measured_compute_percent": 88.0} if options.counters else {})
            self.after_each(stop)


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Its `record` runs the command on block_scan, whose source is `edits`."""
    machine, edits = Machine(), {}
    monkeypatch.setattr(record, "Runner", lambda _, workers: machine)
    monkeypatch.setattr(Configuration, "source_hash", lambda each, _: edits.get(each, "sha256:0"))

    def run(*arguments):
        machine.asked = []
        return record.main(["block_scan", "--to", str(tmp_path), *arguments])

    machine.record, machine.edits, machine.file = run, edits, tmp_path / "h100_block_scan.csv"
    machine.plan = list(atlas.planned(PRIMITIVES["block_scan"]))
    return machine


def test_it_stops_at_its_time_limit_and_then_goes_on(machine, monkeypatch, capsys):
    timers = []

    def timer(*arguments):
        return SimpleNamespace(start=lambda: timers.append(arguments))

    monkeypatch.setattr(threading, "Timer", timer)
    machine.after_each = lambda _: len(machine.asked) == 10 and timers[0][1]()
    assert machine.record("--minutes", "8") == 1
    assert timers[0][0] == 480
    assert f"Rows still to record: {len(machine.plan) - 10}." in capsys.readouterr().out
    first, kept = machine.asked, wb.read_csv(machine.file)
    assert first[:3] == first_view(PRIMITIVES["block_scan"]).configurations()
    assert len(kept) == 10

    assert machine.record() == 0
    assert sorted(first + machine.asked, key=machine.plan.index) == machine.plan
    assert len(wb.read_csv(machine.file).merge(kept)) == 10
    before = machine.file.read_bytes()
    assert (machine.record(), machine.asked, machine.file.read_bytes()) == (0, [], before)


def test_an_interrupt_keeps_the_rows_and_a_kill_loses_only_the_last(machine, monkeypatch):
    def interrupt(_):
        if len(machine.asked) == 2:
            assert len(wb.read_csv(machine.file)) == 2
            monkeypatch.setattr(record, "_SAVE_SECONDS", 3600)
        if len(machine.asked) == 5:
            raise KeyboardInterrupt

    monkeypatch.setattr(record, "_SAVE_SECONDS", -1)
    machine.after_each = interrupt
    assert machine.record() == 1
    assert len(wb.read_csv(machine.file)) == 5


def test_only_rows_that_changed_failed_or_lack_counters_are_measured_again(machine, capsys):
    edited, failed = machine.plan[20], machine.plan[30]
    machine.faults = {failed}
    assert machine.record("--no-counters") == 1
    assert ": fault" in capsys.readouterr().out
    assert set(wb.read_csv(machine.file)["status"]) == {"ok"}

    machine.faults, machine.edits[edited] = set(), "sha256:1"
    assert machine.record() == 0
    assert machine.asked == [*machine.plan[:3], edited, failed]
    assert wb.read_csv(machine.file)["source_hash"].tolist().index("sha256:1") == 20


def test_another_gpus_rows_are_not_mixed_in(machine, capsys):
    machine.record()
    machine.target = replace(H100, gpu="imaginary H200")
    with pytest.raises(SystemExit):
        machine.record()
    assert "recorded on an imaginary H100, but this is an imaginary H200" in capsys.readouterr().err


@pytest.mark.parametrize("minutes", ["0", "-1", "nan", "inf"])
def test_a_time_limit_must_be_a_time(machine, minutes, capsys):
    with pytest.raises(SystemExit):
        machine.record(f"--minutes={minutes}")
    assert "--minutes must be a number above 0" in capsys.readouterr().err


def test_the_switches_show_the_recorded_cub_and_counters(machine, monkeypatch):
    machine.record()
    monkeypatch.setattr(bundled_rows, "DATA", machine.file.parent)
    monkeypatch.setattr(Runner, "rows", lambda *_: (row for row in ()))
    monkeypatch.setattr(results, "_finished", {})
    explorer = wb.explore("block_scan", backend="emulator")
    explorer._details.choose("Pinned")
    assert "CUB" not in explorer._bandwidth.html
    assert explorer._counters.html == ""
    for switch in explorer._controls.switches[1:]:
        switch.value = True
    assert explorer.wait().table["cub_time_ms"].tolist() == [7.5] * 3
    assert "Beside CUB 0." in explorer._bandwidth.html
    assert "Bound by instructions, at 88%" in explorer._counters.html


def test_only_the_rows_still_to_record_are_compiled_ahead(machine, monkeypatch, capsys):
    machine.record()
    first, broken = first_view(PRIMITIVES["block_scan"]).configurations()[0], machine.plan[-1]
    machine.edits |= {first: "sha256:1", broken: "sha256:1"}
    compiled, before = [], machine.file.read_bytes()

    def note(program, arch):
        if program == broken.build(H100.model).program:
            raise CompileError("error: no such thing")
        compiled.append(("peers/collectives.cuh" in program.source, arch))

    monkeypatch.setattr(nvcc, "compile_offline", note)
    capsys.readouterr()
    assert machine.record("--compile-for", "h100") == 1
    total, failure = capsys.readouterr().out.splitlines()
    assert total.startswith("1 of 2 rows are compiled")
    assert failure.startswith("  block_scan ")
    assert failure.endswith("no such thing")
    assert compiled == [(False, "sm_90"), (True, "sm_90")]  # ours, and CUB's
    assert (machine.asked, machine.file.read_bytes()) == ([], before)


def test_a_row_that_was_compiled_ahead_needs_only_the_harness_compiled():
    script = """
import threading, mock_driver; mock_driver.install()
from workbench.explorer.compile_ahead import compile_ahead
from workbench.hardware import gpu_model
from workbench.measure import Options, configurations
from workbench.measure.timing import trials
(row,) = configurations("unique", size=500)
assert compile_ahead([(row, Options())], gpu_model("h100"), threading.Event()) == (1, [])
ahead = set(mock_driver.programs)
trials.load(0, row.workload, False, 0.01, None)
print(trials.measure(row.primitive, row.policy(), 32, False)["status"], len(ahead))
print(*{each.title.partition("/")[0] for each in set(mock_driver.programs) - ahead})
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    status, programs, *later = printed.split()
    assert (status, later) == ("ok", ["harness"])
    assert int(programs) > 1


@pytest.mark.gpu
def test_a_recording_on_a_gpu_is_whole_and_is_not_made_twice(tmp_path):
    command = ["transpose", "--no-counters", "--to", str(tmp_path)]
    assert record.main(command) == 0
    (path,) = tmp_path.glob("*.csv")
    table = wb.read_csv(path)
    assert len(table) == len(atlas.planned(bundled_rows.example_kernel()))
    assert (table["time_ms"] > 0).all()
    assert record.main(command) == 0
    assert wb.read_csv(path).equals(table)
