"""A race in a user's kernel is reported with both its lines, whatever the answer was."""

import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import workbench as wb
from workbench.hardware import gpu_model
from workbench.measure import Runner, configurations
from workbench.measure.sweeps.emulation import Emulation, combined
from workbench.measure.sweeps.station import Station
from workbench.tables.columns import Status, failure
from workbench.trace.races import Gravity, Race

FILE = Path(__file__).with_name("racy.cu")
ITEMS = np.random.default_rng(0).integers(0, 1000, 512, np.int32)
ONE, SIX = (wb.Out(size, np.int32, zeroed=True) for size in (1, 6))
LAUNCHES = {  # the reference, the arguments after the input, the grid and the block
    "reverse": (lambda x: x, [wb.Out(512, np.int32)], 4, 64),
    "histogram": (lambda x: np.bincount(x % 64), [wb.Out(64, np.int32, zeroed=True)], 8, 64),
    "last_block": (lambda x: (None, x[:6].sum()), [SIX, ONE], 6, 64),
    "chain": (lambda x: (x[:6].cumsum(), None), [SIX, SIX], 6, 1),
    "in_step": (lambda x: x.sum(), [ONE], 8, 64),
    "vectors": (lambda x: x[:256], [wb.Out(256, np.int32)], 1, 64),
}


@pytest.fixture(scope="module")
def runner():
    with Runner("emulator") as runner:
        yield runner


def row_of(runner, name, fault):
    reference, outputs, grid, block = LAUNCHES[name]
    launch = {"arguments": [ITEMS, *outputs], "grid": grid, "block": block}
    kernel = wb.Kernel(FILE, name, reference, parameters={"FAULT": fault}, **launch)
    (row,) = runner.rows(configurations(kernel))
    return row


def marked_lines(detail):
    lines = FILE.read_text().split("\n")
    numbers = re.findall(rf"{FILE.name}:(\d+)", detail)
    return {lines[int(number) - 1].partition("// ")[2] for number in numbers}


@pytest.mark.parametrize("name", ["reverse", "histogram", "last_block", "chain"])
def test_a_kernel_that_orders_its_accesses_has_no_remark(runner, name):
    row = row_of(runner, name, 0)
    assert (row["status"], row["detail"]) == ("ok", "")


@pytest.mark.parametrize(
    ("name", "fault", "status", "lacking", "lines"),
    [
        ("reverse", 1, "wrong_answer", "no __syncthreads()", {"fills", "empties"}),
        ("reverse", 2, "wrong_answer", "no __syncthreads()", {"fills", "empties"}),
        ("reverse", 3, "fault", "no __syncthreads()", {"fills", "empties"}),
        ("histogram", 1, "fault", "in shared memory", {"counts plainly"}),
        ("histogram", 2, "wrong_answer", "no __syncthreads()", {"counts", "collects"}),
        ("histogram", 3, "fault", "in global memory", {"adds plainly"}),
        ("last_block", 1, "fault", "fences", {"publishes", "gathers"}),
        ("last_block", 2, "fault", "fences", {"publishes", "gathers"}),
        ("chain", 1, "fault", "in global memory", {"spins", "signals"}),
        ("in_step", 0, "ok", "no __syncwarp()", {"steps"}),
        ("vectors", 1, "fault", "a misaligned address", {"moves"}),
    ],
)
def test_a_fault_is_named_with_its_lines(runner, name, fault, status, lacking, lines):
    row = row_of(runner, name, fault)
    assert (row["status"], marked_lines(row["detail"])) == (status, lines)
    assert lacking in row["detail"]


@pytest.mark.parametrize(
    ("between_warps", "in_emulator", "status"),
    [
        (True, Status.WRONG_ANSWER, "wrong_answer"),
        (True, Status.OK, "ok"),
        (False, Status.WRONG_ANSWER, "ok"),
    ],
)
def test_a_row_that_a_gpu_got_right_fails_only_if_its_race_did_harm(
    between_warps, in_emulator, status
):
    emulated = failure(in_emulator, "") | {"race": Race(Gravity.HARMFUL, between_warps, "a race")}
    cells = combined(failure(Status.OK, ""), emulated, decides=False)
    assert cells["status"] == status
    assert cells["detail"].startswith("a race")


def test_beside_a_gpu_one_block_of_a_large_problem_is_checked():
    items = np.arange(2**20, dtype=np.int32)
    launch = {"arguments": [items, wb.Out(items.size, np.int32)], "grid": 2**13, "block": 64}
    kernel = wb.Kernel(FILE, "reverse", lambda x: x, parameters={"FAULT": 1}, **launch)
    with closing(Station()) as station:
        emulated = Emulation(*configurations(kernel), gpu_model("h100")).run(station, 60)
    assert emulated["modelled_sectors_per_load"] == 4
    cells = combined(failure(Status.OK, ""), emulated, decides=False)
    assert (cells["status"], marked_lines(cells["detail"])) == ("ok", {"fills", "empties"})
