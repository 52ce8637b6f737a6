"""What can go wrong between a program's source and its result."""

AFTER_FORK = (
    "CUDA does not work in a process that was forked after its parent began to use it: start "
    'workers with multiprocessing.get_context("spawn"), or before the first call on the GPU'
)


class BackendUnavailableError(RuntimeError):
    """A back end cannot run here. The message says what is missing and how to get it."""


class CompileError(RuntimeError):
    """A compiler refused a program. The message is the compiler's."""


class DeviceError(RuntimeError):
    """A kernel faulted, or the driver refused a call."""


def no_such_kernel(name: str, linkage: str = 'extern "C" ') -> CompileError:
    return CompileError(f"the program has no {linkage}__global__ function named {name!r}")
