"""Emulators that stop at a fault even where the result would have come out right."""

import ctypes
import dataclasses
import re
from pathlib import Path

import numpy as np

from workbench.runtime import DeviceError, toolchain
from workbench.runtime.emulator import (
    Emulator,
    EmulatorQueue,
    build_library,
    build_program,
    scheduler_library,
)

HERE = Path(__file__).parent


class HazardEmulator(Emulator):
    """Raises DeviceError, with source lines, at a race or an uninitialised read."""

    def library(self, program):
        # -Wp gives the option to the compiler proper, so the sanitizer's runtime is not linked.
        flags = "-Og", "-fno-builtin-memcpy", "-fno-builtin-memset", "-Wp,-fsanitize=thread"
        debugging = "-gdwarf-4", "-g1"  # With version 5, addr2line may name the wrong file.
        program = dataclasses.replace(program, include_dirs=(*program.include_dirs, HERE))
        return build_program(program, *flags, *debugging, _detector(), first="hazards.h")

    def queue(self, stream=0):
        return _HazardQueue(self)


def _detector():
    return build_library(
        "#include <hazards.cpp>\n", "-O2", scheduler_library(), include_dirs=(HERE,)
    )


class _HazardQueue(EmulatorQueue):
    def __enter__(self):
        self._written = {}  # a flag for each byte, by the address of its buffer
        return self

    def allocate(self, nbytes):
        address = super().allocate(nbytes)
        self._written[address] = np.zeros(nbytes, bool)
        return address

    def fill(self, target, byte, nbytes):
        super().fill(target, byte, nbytes)
        self._mark(target, nbytes)

    def copy(self, target, source, nbytes):
        super().copy(target, source, nbytes)
        self._mark(target, nbytes)

    def _mark(self, target, nbytes):
        for begin, flags in self._written.items():
            if target >= begin:
                flags[target - begin :][:nbytes] = True

    def launch_packed(self, kernel, *arguments):
        buffers = [(begin, flags.size, flags.ctypes.data) for begin, flags in self._written.items()]
        table = np.array(buffers, np.uintp)
        ctypes.CDLL(_detector()).wb_hazards_begin(table.ctypes, ctypes.c_size_t(len(table)))
        try:
            super().launch_packed(kernel, *arguments)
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
        flags = "-Og", "-g1", "-fsanitize=address,undefined", "-fno-sanitize-recover"
        return build_program(program, *flags)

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
