"""Finds room on a GPU whose free memory lies idle in one library's cache or another's."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from workbench.runtime import open_cuda, release_memory

_T = TypeVar("_T")


def with_room(
    device: int | None, nbytes: int, allocate: Callable[..., _T], *arguments: Any, stream: int = 0
) -> _T:
    """Calls `allocate`, a second time if emptying the caches may help. Raises MemoryError."""
    try:
        return allocate(*arguments)
    except Exception as error:
        if device is None or not _is_out_of_memory(error):
            raise
    if not _is_capturing(device, stream):  # Emptying waits for the GPU, which would end a capture.
        _empty_caches(device)
    try:
        return allocate(*arguments)
    except Exception as error:
        if type(error) is MemoryError or not _is_out_of_memory(error):
            raise
        raise open_cuda(device).memory_error(nbytes, error) from error


def _is_out_of_memory(error: Exception) -> bool:
    """Each library has an error class of its own for this."""
    return isinstance(error, MemoryError) or "out of memory" in str(error).lower()


def _is_capturing(device: int, stream: int) -> bool:
    """Whether this stream is, or a library's current one."""
    from workbench.runtime.driver import is_capturing

    streams = [stream]
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        streams.append(torch.cuda.current_stream(device).cuda_stream)
    if cupy := sys.modules.get("cupy"):
        streams.append(cupy.cuda.get_current_stream(device).ptr)
    with open_cuda(device).queue():
        return any(map(is_capturing, streams))


def _empty_caches(device: int) -> None:
    release_memory()
    with open_cuda(device).queue():  # CuPy frees on the current device.
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
        if cupy := sys.modules.get("cupy"):
            cupy.get_default_memory_pool().free_all_blocks()
