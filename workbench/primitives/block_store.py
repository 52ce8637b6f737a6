"""A block's store of a tile."""

from workbench.policies import BlockStorePolicy
from workbench.primitives.tiles import TileWriter


class BlockStore(TileWriter[BlockStorePolicy]):
    name = "block_store"
    default = BlockStorePolicy()
