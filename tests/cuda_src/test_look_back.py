"""A scan's look-back, from tile states that the test lays out.

The emulator keeps too few blocks in flight for a scan to meet a whole window of aggregates.
"""

import numpy as np
import pytest

from workbench.runtime import Program

AGGREGATE, INCLUSIVE, WINDOW = 1, 2, 64
PROGRAM = Program.from_source(
    """
extern "C" __global__ void look_back(wb::TileState<uint32_t>* states, uint32_t tile) {
  wb::LookBackPrefix<uint32_t, wb::Sum>{states, tile, 0}(5);
}
""",
    "device/look_back/scan_look_back.cuh",
    "thread/operators.cuh",
)


@pytest.mark.parametrize("distance", [1, WINDOW, WINDOW + 1, 2 * WINDOW, 2 * WINDOW + 1, 300])
@pytest.mark.parametrize("nearest", [0, 70])
def test_a_sum_reaches_back_to_the_nearest_inclusive_prefix(backend, nearest, distance, rng):
    tile = nearest + distance
    values = rng.integers(0, 2**32, tile + 1, np.uint32)
    flags = np.full_like(values, AGGREGATE)
    flags[[0, nearest]] = INCLUSIVE
    with backend.queue() as queue:
        states = queue.to_device(np.column_stack([values, flags]))
        queue.launch(backend.kernel(PROGRAM, "look_back"), 1, 32, states=states, tile=tile)
        published = queue.to_host(states, (tile + 1, 2), np.uint32)[tile]
    assert published.tolist() == [(int(values[nearest:tile].sum()) + 5) % 2**32, INCLUSIVE]
