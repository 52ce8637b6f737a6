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

    def part_sizes(self, capacity: int, tiles: int) -> dict[str, int]:
        """For up to `capacity` segments, which have up to `tiles` tiles between them."""
        return {
            "progress": self._progress_bytes,
            "segments": (capacity + 1) * self._segment_bytes,
            "segment_of_tile": 4 * tiles if capacity else 0,
            "look_back": tiles * self._look_back_bytes,
        }

    def reserve(
        self, reserve: Callable[[int], int], capacity: int, tiles: int, **placed: int
    ) -> None:
        """`placed` are the offsets of the parts that have their room already."""
        self._capacity, sizes = capacity, self.part_sizes(capacity, tiles)
        self._parts = placed | {part: reserve(sizes[part]) for part in sizes if part not in placed}

    def argument(self, scratch: int) -> dict[str, int]:
        parts = {name: scratch + offset for name, offset in self._parts.items()}
        return parts | {"capacity": self._capacity}
