"""The sort in Gaussian splatting: each key is a screen tile and a depth, each value a splat."""

import dataclasses

from workbench.measure import Configuration, configurations
from workbench.operations import Operation
from workbench.operations.sort import SortPairs
from workbench.subjects import Workload
from workbench.subjects.operations import OperationSubject

_SIZES = (3_000_000, 5_000_000, 10_000_000, 20_000_000)
_BITS = (0, 45)


class _Splats(OperationSubject):
    """Both we and CUB are told which bits count."""

    def operation(self, workload: Workload) -> Operation:
        pairs = super().operation(workload)
        assert isinstance(pairs, SortPairs)
        return dataclasses.replace(pairs, bits=_BITS if workload.dtype.itemsize == 8 else None)


def grid() -> list[Configuration]:
    keys = {"dtype": "uint64", "distribution": "splats"}
    return configurations(_Splats(SortPairs), strategy="AUTO", size=_SIZES, **keys)
