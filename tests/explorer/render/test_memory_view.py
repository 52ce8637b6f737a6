"""The memory view shows what the compiled kernel does, at a size that can be read."""

import re

import numpy as np
import pandas as pd
import pytest

import workbench as wb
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


OWN = """extern "C" __global__ void own(const uint32_t* in, uint32_t* out, int64_t size) {
  __shared__ uint32_t rows[32][32];
  for (int row = 0; row < 32; ++row) rows[row][threadIdx.x] = in[row];
  __syncthreads();
  atomicAdd(&rows[0][0], 1);
  const uint32_t ticket = atomicAdd(&rows[0][1], 1);
  __syncthreads();
  out[threadIdx.x] =
      ticket +
      rows[threadIdx.x][2];
}"""


def test_only_an_unread_increment_of_ones_own_file_is_merged(tmp_path):
    (source := tmp_path / "counts.cu").write_text(OWN)
    kernel = wb.Kernel(source, "own", np.copy, dtype=np.uint32)
    (panel,) = picture(kernel, size=32, block_threads=32, items_per_thread=1)._panels
    assert panel.remarks == ["nvcc merges the increments of one word at counts.cu:5."]
    assert [conflicts(step.requests).sum() for step in panel.steps[2:5]] == [0, 31, 31]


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
