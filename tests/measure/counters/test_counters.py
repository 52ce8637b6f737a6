"""Counters and reports: through mocks of the driver and of ncu, and on a GPU."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import workbench as wb
from workbench.explorer.model.bundled_rows import example_kernel
from workbench.measure.counters import metrics, ncu
from workbench.measure.sweeps.worker import StoppedError
from workbench.tables.columns import COUNTERS

MOCK_NCU = f'exec "{sys.executable}" "{Path(__file__).with_name("mock_ncu.py")}" "$@"'
NO_PERMISSION = "echo '==ERROR== ERR_NVGPUCTRPERM - The user does not have permission'; exit 1"
SWEEP = """
table = wb.sweep("thread_load", block_threads={threads}, size=2**12, counters=True, model=False,
                 journal="journal")
wb.to_csv(table, "table.csv")
"""


@pytest.fixture
def ncu_is(tmp_path, monkeypatch):
    """Puts a shell script first on the PATH, as ncu."""
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def ncu_is(script):
        (tmp_path / "ncu").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "ncu").chmod(0o755)

    return ncu_is


@pytest.fixture
def on_a_mock_gpu(tmp_path, monkeypatch):
    """Runs a script in the test's folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)
    Path("sitecustomize.py").write_text("import mock_driver; mock_driver.install()")
    path = os.pathsep.join([str(tmp_path), *filter(None, sys.path)])

    def run(script):
        command = [sys.executable, "-c", f"import workbench as wb\n{script}"]
        done = subprocess.run(command, env=os.environ | {"PYTHONPATH": path}, capture_output=True)
        return (done.stdout + done.stderr).decode()

    return run


def test_each_row_gets_the_counters_of_its_own_launch(ncu_is, on_a_mock_gpu):
    ncu_is(MOCK_NCU)
    assert on_a_mock_gpu(SWEEP.format(threads=[64, 2000, 128])) == ""
    table = wb.read_csv("table.csv")
    assert list(table.status) == ["ok", "invalid", "ok"]
    np.testing.assert_array_equal(table.measured_dram_percent, [8, np.nan, 16])
    row = table.iloc[2]
    assert (row.measured_occupancy, row.measured_bank_conflicts) == (0.75, 40)
    assert (row.measured_stall, row.measured_stall_percent) == ("barrier", 37.5)
    assert row.measured_sectors_per_load == 8
    assert np.isnan([row.measured_sectors_per_store, row.measured_l2_percent]).all()


def test_only_the_kernel_that_a_row_names_is_profiled(ncu_is, on_a_mock_gpu):
    ncu_is(f"({MOCK_NCU}) | tee -a printed.csv")
    sweep = 'wb.sweep("scan", block_threads=64, size=2**12, counters=True, model=False)'
    assert on_a_mock_gpu(f"print({sweep}.measured_dram_percent.item())") == "8.0\n"
    assert list(pd.read_csv("printed.csv")["Kernel Name"][1:]) == ["scan_look_back", "end_of_row"]


def test_without_permission_rows_keep_their_times_and_are_counted_later(ncu_is, on_a_mock_gpu):
    ncu_is(NO_PERMISSION)
    assert "NVreg_RestrictProfilingToAdminUsers=0" in on_a_mock_gpu(SWEEP.format(threads=64))
    (row,) = wb.read_csv("table.csv").itertuples()
    assert (row.status, row.time_ms) == ("ok", 1)
    assert "--cap-add=SYS_ADMIN" in row.counters_detail
    ncu_is(MOCK_NCU)
    on_a_mock_gpu(SWEEP.format(threads=64))
    (row,) = wb.read_csv("table.csv").itertuples()
    assert (row.measured_dram_percent, row.counters_detail) == (8, "")


def test_with_no_gpu_the_columns_are_empty_and_a_warning_says_why():
    with pytest.warns(RuntimeWarning, match="counters need a GPU and Nsight Compute"):
        table = wb.sweep("thread_load", backend="emulator", counters=True, journal=False)
    assert list(table.status) == ["ok"]
    assert table[list(COUNTERS)].select_dtypes(float).isna().all(axis=None)


