"""One thread's coalesced loads, with a cache modifier."""

from typing import Any

from numpy.typing import NDArray

from workbench.policies import ThreadLoadPolicy
from workbench.subjects.tiles import TileReader, as_words, held
from workbench.subjects.workload import Input


class ThreadLoad(TileReader[ThreadLoadPolicy]):
    name = "thread_load"
    default = ThreadLoadPolicy()

    def expected(self, policy: ThreadLoadPolicy, source: Input) -> NDArray[Any]:
        return source.reference(
            (self.name, policy.block_threads, policy.items_per_thread),
            lambda: as_words(held(source.host, policy, policy.block_threads)),
        )
