"""The sort suite as a picture: every cell's speed-up, in a panel for each size."""

import numpy as np
import pandas as pd
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from workbench.bench.summary import geometric_mean, speedups
from workbench.measure.sweeps.sizes import count_text

_LOG2_RANGE = Normalize(-2.5, 2.5)


def draw(table: pd.DataFrame) -> Figure:
    cells = speedups(table[table["suite"] == "sort"])
    operations, inputs, sizes = (cells[name].unique() for name in ("operation", "input", "size"))
    height = 0.9 + len(sizes) * (0.4 + 0.21 * len(operations))
    figure = Figure((2 + 0.72 * max(len(inputs), 6), height), dpi=110, layout="constrained")
    figure.suptitle(f"{cells['peer'].iloc[0]}'s time ÷ ours, on an {cells['gpu'].iloc[0]}")
    panels = figure.subplots(len(sizes), squeeze=False, sharex=True)[:, 0]
    for panel, size in zip(panels, sorted(sizes, reverse=True), strict=True):
        own = cells[cells["size"] == size]
        grid = own.pivot_table("speedup", "operation", "input").reindex(operations, columns=inputs)
        ratios = grid.to_numpy(float)
        panel.imshow(np.log2(ratios), cmap="RdBu", norm=_LOG2_RANGE, aspect="auto")
        for row, column in np.argwhere(~np.isnan(ratios)):
            speedup = ratios[row, column]
            colour = "white" if speedup > 2.6 else "firebrick" if speedup < 1 else "black"
            panel.text(
                column, row, f"{speedup:.2f}", ha="center", va="center", color=colour, size=8
            )
        title = (
            f"{count_text(int(size))} items: geometric mean {geometric_mean(own['speedup']):.2f}"
        )
        panel.set_title(title, loc="left", size=9)
        panel.set_xticks(range(len(inputs)), inputs)
        panel.set_yticks(range(len(operations)), [name.replace("_", " ") for name in operations])
        panel.tick_params(length=0, labelsize=8, labelbottom=True)
        panel.spines[:].set_visible(False)
    return figure