def test_with_no_ncu_the_message_says_where_to_get_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("PATH", "CUDA_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(wb.BackendUnavailableError, match=r"install Nsight Compute.*CUDA toolkit"):
        wb.profile("thread_load", {"block_threads": 64})


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (
            "echo '==PROF== Connected'; echo '==ERROR== Driver'; exit 9",
            "status 9:\n==ERROR== Driver",
        ),
        ("exit 0", "saw no kernel"),
        ("sleep 60", "did not finish within 0.3 s"),
    ],
)
def test_other_failures_of_ncu_are_told(ncu_is, tmp_path, script, message):
    ncu_is(script)
    with pytest.raises(wb.BackendUnavailableError, match=message):
        ncu.record(print, tmp_path / "report", [], warm=False, seconds=0.3)


def test_a_stop_ends_the_process_under_ncu(ncu_is, tmp_path):
    ncu_is(f"cd '{tmp_path}'; sleep 60 & echo $! > new; mv new pid; wait")
    with pytest.raises(StoppedError):
        ncu.record(print, tmp_path, [], warm=False, seconds=60, stopped=(tmp_path / "pid").exists)
    time.sleep(0.2)
    pid = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_row_of_several_launches_is_described_by_the_longest_of_its_kernel():
    launches = [
        {"Kernel Name": name, "gpu__time_duration.sum": duration}
        for name, duration in (("count", 9), ("scatter", 1), ("scatter", 5))
    ]
    assert metrics.main_launch(launches, "scatter") is launches[2]
    assert metrics.main_launch(launches, "mine::count<int>") is launches[0]


def test_a_report_is_of_the_row_with_line_information(ncu_is, on_a_mock_gpu):
    ncu_is(MOCK_NCU)
    row = {"primitive": "thread_load", "block_threads": 64, "size": 2**12, "warm": True}
    printed = on_a_mock_gpu(f"print(wb.profile('thread_load', {row}, '100%'))")
    assert Path(printed.strip()) == Path("100%.ncu-rep").resolve()
    report = json.loads(Path("100%.ncu-rep").read_text())
    launches = [(each["Kernel Name"], each["launch__grid_size"]) for each in report["launches"]]
    assert launches == [("thread_load", 4)]
    assert "-lineinfo" in report["nvcc"]
    wanted = {"import-source": "yes", "cache-control": "none", "clock-control": "none"}
    assert wanted.items() <= report["options"].items()


@pytest.mark.parametrize(
    ("row", "path", "message"),
    [
        ({"primitive": "block_load"}, None, "the row is of block_load, not of thread_load"),
        ({"distribution": "keys:0123"}, None, "give that as keys"),
        ({"block_threads": "many"}, None, "block_threads must be a whole number"),
        ({}, "missing/report", "there is no folder"),
    ],
)
def test_a_bad_request_for_a_report_is_named(row, path, message):
    with pytest.raises((ValueError, OSError), match=message):
        wb.profile("thread_load", row, path)


@pytest.fixture
def _needs_ncu():
    try:
        ncu.find()
    except wb.BackendUnavailableError as error:
        pytest.skip(str(error))


@pytest.mark.gpu
@pytest.mark.usefixtures("_needs_ncu")
def test_the_counters_find_a_bank_conflict_and_the_report_has_its_line(tmp_path):
    kernel = example_kernel()
    # Large enough to keep the fastest memory busy for most of the kernel's time.
    table = wb.sweep(kernel, padding=[0, 1], size=2**26, counters=True, journal=False)
    assert list(table.counters_detail) == ["", ""]
    for name in ("sectors_per_load", "sectors_per_store", "bank_conflicts"):
        assert list(table[f"measured_{name}"]) == list(table[f"modelled_{name}"])
    conflicted, padded = table.itertuples()
    assert conflicted.measured_l1_percent > conflicted.measured_dram_percent
    assert padded.measured_dram_percent > max(60, padded.measured_l1_percent)
    assert 0 < padded.measured_occupancy <= padded.occupancy

    report = wb.profile(kernel, conflicted, tmp_path / "transpose")
    command = [ncu.find(), "--import", report, "--page=source", "--print-source=cuda"]
    assert "__syncthreads" in subprocess.run(command, capture_output=True, text=True).stdout
