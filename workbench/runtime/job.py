"""A device-wide algorithm, planned for one size on one back end."""

from functools import lru_cache

from workbench.policies import Policy
from workbench.runtime.backend import Backend, Kernel
from workbench.runtime.program import Program

_ALIGNMENT = 256


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


@lru_cache(maxsize=1024)
def _kernel(backend: Backend, program: Program, name: str, signature: str) -> Kernel:
    """Each new size is a new job, which should neither read the headers nor wait for the GPU."""
    return backend.kernel(program, name, signature)


def aligned(nbytes: int) -> int:
    """The room that a part of the scratch takes, so that the next starts on a boundary."""
    return ceil_div(nbytes, _ALIGNMENT) * _ALIGNMENT


class Job:
    """Making one compiles nothing: `load` does, or else the first launch."""

    program: Program
    main_kernel: str  # the one that the policy shapes
    signatures: dict[str, str]  # of every kernel that the job launches, by name

    def __init__(self, backend: Backend, policy: Policy) -> None:
        self.backend = backend
        self.policy = policy
        self.scratch_bytes = 0
        self._kernels: dict[str, Kernel] = {}

    def load(self) -> dict[str, Kernel]:
        """All the job's kernels, so that one that cannot work is refused before any has run."""
        if not self._kernels:
            self._kernels = {
                name: _kernel(self.backend, self.program, name, signature)
                for name, signature in self.signatures.items()
            }
        return self._kernels

    def _reserve(self, nbytes: int) -> int:
        """Adds to the scratch, and returns where in it the new part begins."""
        offset = self.scratch_bytes
        self.scratch_bytes += aligned(nbytes)
        return offset
