"""Moves host arrays through reused pinned buffers, in overlapping pieces.

One core copies memory several times slower than the bus does, so each of a few threads feeds its
own buffer. While one piece crosses the bus, the others are being copied.
"""

import ctypes
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from queue import LifoQueue
from typing import Any

from workbench.runtime.driver import checked, cu

PIECE_BYTES = 4 << 20
_THREADS = min(8, os.cpu_count() or 1)


class Staging:
    def __init__(self, context: Any) -> None:
        self._threads = ThreadPoolExecutor(
            _THREADS, "workbench-copy", initializer=cu.cuCtxSetCurrent, initargs=(context,)
        )
        # A (pinned address, event) for each thread; None until it is first needed.
        self._slots: LifoQueue[tuple[int, Any] | None] = LifoQueue()
        for _ in range(_THREADS):
            self._slots.put(None)

    def upload(self, device: int, host: int, nbytes: int, stream: Any) -> None:
        def move(offset: int, size: int, pinned: int, wait: Callable[[], None]) -> None:
            ctypes.memmove(pinned, host + offset, size)
            checked(cu.cuMemcpyHtoDAsync(device + offset, pinned, size, stream))
            wait()

        self._in_pieces(move, nbytes, stream)

    def download(self, host: int, device: int, nbytes: int, stream: Any) -> None:
        def move(offset: int, size: int, pinned: int, wait: Callable[[], None]) -> None:
            checked(cu.cuMemcpyDtoHAsync(pinned, device + offset, size, stream))
            wait()
            ctypes.memmove(host + offset, pinned, size)

        self._in_pieces(move, nbytes, stream)

    def release(self) -> None:
        """Frees the pinned buffers, after any transfers that are using them."""
        for slot in [self._slots.get() for _ in range(_THREADS)]:
            self._slots.put(None)
            if slot:
                checked(cu.cuMemFreeHost(slot[0]))
                checked(cu.cuEventDestroy(slot[1]))

    def _in_pieces(self, move: Callable[..., None], nbytes: int, stream: Any) -> None:
        def move_piece(offset: int) -> None:
            slot = self._slots.get()
            try:
                pinned, event = slot = slot or _new_slot()

                def wait() -> None:
                    checked(cu.cuEventRecord(event, stream))
                    checked(cu.cuEventSynchronize(event))

                move(offset, min(PIECE_BYTES, nbytes - offset), pinned, wait)
            finally:
                self._slots.put(slot)

        # Even after an error or Ctrl-C, no piece may outlive the memory that it copies.
        with ExitStack() as pieces:
            for offset in range(0, nbytes, PIECE_BYTES):
                pieces.callback(self._threads.submit(move_piece, offset).result)


def _new_slot() -> tuple[int, Any]:
    pinned = checked(cu.cuMemHostAlloc(PIECE_BYTES, 0))
    return int(pinned), checked(cu.cuEventCreate(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING))
