"""Emulators that stop at a fault even where the result would have come out right."""

import ctypes
import re
from pathlib import Path

from workbench.runtime import DeviceError, toolchain
from workbench.runtime.emulator import (
    Emulator,
    EmulatorQueue,
    build_library,
    scheduler_library,
    with_entries,
)

HERE = Path(__file__).parent


class RaceEmulator(Emulator):
    """Raises DeviceError, with both lines, at a race in shared memory."""

    def library(self, program):
        # -Wp gives the option to the compiler proper, so the sanitizer's runtime is not linked.
        flags = "-Og", "-fno-builtin-memcpy", "-fno-builtin-memset", "-Wp,-fsanitize=thread"
        debugging = "-gdwarf-4", "-g1"  # With version 5, addr2line may name the wrong file.
        return build_library(
            f"#include <races.h>\n{with_entries(program)}",
            *(*flags, *debugging, _race_detector(), scheduler_library()),
            include_dirs=(*program.include_dirs, HERE),
        )

    def queue(self, stream=0):
        return _RaceQueue(self)


def _race_detector():
    return build_library("#include <races.cpp>\n", "-O2", scheduler_library(), include_dirs=(HERE,))


class _RaceQueue(EmulatorQueue):
    def launch(self, kernel, *arguments):
        ctypes.CDLL(_race_detector()).wb_races_begin()
        try:
            super().launch(kernel, *arguments)
        except DeviceError as error:
            library = self.backend.library(kernel.program)
            located = re.sub(r"0x\w+", lambda site: _lines(library, site[0]), str(error))
            raise DeviceError(located) from None


def _lines(library, site):
    printed = toolchain.run("addr2line", "--inlines", "--exe", library, site)
    return " < ".join(re.findall(r"[\w.]+\.cuh:\d+", printed))


class SanitizedEmulator(Emulator):
    """Under AddressSanitizer and UBSan, which end the process. It must have preloaded libasan."""

    def library(self, program):
        flags = "-Og", "-g1", "-fno-wrapv", "-fsanitize=address,undefined", "-fno-sanitize-recover"
        return build_library(
            with_entries(program), *flags, scheduler_library(), include_dirs=program.include_dirs
        )

    def queue(self, stream=0):
        return _ExactQueue(self)


class _ExactQueue(EmulatorQueue):
    """Each buffer is a block of the sanitizer's heap, with nothing to spare at either end."""

    def __enter__(self):
        self._heap, self._blocks = ctypes.CDLL(None), []
        return self

    def __exit__(self, *error):
        for block in self._blocks:
            self._heap.free(block)

    def allocate(self, nbytes):
        self._blocks.append(block := ctypes.c_void_p())
        if self._heap.posix_memalign(ctypes.byref(block), *map(ctypes.c_size_t, (256, nbytes))):
            raise MemoryError
        self.fill(block.value, 0xA5, nbytes)
        return block.value
