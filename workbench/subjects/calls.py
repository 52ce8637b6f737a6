"""A script's whole call as something to sweep: by the clock, beside the library's own sort."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench import sort
from workbench.arrays import describe
from workbench.operations import Operation
from workbench.policies import Policy
from workbench.runtime import Queue
from workbench.subjects.base import Trial
from workbench.subjects.operations import OperationSubject
from workbench.subjects.verification import WrongAnswerError
from workbench.subjects.workload import Input

CALL_AXES = ("caller", "row_length", "axis")


class WholeCall(OperationSubject):
    """`sort` or `argsort` on the arrays of a `caller`: cupy, torch, or numpy beside CuPy with its
    copies. Both sides allocate their results. A `row_length` cuts the keys into rows."""

    def __init__(self, kind: type[Operation]) -> None:
        super().__init__(kind)
        self.axes = {**kind.axes, "caller": ()}

    def trial(self, queue: Queue, policy: Policy, source: Input) -> Trial:
        operation, caller = self.operation(source.workload), dict(source.workload.options)["caller"]
        on_gpu = queue.backend.name == "cuda"
        keys, theirs, same = self._arrays_and_peer(caller, source, "cuda" if on_gpu else "cpu")
        keys = keys.reshape(operation.rows, -1) if operation.rows > 1 else keys
        backend = None if on_gpu and caller != "numpy" else queue.backend.name
        ours = partial(getattr(sort, self.name), keys, backend=backend)
        if caller != "numpy":
            queue.copy(describe("keys", keys).address, source.address, source.workload.nbytes)

        def verify() -> None:
            if not same(ours(), theirs(keys)):
                raise WrongAnswerError(f"our result differs from that of {caller}")

        size, moved = source.workload.size, operation.bytes_moved
        return Trial(ours, verify, lambda: None, size, moved, None, peers=[partial(theirs, keys)])

    def _arrays_and_peer(
        self, caller: str, source: Input, device: str
    ) -> tuple[Any, Callable[..., Any], Any]:
        size, dtype = source.workload.size, source.workload.dtype
        if caller == "torch":
            import torch

            keys = torch.empty(size, dtype=getattr(torch, dtype.name), device=device)
            if self.name == "argsort":
                return keys, partial(torch.argsort, stable=True), torch.equal
            same = partial(torch.allclose, rtol=0, atol=0, equal_nan=True)
            return keys, lambda keys: torch.sort(keys).values, same
        import cupy

        theirs = getattr(cupy, self.name)
        if caller == "numpy":
            return source.host, lambda keys: theirs(cupy.asarray(keys)).get(), np.array_equal
        return cupy.empty(size, dtype), theirs, partial(cupy.array_equal, equal_nan=True)
