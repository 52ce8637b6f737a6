"""Finds room on a GPU whose free memory lies idle in one library's cache or another's."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from workbench.runtime import open_cuda, release_memory

_T = TypeVar("_T")


def with_room(device: int | None, nbytes: int, allocate: Callable[..., _T], *arguments: Any) -> _T:
    """Calls `allocate`, a second time if emptying the caches may help. Raises MemoryError."""
    try:
        return allocate(*arguments)
    except Exception as error:
        if device is None or not _is_out_of_memory(error):
            raise
    if not _is_capturing(device):  # To empty them waits for the GPU, which would end the capture.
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


def _is_capturing(device: int) -> bool:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    with open_cuda(device).queue():
        if torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
            return True
        stream = cupy and cupy.cuda.get_current_stream(device)
        return bool(stream and stream.ptr and stream.is_capturing())


def _empty_caches(device: int) -> None:
    release_memory()
    with open_cuda(device).queue():  # CuPy frees on the current device.
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()
        if cupy := sys.modules.get("cupy"):
            cupy.get_default_memory_pool().free_all_blocks()
