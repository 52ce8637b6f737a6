"""The memory view shows what the compiled kernel does, at a size that can be read."""

import re

import pandas as pd
import pytest

from workbench.explorer.model.request import Request
from workbench.explorer.model.results import Results
from workbench.explorer.render import views
from workbench.paths import DATA
from workbench.trace.model import conflicts


def picture(primitive, **axes):
    (entry,) = Results(Request.of(primitive, backend="emulator", **axes)).entries
    entry.live = entry.cells | {"status": "ok"}
    return views.memory_picture([entry], [])


@pytest.mark.parametrize("algorithm", ["MATCH_EARLY_COUNTS_ANY", "ATOMIC"])
def test_equal_keys_cost_the_passes_that_the_gpu_counted(algorithm):
    counted = pd.read_csv(DATA / "h100_counters.csv").set_index(["policy", "distribution"])
    row = counted.sort_index().loc[[(f"rank_algorithm={algorithm}", "equal")]].iloc[0]
    (panel,) = picture("block_rank", rank_algorithm=algorithm, distribution="equal")._panels
    passes = sum(conflicts(step.requests).sum() for step in panel.steps if step.in_shared)
    assert passes == row.counted_excess_passes < row.modelled_bank_conflicts


def test_the_sort_is_named_and_its_long_timeline_has_legible_pages():
    shown = picture("sort", strategy="ONESWEEP", rank_algorithm="ATOMIC")
    (panel,) = shown._panels
    assert "<code>onesweep</code>" in shown.__html__()
    assert "merges the increments" in shown.__html__()
    for step in (panel.step, 0, len(panel.steps) - 1):
        shown.click(f"0 {step} 0")
        html = shown.__html__()
        cells = re.findall(r'width="([\d.]+)" height="([\d.]+)"[^>]* data-action', html)
        assert min(float(side) for cell in cells for side in cell) >= 7
        assert f"<title>Step {step + 1}, " in html
