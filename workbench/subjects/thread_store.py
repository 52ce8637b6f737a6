"""One thread's coalesced stores, with a cache modifier."""

from workbench.policies import ThreadStorePolicy
from workbench.subjects.tiles import TileWriter


class ThreadStore(TileWriter[ThreadStorePolicy]):
    name = "thread_store"
    default = ThreadStorePolicy()
