"""An emulator that also records the memory requests of every kernel that it launches."""

import ctypes
import dataclasses
from pathlib import Path

import numpy as np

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
from workbench.trace.instructions import REQUEST, as_instructions
from workbench.trace.model import COLUMNS, Trace

MAX_REQUESTS = 1_000_000  # in one launch
_INSTRUMENT = (
    "-Og",
    "-gdwarf-4",  # With version 5, addr2line may name the wrong file.
    "-g1",
    "-fno-builtin-memcpy",
    "-fno-builtin-memset",
    # Given to the compiler proper alone, so that the sanitizer's own runtime is not linked.
    "-Wp,-fsanitize=thread",
)


def _tracer_library() -> Path:
    return build_library("#include <tracer.cpp>\n", "-O1", scheduler_library())


class TracingEmulator(Emulator):
    """Computes what the emulator does, and adds a `Trace` to `traces` for each launch."""

    def __init__(self) -> None:
        super().__init__()
        self.traces: list[Trace] = []
        self.buffers: dict[int, int] = {}  # the size at each address, in all open queues

    def library(self, program: Program) -> Path:
        return build_program(program, *_INSTRUMENT, _tracer_library(), first="traced.h")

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

    def launch_packed(self, kernel: Kernel, grid: Dim3, block: Dim3, arguments: bytes) -> None:
        tracer = ctypes.CDLL(str(_tracer_library()))
        buffers = np.array(list(self.backend.buffers.items()), np.uintp)
        with one_launch_at_a_time:
            limits = map(ctypes.c_size_t, (len(buffers), MAX_REQUESTS))
            tracer.wb_trace_begin(buffers.ctypes, *limits)
            super().launch_packed(kernel, grid, block, arguments)
            requests = np.empty(tracer.wb_trace_size(), REQUEST)
            tracer.wb_trace_end(requests.ctypes)
        self.backend.traces.append(
            Trace(
                kernel=kernel.name,
                blocks=int(np.prod(grid)),
                threads=int(np.prod(block)),
                requests=as_instructions(requests),
                library=self.backend.library(kernel.program),
            )
        )
