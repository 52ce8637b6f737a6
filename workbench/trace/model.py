"""What a warp's requests cost: sectors of global memory, and passes over the shared banks."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from workbench.policies import WARP_THREADS
from workbench.trace.instructions import Operation, Requests, active_lanes, is_shared

SECTOR_BYTES = 32
BANKS = 32
BANK_BYTES = 4
LINE_BYTES = BANKS * BANK_BYTES

_IDLE = -1


@dataclass(frozen=True)
class Summary:
    """The averages over one launch. A figure is NaN where there is no such request."""

    sectors_per_load: float
    sectors_per_store: float  # Atomics count as stores.
    bank_conflicts: float  # a block's passes over the banks, beyond those it cannot avoid
    barriers: float  # that a block passes


COLUMNS = tuple(f"modelled_{field.name}" for field in fields(Summary))


@dataclass(frozen=True, eq=False)
class Trace:
    """One launch. The requests are in order of block, then warp, then program."""

    kernel: str
    blocks: int
    threads: int
    requests: Requests
    library: Path  # whose debugging information turns a request's site into a line of source
    caveat: str = ""  # why it is not of the row's own problem, if it is not

    @property
    def writes_global_memory(self) -> bool:
        in_global = self.requests[self.requests["memory"] >= 0]
        return bool((in_global["operation"] != Operation.LOAD).any())

    @cached_property
    def summary(self) -> Summary:
        requests = self.requests
        in_global = requests[requests["memory"] >= 0]
        counts, is_load = sectors(in_global), in_global["operation"] == Operation.LOAD
        barriers = requests[requests["operation"] == Operation.BARRIER]
        phases = np.unique(barriers["block"].astype(np.int64) << 32 | barriers["phase"])
        return Summary(
            sectors_per_load=_mean(counts[is_load]),
            sectors_per_store=_mean(counts[~is_load]),
            bank_conflicts=float(conflicts(requests[is_shared(requests)]).sum() / self.blocks),
            barriers=len(phases) / self.blocks,
        )


def sectors(requests: Requests) -> NDArray[np.int64]:
    """How many 32-byte sectors each global request touches."""
    _, is_first = _distinct(_units(requests, SECTOR_BYTES))
    return np.asarray(is_first.sum(axis=1), np.int64)


def useful_bytes(requests: Requests) -> NDArray[np.int64]:
    """How many different bytes each request asks for."""
    _, is_first = _distinct(_units(requests, 1))
    return np.asarray(is_first.sum(axis=1) * requests["bytes"], np.int64)


def conflicts(requests: Requests) -> NDArray[np.int64]:
    """How many passes each shared request takes beyond the fewest that its width allows."""
    passes = bank_loads(requests).max(axis=2)
    return np.asarray(np.maximum(passes - 1, 0).sum(axis=1), np.int64)


def bank_loads(requests: Requests) -> NDArray[np.int8]:
    """By request, group of lanes and bank: how many passes the bank needs to serve the group.

    The banks serve 128 bytes at once: the whole warp for words of up to 4 bytes, half of it for
    8 and a quarter for 16. Lanes that load or store one word share a pass. Atomics do not.
    """
    loads = np.zeros((len(requests), 4, BANKS), np.int8)
    groups_by_request = np.maximum(requests["bytes"] // BANK_BYTES, 1)
    for groups in (1, 2, 4):
        chosen = groups_by_request == groups
        alike = requests[chosen]
        words, is_first = _distinct(_units(alike, BANK_BYTES).reshape(-1, WARP_THREADS // groups))
        is_atomic = np.repeat(alike["operation"] == Operation.ATOMIC, groups)
        rows, lanes = np.nonzero(is_first | is_atomic[:, None] & (words != _IDLE))
        counts = np.bincount(
            rows * BANKS + words[rows, lanes] % BANKS, minlength=len(words) * BANKS
        )
        # A wide word fills the banks after its first as well.
        counts = counts.reshape(-1, groups, BANKS // groups, groups).max(axis=3)
        loads[chosen, :groups] = np.repeat(counts, groups, axis=2)
    return loads


def _units(requests: Requests, unit_bytes: int) -> NDArray[np.int32]:
    units = (requests["offsets"] // unit_bytes).astype(np.int32)
    return np.where(active_lanes(requests), units, _IDLE)


def _distinct(units: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Each row sorted, and a flag on the first of each value that is not idle."""
    ordered = np.sort(units, axis=1)
    return ordered, np.diff(ordered, axis=1, prepend=_IDLE) != 0


def _mean(counts: NDArray[np.int64]) -> float:
    return float(counts.mean()) if len(counts) else np.nan
