"""Compiles, allocates and launches: the GPU and the emulator behind one small interface."""

import os
import threading
from typing import TYPE_CHECKING, Any

from workbench.extras import install_command
from workbench.runtime.backend import Backend, Kernel, Module, Queue, Resources, aligned, ceil_div
from workbench.runtime.errors import AFTER_FORK, BackendUnavailableError, CompileError, DeviceError
from workbench.runtime.program import CppType, Program

if TYPE_CHECKING:
    from workbench.runtime.cuda import Cuda

__all__ = [
    "Backend",
    "BackendUnavailableError",
    "CompileError",
    "CppType",
    "DeviceError",
    "Kernel",
    "Module",
    "Program",
    "Queue",
    "Resources",
    "aligned",
    "backend_name",
    "ceil_div",
    "open_backend",
    "open_cuda",
    "release_memory",
]

BACKEND_NAMES = ("cuda", "emulator", "numpy")

_gpus: dict[tuple[int, int | None], "Cuda"] = {}  # by ordinal and context; None is the primary
_opening = threading.Lock()


def backend_name(requested: str | None) -> str | None:
    """The back end asked for by name or by WORKBENCH_BACKEND, or None if the choice is ours."""
    origin = "backend" if requested is not None else "WORKBENCH_BACKEND"
    name = requested if requested is not None else os.environ.get(origin) or None
    if name is None:
        return None
    if (known := str(name).strip().lower()) not in BACKEND_NAMES:
        raise ValueError(f"{origin} is {name!r}: choose {', '.join(BACKEND_NAMES)}")
    return known


def open_cuda(device: int = 0, context: Any = None) -> "Cuda":
    """The back end for one GPU, in its primary context unless given one of PyCUDA's.

    Raises BackendUnavailableError, with the cause.
    """
    key = device, None if context is None else _context_id(context)
    if (gpu := _gpus.get(key)) and not gpu.was_reset:
        return gpu
    with _opening:
        try:
            import pycuda.driver

            from workbench.runtime.cuda import Cuda
        except ImportError as error:
            raise BackendUnavailableError(
                f"PyCUDA cannot be used ({error}): it needs the CUDA toolkit, an NVIDIA driver "
                f"as recent as that, and {install_command('gpu')}"
            ) from None
        try:
            if _gpus.get(key) is gpu:
                _gpus[key] = Cuda(device, context)
            return _gpus[key]
        except (pycuda.driver.Error, RuntimeError, MemoryError) as error:
            # This is all that the driver says where another library used CUDA before the fork.
            hint = f". {AFTER_FORK}" if "initialization error" in str(error) else ""
            raise BackendUnavailableError(f"GPU {device} cannot be used: {error}{hint}") from None


def _context_id(context: Any) -> int | None:
    from workbench.runtime.driver import context_id

    return context_id(context.handle)


def open_backend(name: str, device: int = 0) -> Backend:
    """The back end that runs kernels under this name: "cuda" or "emulator"."""
    if name == "cuda":
        return open_cuda(device)
    if name == "emulator":
        from workbench.runtime.emulator import default_emulator

        return default_emulator()
    raise ValueError(f"backend {name!r} runs no kernels: choose cuda or emulator")


def release_memory() -> None:
    """Gives back the scratch and pinned memory kept for reuse. Waits for the GPUs in use."""
    for gpu in list(_gpus.values()):
        gpu.release_memory()
