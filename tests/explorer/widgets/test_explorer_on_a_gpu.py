"""The explorer's controls, worked in process, with rows that a GPU measures."""

import shutil
import threading

import numpy as np
import pytest

import workbench as wb
from workbench.explorer.model import results

pytestmark = pytest.mark.gpu

SIZE = 2**16
FAULTS = """
extern "C" __global__ void copy(const uint32_t* in, uint32_t* out, int64_t size) {
  const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) out[i + (int64_t(Policy::STRAYS) << 44)] = in[i];
}
"""


@pytest.fixture(autouse=True)
def _no_earlier_rows(monkeypatch):
    monkeypatch.setattr(results, "_finished", {})


def explore(primitive, **arguments):
    return wb.explore(primitive, backend="cuda", **arguments)


def switch_on(explorer, name):
    next(each for each in explorer._controls.switches if each.description == name).value = True
    return explorer.wait().table


def test_rows_are_measured_one_by_one_as_a_control_changes():
    explorer = explore("block_store", size=SIZE, store_algorithm=["DIRECT", "STRIPED"]).wait()
    assert explorer.table["modelled_sectors_per_store"].tolist() == [32, 4]
    assert "32 sectors" in explorer._details.pages["Memory"].html

    statuses = []
    explorer._status.observe(lambda change: statuses.append(change.new), "html")
    explorer._controls.fields["items_per_thread"].editor.value = "8"
    table = explorer.wait().table
    assert statuses == [*(f"Running: {n} of 2 rows" for n in range(3)), "Finished: 2 of 2 rows"]
    cells = table[["items_per_thread", "status", "origin"]]
    assert cells.to_numpy().tolist() == [[8, "ok", "measured"]] * 2
    assert (table["time_ms"] > 0).all()
    assert f"Measured on an {table['gpu'][0]}" in explorer._bandwidth.html
    assert explorer._offer.html == ""


@pytest.mark.parametrize(
    ("primitive", "axes"),
    [("block_scan", {}), ("sort", {"strategy": ["onesweep", "hybrid"]})],
)
def test_the_cub_switch_times_cub_beside_every_row(primitive, axes, rng):
    keys = rng.integers(0, 2**32, 2**20, np.uint32)
    explorer = explore(primitive, keys=keys, **axes).wait()
    assert "CUB" not in explorer._bandwidth.html
    table = switch_on(explorer, "beside CUB")
    assert set(table["status"]) == set(table["cub_status"]) == {"ok"}
    assert table["speedup_over_cub"].notna().all()
    assert "CUB" in explorer._bandwidth.html


@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
def test_the_counters_switch_says_what_binds_the_selected_row():
    explorer = explore("block_load", size=SIZE, load_algorithm=["DIRECT", "STRIPED"]).wait()
    assert explorer._counters.html == ""
    table = switch_on(explorer, "counters")
    assert set(table["counters_detail"]) == {""}
    assert (table["measured_sectors_per_load"] > 0).all()
    explorer._bandwidth._handle_custom_msg({"action": "1"}, [])
    assert "STRIPED: </b>Bound by" in explorer._counters.html


def test_stop_keeps_the_measured_rows_and_run_goes_on():
    explorer = explore("thread_load", size=SIZE, block_threads=[32, 64]).wait()
    stopped = threading.Event()

    def stop_after_one(change):
        if change.new == "Running: 1 of 3 rows" and not stopped.is_set():
            explorer._buttons["Stop"].click()
            stopped.set()

    explorer._status.observe(stop_after_one, "html")
    explorer._controls.fields["block_threads"].editor.value = "128, 256, 512"
    assert stopped.wait(120)
    first = explorer.wait().table
    assert first["block_threads"].tolist() == [128]
    assert explorer._status.html == "Stopped: 1 of 3 rows, 2 missing"
    explorer._buttons["Run"].click()
    table = explorer.wait().table
    assert table["status"].tolist() == ["ok"] * 3
    assert table["time_ms"][0] == first["time_ms"][0]


def test_a_faulting_kernel_spoils_neither_the_next_row_nor_the_notebook():
    kernel = wb.Kernel(FAULTS, "copy", np.copy, parameters={"strays": False}, dtype=np.uint32)
    explorer = explore(kernel, size=SIZE, items_per_thread=1, strays=[True, False]).wait()
    assert explorer.table["status"].tolist() == ["fault", "ok"]
    assert ">fault<" in explorer._bandwidth.html
    assert "4 sectors" in explorer._details.pages["Memory"].html
    assert wb.sort(np.array([2, 1]), backend="cuda").tolist() == [1, 2]
