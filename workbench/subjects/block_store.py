"""A block's store of a tile."""

from workbench.policies import BlockStorePolicy
from workbench.subjects.tiles import TileWriter


class BlockStore(TileWriter[BlockStorePolicy]):
    name = "block_store"
    default = BlockStorePolicy()
