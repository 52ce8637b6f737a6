"""Emulators that stop at a fault even where the result would have come out right."""

import ctypes

import numpy as np

from workbench.runtime import DeviceError
from workbench.runtime.emulator import Emulator, EmulatorQueue, build_program
from workbench.trace.tracer import TracingEmulator, TracingQueue


class HazardEmulator(TracingEmulator):
    """Raises DeviceError, with source lines, at any race or an uninitialised read."""

    most_accesses = most_checked_bytes = 2**62

    def __init__(self, seed=0, *, scramble_lanes=False):
        super().__init__(seed, scramble_lanes=scramble_lanes, records=False, finds_races=True)
        assert self.finds_races, "the hazard check needs g++ 11 or later"

    def queue(self, stream=0):
        return _HazardQueue(self)


class _HazardQueue(TracingQueue):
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

    def narrow_last(self, address, nbytes):
        """A guard band is watched like the rest."""

    def written_flags(self, address):
        return self._written[address].ctypes.data if address in self._written else 0

    def launch_packed(self, *arguments):
        super().launch_packed(*arguments)
        if self.backend.races:
            raise DeviceError(self.backend.races.pop().description)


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
