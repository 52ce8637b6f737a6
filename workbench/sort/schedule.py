"""Room for a onesweep's work list: Schedule in cuda_src/device/sort/onesweep/schedule.cuh."""

from collections.abc import Callable

RADIX = 256
SCHEDULE_SIGNATURE = "4PQ"
_PROGRESS_BYTES = 16
_SEGMENT_HEADER_BYTES = 88


def segment_bytes(digits: int, offset_bytes: int) -> int:
    return _SEGMENT_HEADER_BYTES + digits * RADIX * offset_bytes


def tile_bytes(offset_bytes: int) -> int:
    return 4 + RADIX * offset_bytes


class Schedule:
    """Lists up to `capacity` segments, which have up to `tiles` tiles between them."""

    def __init__(
        self,
        reserve: Callable[[int], int],
        capacity: int,
        tiles: int,
        digits: int,
        offset_bytes: int,
    ) -> None:
        self._capacity = capacity
        self._parts = (
            reserve(_PROGRESS_BYTES),
            reserve((capacity + 1) * segment_bytes(digits, offset_bytes)),
            reserve(4 * tiles if capacity else 0),
            reserve(tiles * RADIX * offset_bytes),
        )

    def fields(self, scratch: int) -> tuple[int, ...]:
        return *[scratch + part for part in self._parts], self._capacity
