"""Room for a onesweep's work list: Schedule in cuda_src/device/sort/onesweep/schedule.cuh."""

from collections.abc import Callable

from workbench.runtime import Module

RADIX = 256


class Schedule:
    """`segment` is the name under which the module gives the size of one of the list's entries."""

    def __init__(self, module: Module, segment: str, offset_bytes: int) -> None:
        self._progress_bytes = module.size_of("progress")
        self._segment_bytes = module.size_of(segment)
        self._look_back_bytes = RADIX * offset_bytes

    def bytes_for_segment(self, tiles: int) -> int:
        return self._segment_bytes + tiles * (4 + self._look_back_bytes)

    def reserve(self, reserve: Callable[[int], int], capacity: int, tiles: int) -> None:
        """For up to `capacity` segments, which have up to `tiles` tiles between them."""
        self._capacity = capacity
        self._parts = {
            "progress": reserve(self._progress_bytes),
            "segments": reserve((capacity + 1) * self._segment_bytes),
            "segment_of_tile": reserve(4 * tiles if capacity else 0),
            "look_back": reserve(tiles * self._look_back_bytes),
        }

    def argument(self, scratch: int) -> dict[str, int]:
        parts = {name: scratch + offset for name, offset in self._parts.items()}
        return parts | {"capacity": self._capacity}
