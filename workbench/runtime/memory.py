"""The workbench's own memory on one GPU, which all its contexts share."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

from workbench.runtime.driver import checked, cu, is_capturing
from workbench.runtime.errors import DeviceError

_ATTRIBUTE = cu.CUmemPool_attribute


class Memory:
    """A stream-ordered pool, where the driver has them. It keeps what is freed until `trim`."""

    def __init__(self, ordinal: int) -> None:
        self._total_bytes = int(checked(cu.cuDeviceTotalMem(ordinal)))
        self._pool = None
        with suppress(DeviceError):  # as on some virtual GPUs
            self._pool = _new_pool(ordinal)

    def allocate(self, nbytes: int, stream: int) -> tuple[int, Callable[[], object]]:
        """An address, and what frees it after the stream's work. Raises MemoryError."""
        if self._pool is not None and self._may_fit(nbytes, stream):
            with suppress(MemoryError):
                address = checked(cu.cuMemAllocFromPoolAsync(nbytes, self._pool, stream))
                return int(address), partial(cu.cuMemFreeAsync, address, stream)
        if is_capturing(stream):  # What follows would end the capture.
            raise MemoryError("a capture can only allocate from a pool")
        # A pool grows in steps of 32 MiB, so this may still fit where that did not.
        self.trim()
        address = checked(cu.cuMemAlloc(nbytes))
        return int(address), lambda: (cu.cuStreamSynchronize(stream), cu.cuMemFree(address))

    def trim(self) -> None:
        if self._pool is not None:
            checked(cu.cuMemPoolTrimTo(self._pool, 0))

    def held_bytes(self) -> int:
        """What is in use, or kept for reuse."""
        if self._pool is None:
            return 0
        reserved = _ATTRIBUTE.CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT
        return int(checked(cu.cuMemPoolGetAttribute(self._pool, reserved)))

    def _may_fit(self, nbytes: int, stream: int) -> bool:
        """Asked of large allocations, since the pool would take all there is before it failed.
        A graph has memory of its own, and to ask what the pool holds would end its capture."""
        if nbytes < self._total_bytes // 16 or is_capturing(stream):
            return True
        return bool(nbytes <= checked(cu.cuMemGetInfo())[0] + self.held_bytes())


memory_of = cache(Memory)


def _new_pool(ordinal: int) -> Any:
    properties = cu.CUmemPoolProps()
    properties.allocType = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    properties.location.id = ordinal
    pool = checked(cu.cuMemPoolCreate(properties))
    threshold = _ATTRIBUTE.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
    checked(cu.cuMemPoolSetAttribute(pool, threshold, cu.cuuint64_t(2**64 - 1)))
    return pool
