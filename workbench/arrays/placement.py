"""Reads a call's `backend` and `stream`."""

import operator
import warnings
from typing import Any

from workbench.arrays.array import Array
from workbench.runtime import (
    Backend,
    BackendUnavailableError,
    backend_name,
    open_backend,
    open_cuda,
)

_warned_of_numpy = False


def choose_backend(requested: str | None, array: Array) -> Backend | None:
    """The back end for a call on this array; None stands for NumPy."""
    global _warned_of_numpy
    if (device := array.layout.device) is not None:
        # The environment only sets a default, which device arrays have no use for.
        if requested is not None and backend_name(requested) != "cuda":
            raise ValueError(
                f"backend {requested!r} takes host arrays, but {array.name} is on {array.location}"
            )
        return open_cuda(device, array.library.context(array))
    if name := backend_name(requested):
        return None if name == "numpy" else open_backend(name)
    try:
        return open_cuda()  # Tried at every call: a GPU that was full may have room by now.
    except BackendUnavailableError as error:
        if not _warned_of_numpy:
            _warned_of_numpy = True
            message = f"workbench is using NumPy, not a GPU. {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=4)
        return None


def stream_handle(stream: Any) -> int:
    """That of an integer, a CuPy, PyTorch or PyCUDA stream, or an object with `__cuda_stream__`."""
    attribute = next((a for a in ("ptr", "cuda_stream", "handle") if hasattr(stream, a)), None)
    try:
        if protocol := getattr(stream, "__cuda_stream__", None):  # At first it was no method.
            handle = operator.index((protocol() if callable(protocol) else protocol)[1])
        else:
            handle = int(getattr(stream, attribute)) if attribute else operator.index(stream)
    except TypeError:
        raise TypeError(
            "stream must be an integer handle, a PyCUDA, CuPy or PyTorch stream, or have "
            f"__cuda_stream__, not {type(stream).__name__}"
        ) from None
    if handle < 0:
        raise ValueError(f"stream is {handle}, but a handle is never negative")
    return handle
