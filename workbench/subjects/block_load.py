"""A block's load of a tile."""

from typing import Any

from numpy.typing import NDArray

from workbench.algorithms import LoadAlgorithm
from workbench.policies import WARP_THREADS, BlockLoadPolicy
from workbench.subjects.tiles import TileReader, as_words, held
from workbench.subjects.workload import Input


class BlockLoad(TileReader[BlockLoadPolicy]):
    name = "block_load"
    default = BlockLoadPolicy()

    def expected(self, policy: BlockLoadPolicy, source: Input) -> NDArray[Any]:
        lanes = {
            LoadAlgorithm.STRIPED: policy.block_threads,
            LoadAlgorithm.WARP_STRIPED: WARP_THREADS,
        }.get(policy.load_algorithm, 1)
        return source.reference(
            (self.name, policy.block_threads, policy.items_per_thread, lanes),
            lambda: as_words(held(source.host, policy, lanes)),
        )
