"""Kernels that really fault and hang, and sweeps that are really killed."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from measure_helpers import (
    DOES_NOT_COMPILE,
    FAULTS,
    HANGS,
    OFF_BY_ONE,
    RIGHT,
    SPOILS_ITS_INPUT,
    UNRULY_SOURCE,
    WRITES_NOTHING,
    unruly,
)

import workbench as wb
from workbench.measure import Options, Runner, configurations
from workbench.measure.sweeps.journal import Journal

SIZE = 100


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def test_each_failure_is_one_row_and_the_sweep_goes_on(backend):
    expected = {
        RIGHT: "ok",
        WRITES_NOTHING: "wrong_answer",  # into the buffer that has just held the right answer
        FAULTS: "fault",
        HANGS: "timeout",
        DOES_NOT_COMPILE: "compile_error",
        SPOILS_ITS_INPUT: "ok",
        OFF_BY_ONE: "wrong_answer",
    }
    table = wb.sweep(unruly(), mode=list(expected), size=SIZE, timeout=3, backend=backend.name)
    assert dict(zip(table["mode"], table.status, strict=True)) == expected
    assert "within 3 s" in table.detail[HANGS]
    assert "unruly(3): error" in table.detail[DOES_NOT_COMPILE]
    assert "this mode is refused" in table.detail[DOES_NOT_COMPILE]
    assert table.detail[OFF_BY_ONE].startswith("1 of ")
    assert table.time_ms[table.status != "ok"].isna().all()


def test_a_sweep_on_another_thread_delivers_rows_and_stops_in_a_hung_one(backend):
    grid = configurations(unruly(), mode=[RIGHT, HANGS, OFF_BY_ONE], size=SIZE)
    rows, stop = [], threading.Event()
    with Runner(backend.name) as runner:
        thread = threading.Thread(target=lambda: rows.extend(runner.rows(grid, stop=stop)))
        thread.start()
        wait_until(lambda: rows)
        time.sleep(0.3)
        stop.set()
        thread.join(20)  # well short of the row's own time limit
        assert not thread.is_alive()
        assert [row["status"] for row in rows] == ["ok"]
        assert [row["status"] for row in runner.rows(grid[2:])] == ["wrong_answer"]


# No `__main__` guard. Its reference logs each size that it is asked for, and waits at the third.
SCRIPT = """
import pathlib, signal, sys, time
import workbench as wb
from measure_helpers import unruly
from workbench.measure.sweeps import runner, sweep

runner.processors = lambda: 1  # so that rows are emulated in order
sweep.cache_dir = pathlib.Path.cwd
signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background jobs ignore it.

log, go = pathlib.Path("log"), pathlib.Path("go")
def reference(items):
    with log.open("a") as file:
        print(items.size, file=file)
    while items.size == 3 and not go.exists():
        time.sleep(0.05)
    return 2 * items

kernel = unruly(reference=reference)
table = wb.sweep(kernel, size=[1, 2, 3], backend=sys.argv[1], model=False, progress=True)
print(*table.status)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_resumes_and_repeats_no_finished_row(backend, tmp_path, ending):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", backend.name]
    path = os.pathsep.join(map(os.path.abspath, [Path(__file__).parent, *sys.path]))
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}, "text": True}
    log = tmp_path / "log"

    with subprocess.Popen(command, **options, stderr=subprocess.DEVNULL) as first:
        try:
            wait_until(lambda: log.exists() and "3" in log.read_text())
            (journal,) = tmp_path.glob("journals/*")
            wait_until(lambda: '"size": 2,' in journal.read_text())
            workers = psutil.Process(first.pid).children()
        finally:
            first.send_signal(ending)
    assert workers
    wait_until(lambda: not any(map(is_running, workers)))

    (tmp_path / "go").touch()
    second = subprocess.run(command, **options, capture_output=True, check=True)
    assert second.stdout.split() == ["ok"] * 3
    assert "3/3" in second.stderr
    assert log.read_text().split() == ["1", "2", "3", "3"]
    assert not journal.exists()


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_journal_gives_back_only_rows_that_are_current(tmp_path):
    journal, header = tmp_path / "rows.jsonl", tmp_path / "included.cuh"
    header.write_text(UNRULY_SOURCE.read_text())
    (source := tmp_path / "kernel.cu").write_text('#include "included.cuh"')

    def detail(**options):
        """Of the one row, which is marked if it came from the journal."""
        table = wb.sweep(unruly(source), size=SIZE, journal=journal, backend="emulator", **options)
        return table.detail[0]

    def leave_marked(**cells):
        journal.unlink()
        Journal(journal).add(key, row | {"detail": "saved"} | cells, 60)

    assert detail() == ""
    ((key, row, _),) = Journal(journal).rows
    leave_marked()
    assert detail() == detail(timeout=100) == "saved"
    assert detail(warm=True) == ""
    leave_marked(status="timeout")
    assert (detail(), detail(timeout=100)) == ("saved", "")
    for other in ({"compiler": "nvcc 1.0"}, {"gpu": "t4"}):
        leave_marked(**other)
        assert detail() == ""
    leave_marked()
    header.write_text(UNRULY_SOURCE.read_text().replace("2 * input", "3 * input"))
    assert "items are wrong" in detail()


def test_a_line_cut_short_spoils_no_other(tmp_path):
    path = tmp_path / "rows.jsonl"
    Journal(path).add("first", {"size": 1}, 60)
    with path.open("a") as file:
        file.write("\n" + json.dumps(["second", {"size": 2}, 60])[:-5])
    Journal(path).add("third", {"size": 3}, 60)
    assert Journal(path).rows == [("first", {"size": 1}, 60), ("third", {"size": 3}, 60)]


def test_another_file_is_never_taken_for_a_journal(tmp_path):
    (path := tmp_path / "thesis.txt").write_text("Chapter 1")
    with pytest.raises(ValueError, match="not a sweep's journal"):
        wb.sweep("block_store", journal=path)
    assert path.read_text() == "Chapter 1"


def test_a_row_that_hangs_does_not_hold_up_an_earlier_one():
    first, hanging = configurations(unruly(), mode=[RIGHT, HANGS], size=SIZE)
    options = Options(timeout=3600)  # Preparing the hanging row must not run it.
    with Runner("emulator") as runner:
        runner.prepare(hanging, options)
        assert runner.prepare(first, options)()["status"] == "ok"
