"""Kernels and tables that several test files share."""

from pathlib import Path

import workbench as wb
from workbench.measure import configurations
from workbench.tables import to_table

UNRULY_SOURCE = Path(__file__).with_name("unruly.cu")
RIGHT, WRITES_NOTHING, FAULTS, HANGS, DOES_NOT_COMPILE, SPOILS_ITS_INPUT, OFF_BY_ONE = range(7)


def unruly(source=UNRULY_SOURCE, reference=lambda items: 2 * items):
    parameters = {"block_threads": 32, "items_per_thread": 1, "mode": RIGHT}
    return wb.Kernel(source, "unruly", reference, parameters=parameters)


def timed_table(times, noise=0.001, **cells):
    """A block_store table with a row for each time, at 32, 64, ... threads."""
    grid = configurations("block_store", block_threads=range(32, 32 * len(times) + 1, 32))
    shared = {"status": "ok", "noise": noise, "registers": 32, "occupancy": 0.75, "warm": False}
    shared |= {"gpu": "Test GPU", "origin": "measured", "format_version": 1}
    return to_table(
        each.cells | shared | {"time_ms": time} | cells
        for each, time in zip(grid, times, strict=True)
    )
