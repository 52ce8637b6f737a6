"""Arrays between guard bands, which show a write out of bounds on any back end."""

import numpy as np

from workbench.runtime import DeviceError, Queue
from workbench.trace.tracer import TracingQueue

BAND_BYTES = 2**20


class Guards:
    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self._arrays: list[tuple[str, int, int]] = []
        self._armings = 0

    def allocate(self, name: str, nbytes: int) -> int:
        address = self.queue.allocate(nbytes + 2 * BAND_BYTES) + BAND_BYTES
        if isinstance(self.queue, TracingQueue):
            self.queue.narrow_last(address, nbytes)
        self._arrays.append((name, address, nbytes))
        return address

    def arm(self) -> None:
        """Fills the bands, with other bytes than the last time."""
        self._armings += 1
        for index, (_, address, nbytes) in enumerate(self._arrays):
            for band in (address - BAND_BYTES, address + nbytes):
                self.queue.fill(band, self._byte(index), BAND_BYTES)

    def check(self) -> None:
        """Raises DeviceError if a band has changed since `arm`."""
        for index, (name, address, nbytes) in enumerate(self._arrays):
            for band, step, side in (
                (address + nbytes, 1, "past the end"),
                (address - BAND_BYTES, -1, "before the start"),
            ):
                outwards = self.queue.to_host(band, BAND_BYTES, np.uint8)[::step]
                if (changed := np.flatnonzero(outwards != self._byte(index))).size:
                    raise DeviceError(
                        f"it wrote out of bounds, up to {changed[-1] + 1:,} bytes {side} of {name}"
                    )

    def _byte(self, index: int) -> int:
        """Each array has its own, or a copy that overran would move one band onto its like. Read
        as floats they are small, and of each sign in turn, so that adding or clamping shows."""
        return (0x21 + 3 * index if self._armings % 2 else 0xBD - 5 * index) % 256
