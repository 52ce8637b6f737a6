"""An emulator that watches every access, to record a kernel's memory requests or find its races."""

import ctypes
import dataclasses
import math
from functools import cache
from pathlib import Path

import numpy as np

from workbench.runtime import DeviceError, toolchain
from workbench.runtime.backend import Dim3, Kernel, Queue
from workbench.runtime.emulator import (
    Emulator,
    EmulatorQueue,
    build_library,
    build_program,
    one_launch_at_a_time,
    scheduler_library,
)
from workbench.runtime.program import Program
from workbench.trace import races
from workbench.trace.instructions import REQUEST, as_instructions
from workbench.trace.model import COLUMNS, Trace
from workbench.trace.source_lines import with_places

MAX_REQUESTS = 1_000_000  # in one launch
_INSTRUMENT = (
    "-Og",
    "-gdwarf-4",  # With version 5, addr2line may name the wrong file.
    "-g1",
    "-gstatement-frontiers",  # Or the copy of an argument may get the line before its own.
    "-fno-builtin-memcpy",
    "-fno-builtin-memset",
    "--param=tsan-instrument-func-entry-exit=0",
    "--param=tsan-distinguish-volatile=1",
    # Given to the compiler proper alone, so that the sanitizer's own runtime is not linked.
    "-Wp,-fsanitize=thread",
)
_ALIGNMENT = "-Wp,-fsanitize=alignment"  # Our own kernels check theirs in thread/ptx.cuh.


class _Watch(ctypes.Structure):
    """The twin of Watch in cuda_src/emulator/watch/watch.h."""

    _fields_ = (
        ("buffers", ctypes.c_void_p),
        ("buffer_count", ctypes.c_size_t),
        ("most_requests", ctypes.c_size_t),
        ("most_accesses", ctypes.c_size_t),
        ("most_checked_bytes", ctypes.c_size_t),
    )


def _watch_library() -> Path:
    source = "".join(f"#include <watch/{name}.cpp>\n" for name in ("hooks", "tracer", "hazards"))
    return build_library(source, "-O2", scheduler_library())


@cache
def _sees_volatile(compiler: str) -> bool:
    """GCC's instrumentation does from release 11. Before it, every flag would seem to race."""
    return int(toolchain.run(compiler, "-dumpversion").partition(".")[0]) >= 11


class TracingEmulator(Emulator):
    """Computes what the emulator does. For each launch it adds a `Trace` to `traces`, if it
    `records`, and with `finds_races` the gravest `Race`, if there is one, to `races`."""

    # How much of a launch is checked for races. A byte's history takes about fifty.
    most_accesses = 2**24
    most_checked_bytes = 2**21  # of global memory

    def __init__(
        self,
        seed: int = 0,
        *,
        scramble_lanes: bool = False,
        records: bool = True,
        finds_races: bool = False,
    ) -> None:
        super().__init__(seed, scramble_lanes=scramble_lanes)
        self._sees_volatile = _sees_volatile(toolchain.host_compiler())
        self.records, self.finds_races = records, finds_races and self._sees_volatile
        self.traces: list[Trace] = []
        self.races: list[races.Race] = []
        self.buffers: dict[int, int] = {}  # the size at each address, in all open queues

    def library(self, program: Program) -> Path:
        flags = [each for each in _INSTRUMENT if self._sees_volatile or "--param" not in each]
        flags += [_ALIGNMENT] if program.entry else []
        return build_program(program, *flags, _watch_library(), first="watch/watched.h")

    def queue(self, stream: int = 0) -> Queue:
        return TracingQueue(self)

    def trace(self, kernel: str) -> Trace:
        """That of the kernel's busiest launch: another may only prepare for it."""
        if launches := [trace for trace in self.traces if trace.kernel == kernel]:
            return max(launches, key=lambda trace: len(trace.requests))
        launched = ", ".join(dict.fromkeys(trace.kernel for trace in self.traces)) or "none"
        raise ValueError(f"no kernel named {kernel!r} was launched; those that were: {launched}")

    def columns(self, kernel: str) -> dict[str, float]:
        """The modelled columns of a table, from the kernel's busiest launch."""
        return dict(zip(COLUMNS, dataclasses.astuple(self.trace(kernel).summary), strict=True))


class TracingQueue(EmulatorQueue):
    backend: TracingEmulator

    def __init__(self, backend: TracingEmulator) -> None:
        super().__init__(backend)
        self._addresses: list[int] = []

    def __exit__(self, *error: object) -> None:
        for address in self._addresses:
            del self.backend.buffers[address]
        super().__exit__(*error)

    def allocate(self, nbytes: int) -> int:
        address = super().allocate(nbytes)
        self._addresses.append(address)
        self.backend.buffers[address] = nbytes
        return address

    def narrow_last(self, address: int, nbytes: int) -> None:
        """Traces this part of the last allocation as the whole of it."""
        del self.backend.buffers[self._addresses[-1]]
        self._addresses[-1] = address
        self.backend.buffers[address] = nbytes

    def written_flags(self, address: int) -> int:
        """Where a buffer has a flag for each byte that was written, if reads are to be checked."""
        return 0

    def launch_packed(self, kernel: Kernel, grid: Dim3, block: Dim3, arguments: bytes) -> None:
        backend, watcher = self.backend, ctypes.CDLL(str(_watch_library()))
        library = backend.library(kernel.program)
        rows = [(at, size, self.written_flags(at)) for at, size in backend.buffers.items()]
        buffers = np.array(rows, np.uintp)
        watch = _Watch(
            buffers.ctypes.data,
            len(buffers),
            MAX_REQUESTS * backend.records,
            backend.most_accesses * backend.finds_races,
            backend.most_checked_bytes,
        )
        with one_launch_at_a_time:
            watcher.wb_watch_begin(ctypes.byref(watch))
            try:
                super().launch_packed(kernel, grid, block, arguments)
            except DeviceError as error:
                raise DeviceError(with_places(str(error), library)) from None
            finally:
                watcher.wb_watch_end()
                watcher.wb_take_race(ctypes.byref(found := races.Found()))
                backend.races += [races.Race.of(found, library)] if found.gravity else []
            requests = np.empty(watcher.wb_trace_size(), REQUEST)
            watcher.wb_take_trace(requests.ctypes)
        if backend.records:
            blocks = math.prod(grid) if self.only_block is None else 1
            trace = Trace(kernel.name, blocks, math.prod(block), as_instructions(requests), library)
            backend.traces.append(trace)
