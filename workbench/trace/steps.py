"""One block's trace in steps: each is one access in the source, between two barriers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from workbench.trace.instructions import (
    STATIC_SHARED,
    WIDEST_WORD,
    Operation,
    Requests,
    active_lanes,
    is_shared,
)
from workbench.trace.model import BANK_BYTES, SECTOR_BYTES, Trace, conflicts, sectors, useful_bytes
from workbench.trace.source_lines import SourceLine, source_lines


@dataclass(frozen=True, eq=False)
class Step:
    phase: int  # how many barriers came before it
    operation: Operation
    in_shared: bool
    source: SourceLine
    requests: Requests  # of all the warps that take part

    @property
    def name(self) -> str:
        return f"{'shared' if self.in_shared else 'global'} {self.operation.name.lower()}"

    @cached_property
    def waste(self) -> NDArray[np.float64]:
        """For each request: its passes or sectors, over the fewest that could serve it."""
        requests = self.requests
        if self.in_shared:
            return np.asarray(1 + conflicts(requests) / np.ceil(requests["bytes"] / BANK_BYTES))
        return np.asarray(sectors(requests) / np.ceil(useful_bytes(requests) / SECTOR_BYTES))


def steps(trace: Trace) -> list[Step]:
    """The steps of the launch's busiest block, in order."""
    accesses = trace.requests[trace.requests["operation"] != Operation.BARRIER]
    if not len(accesses):
        return []
    accesses = accesses[accesses["block"] == np.bincount(accesses["block"]).argmax()]
    _start_static_shared_at_zero(accesses)

    keys = accesses[["phase", "site", "memory"]]  # the same for all the requests of one step
    by_warp = [keys[accesses["warp"] == warp].tolist() for warp in np.unique(accesses["warp"])]
    lines = source_lines(trace.library, set(accesses["site"].tolist()))
    found = []
    for phase, site, memory in _merged(by_warp):
        requests = accesses[keys == np.array((phase, site, memory), keys.dtype)]
        operation = Operation(requests["operation"][0])
        found.append(Step(phase, operation, bool(is_shared(requests)[0]), lines[site][0], requests))
    return found


def _start_static_shared_at_zero(accesses: Requests) -> None:
    """The emulator keeps variables of its own before the kernel's."""
    in_static = active_lanes(accesses) & (accesses["memory"] == STATIC_SHARED)[:, None]
    if in_static.any():
        offsets = accesses["offsets"]
        offsets[in_static] -= offsets[in_static].min() // WIDEST_WORD * WIDEST_WORD


def _merged(orders: list[list[tuple[int, ...]]]) -> list[tuple[int, ...]]:
    """One order of steps that agrees with each warp's own."""
    merged: list[tuple[int, ...]] = []
    for order in orders:
        position = 0
        for key in dict.fromkeys(order):
            if key not in merged:
                merged.insert(position, key)
            position = merged.index(key) + 1
    return sorted(merged, key=lambda key: key[0])
