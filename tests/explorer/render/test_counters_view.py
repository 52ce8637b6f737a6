"""The counters beside the model, and the sentence on what binds a row."""

import re

import pytest

import workbench as wb
from workbench.explorer.lessons import Run
from workbench.explorer.model import results
from workbench.explorer.render.advice import what_binds
from workbench.hardware import gpu_model
from workbench.measure import Runner, configurations

COUNTED = {
    "status": "ok",
    "origin": "measured",
    "occupancy": 1.0,
    "modelled_sectors_per_store": 4.0,
    **{f"measured_{unit}_percent": 20.0 for unit in ("dram", "l2", "l1", "compute")},
    "measured_occupancy": 0.81,
    "measured_sectors_per_store": 4.5,
    "measured_bank_conflicts": 0.0,
    "measured_stall": "long_scoreboard",
    "measured_stall_percent": 70.0,
}


def entry(**cells):
    (each,) = configurations("block_store")
    return results.Entry(each, gpu_model("h100"), each.cells, "", live=COUNTED | cells)


def text(html):
    return re.sub("<style>.*</style>|<[^>]*>", "", str(html), flags=re.DOTALL)


@pytest.mark.parametrize(
    ("cells", "sentence"),
    [
        (
            {"measured_dram_percent": 91.0, "measured_bank_conflicts": 96.0},
            "Bound by DRAM, at 91% of peak throughput.",
        ),
        (
            {"measured_l2_percent": 75.0, "measured_sectors_per_store": 32.0},
            "Bound by L2, at 75% of peak throughput; each store is scattered over 32 sectors.",
        ),
        (
            {"measured_l1_percent": 95.0, "measured_bank_conflicts": 3968.0},
            "Bound by L1 and shared memory, at 95% of peak throughput; "
            "each block has 3,968 bank conflicts.",
        ),
        (
            {"measured_dram_percent": 70.0, "measured_l2_percent": 76.0},
            "Bound by DRAM and L2, at 70% and 76% of peak throughput.",
        ),
        ({"measured_compute_percent": 88.0}, "Bound by instructions, at 88% of peak throughput."),
        (
            {},
            "Bound by latency: no unit passes 20% of its peak, and at 81% occupancy warps wait "
            "for global or local memory 70% of the time.",
        ),
        ({"measured_stall": None}, "Bound by latency: no unit passes 20% of its peak."),
    ],
)
def test_one_sentence_says_what_binds_a_row(cells, sentence):
    assert what_binds(entry(**cells)) == sentence


def test_measured_figures_stand_beside_modelled_ones():
    shown = text(Run([entry()]).counters()._repr_html_())
    assert all(each in shown for each in ("81 (100)", "4.5 (4)", "long scoreboard", "Bound by"))


def test_the_explorer_counts_when_its_switch_is_on(monkeypatch):
    def rows(runner, grid, options, stop):
        for share, each in zip((91.0, 20.0), grid, strict=True):
            counted = COUNTED | {"measured_dram_percent": share}
            yield each.cells | (counted if options.counters else {"status": "fault"})

    monkeypatch.setattr(results, "_finished", {})
    monkeypatch.setattr(Runner, "rows", rows)
    explorer = wb.explore("block_store", backend="emulator", block_threads=[32, 96]).wait()
    assert not text(explorer._counters.html)
    explorer._controls.switches[-1].value = True
    assert "block_threads 32: Bound by DRAM" in text(explorer.wait()._counters.html)
    explorer._select("1")
    assert "block_threads 96: Bound by latency" in text(explorer._counters.html)
