"""What can go wrong between a program's source and its result."""


class BackendUnavailableError(RuntimeError):
    """A back end cannot run here. The message says what is missing and how to get it."""


class CompileError(RuntimeError):
    """A compiler refused a program. The message is the compiler's."""


class DeviceError(RuntimeError):
    """A kernel faulted, or the driver refused a call."""
