"""A block's exclusive sum of a tile, made many times over for each read of the tile."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.policies import WARP_THREADS, BlockScanPolicy
from workbench.subjects.base import FLOATS, INTEGERS
from workbench.subjects.tiles import TileReader, held
from workbench.subjects.verification import sum_tolerance
from workbench.subjects.workload import Input, Workload


class BlockScan(TileReader[BlockScanPolicy]):
    name = "block_scan"
    default = BlockScanPolicy()
    dtypes = (*INTEGERS, *FLOATS)
    timed_rounds = 16

    def item_type(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        return dtype if dtype.kind == "f" else super().item_type(dtype)

    def arguments(self, workload: Workload, rounds: int | None) -> dict[str, int]:
        return {"rounds": rounds or _verified_rounds(workload)}

    def expected(self, policy: BlockScanPolicy, source: Input) -> NDArray[Any]:
        def compute() -> NDArray[Any]:
            items = held(source.host, policy, policy.block_threads)
            exact = np.float64 if items.dtype.kind == "f" else items.dtype
            for _ in range(_verified_rounds(source.workload)):
                sums = np.zeros_like(items)
                sums[:, 1:] = np.cumsum(items[:, :-1], axis=1, dtype=exact)
                items = sums
            return items

        return source.reference((self.name, policy.block_threads, policy.items_per_thread), compute)

    def tolerance(self, policy: BlockScanPolicy, source: Input) -> NDArray[Any] | None:
        if source.workload.dtype.kind != "f":
            return None
        items = held(source.host, policy, policy.block_threads)
        return sum_tolerance(items, 2 * (policy.items_per_thread + WARP_THREADS))


def _verified_rounds(workload: Workload) -> int:
    """A second round shows that the storage can be used again, but would compound rounding."""
    return 1 if workload.dtype.kind == "f" else 2
