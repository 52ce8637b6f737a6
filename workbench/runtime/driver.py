"""The driver calls that PyCUDA lacks, from NVIDIA's cuda-bindings."""

from typing import Any

from cuda.bindings import driver as cu

from workbench.runtime.errors import DeviceError

__all__ = ["checked", "context_id", "cu", "device_of", "is_capturing"]


def checked(result: tuple[Any, ...]) -> Any:
    """The value that a driver call returned after its status, if any."""
    if status := result[0]:
        if status == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
            raise MemoryError("the GPU is out of memory")
        raise DeviceError(f"{status.name}: {cu.cuGetErrorString(status)[1].decode()}")
    return result[1] if len(result) == 2 else result[1:]


def context_id(handle: Any) -> int | None:
    """None once the context is destroyed. Unlike its handle, an id is never used again."""
    status, number = cu.cuCtxGetId(handle)
    return None if status else int(number)


def device_of(address: int) -> int:
    """The ordinal of the GPU that holds this address; 0 for the null one of an empty array."""
    checked(cu.cuInit(0))
    attribute = cu.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return address and int(checked(cu.cuPointerGetAttribute(attribute, address)))


def is_capturing(stream: int) -> bool:
    """Whether its work goes into a graph. The default stream's never does, and to ask of it is an
    error while a blocking stream's does."""
    status, capture = cu.cuStreamIsCapturing(stream)
    return not status and bool(capture)
