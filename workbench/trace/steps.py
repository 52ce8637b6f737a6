"""One block's trace in steps: each is one access in the source, between two barriers."""

import re
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from workbench.paths import CUDA_SRC
from workbench.runtime import toolchain
from workbench.trace.instructions import (
    STATIC_SHARED,
    WIDEST_WORD,
    Operation,
    Requests,
    active_lanes,
    is_shared,
)
from workbench.trace.model import BANK_BYTES, SECTOR_BYTES, Trace, conflicts, sectors, useful_bytes

# An access that is made inside one of these belongs to the line that called it.
_WRAPPERS = re.compile(
    r"/include/c\+\+/|^/usr/include/|/cuda_src/(emulator/|thread/(load_store|storage|scan)\.cuh$)"
)


@dataclass(frozen=True)
class SourceLine:
    place: str  # such as "block/store.cuh:70"; empty where binutils is not installed
    text: str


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
    lines = _source_lines(trace.library, set(accesses["site"].tolist()))
    found = []
    for phase, site, memory in _merged(by_warp):
        requests = accesses[keys == np.array((phase, site, memory), keys.dtype)]
        operation = Operation(requests["operation"][0])
        found.append(Step(phase, operation, bool(is_shared(requests)[0]), lines[site], requests))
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


def _source_lines(library: Path, sites: set[int]) -> dict[int, SourceLine]:
    lines = dict.fromkeys(sites, SourceLine("", ""))
    if not (addr2line := shutil.which("addr2line")):
        return lines
    calls = (hex(site - 1) for site in lines)  # A site is the address after its call.
    report = toolchain.run(addr2line, "--addresses", "--inlines", "--exe", library, *calls)
    for site, frames in zip(lines, re.split(r"(?m)^0x\w+$", report)[1:], strict=True):
        for file, number in re.findall(r"(?m)^(/.+):(\d+)", frames):
            if not _WRAPPERS.search(file):
                lines[site] = _source_line(Path(file), int(number), library)
                break
    return lines


def _source_line(path: Path, number: int, library: Path) -> SourceLine:
    # The cache may hold what another installation built from the same headers.
    header = CUDA_SRC / str(path).rpartition(f"/{CUDA_SRC.name}/")[2]
    path = header if header.is_file() else path
    if path.is_file():
        source = path.read_text(errors="replace")
    else:  # A user's kernel is part of the compiled text, under a name of its own.
        compiled = library.with_suffix(".cpp").read_text(errors="replace")
        source = compiled.partition(f'#line 1 "{path.name}"\n')[2]
    name = path.relative_to(CUDA_SRC) if path.is_relative_to(CUDA_SRC) else path.name
    return SourceLine(f"{name}:{number}", "".join(source.split("\n")[number - 1 : number]).strip())
