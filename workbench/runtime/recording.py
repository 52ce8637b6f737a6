"""Work that is planned once on stand-in addresses, and then replayed on real ones.

Building a launch's arguments takes Python longer than a small sort takes the GPU.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from operator import methodcaller
from typing import Any

from workbench.runtime.backend import Backend, Call, Extent, Kernel, Queue, dim3

_BUFFER_SHIFT = 52  # A stand-in has its buffer's number above any offset.

_RECENT_ADDRESSES = 16

_Step = Callable[[int, Sequence[int]], Call]  # for a stream, and the buffers' addresses


def stand_in(buffer: int, misalignment: int = 0) -> int:
    """For the address of a buffer, numbered from 1. Offsets of either sign may be added to it."""
    return (buffer << _BUFFER_SHIFT) + (1 << _BUFFER_SHIFT - 1) + misalignment


class Recording:
    """It takes a Queue's place for launches, fills and copies."""

    def __init__(self, backend: Backend, stand_ins: Sequence[int]) -> None:
        self.backend = backend
        self._stand_ins = (0, *stand_ins)  # Buffer 0 is the null pointer's.
        self._steps: list[_Step] = []
        # In a loop, the libraries' allocators give out the same few addresses again and again.
        self._calls = lru_cache(_RECENT_ADDRESSES)(partial(_calls_for, backend, self._steps))

    def launch(self, kernel: Kernel, grid: Extent, block: Extent, /, **named: Any) -> None:
        signature, shape = kernel.signature, (dim3(grid), dim3(block))
        fixed, bind = signature.flatten((), named), self.backend.bound_launch
        pointers = [(index, *self._split(fixed[index])) for index in signature.pointers]
        pointers = [pointer for pointer in pointers if pointer[1]]

        def launch(stream: int, addresses: Sequence[int]) -> Call:
            values = fixed.copy()
            for index, buffer, offset in pointers:
                values[index] = addresses[buffer] + offset
            return bind(stream, kernel, *shape, signature.layout.pack(*values))

        self._steps.append(launch)

    def fill(self, target: int, byte: int, nbytes: int) -> None:
        buffer, offset = self._split(target)
        self._steps.append(lambda _, at: methodcaller("fill", at[buffer] + offset, byte, nbytes))

    def copy(self, target: int, source: int, nbytes: int) -> None:
        (to, to_offset), (start, offset) = self._split(target), self._split(source)
        self._steps.append(
            lambda _, at: methodcaller("copy", at[to] + to_offset, at[start] + offset, nbytes)
        )

    def replay(self, queue: Queue, *addresses: int) -> None:
        """With an address for each stand-in."""
        for call in self._calls(queue.stream, addresses):
            call(queue)

    def _split(self, address: int) -> tuple[int, int]:
        buffer = address >> _BUFFER_SHIFT
        return buffer, address - self._stand_ins[buffer]


def _calls_for(
    backend: Backend, steps: Sequence[_Step], stream: int, addresses: Sequence[int]
) -> Sequence[Call]:
    with_null = 0, *addresses
    return backend.joined([step(stream, with_null) for step in steps])
