"""One pass of the keys into bins through write-combining rings, as the hybrid sort makes it."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.hardware import GpuModel
from workbench.policies import WARP_THREADS, PolicyError, RingPartitionPolicy
from workbench.runtime import Program, Queue, ceil_div
from workbench.subjects.base import FLOATS, Build, Primitive, Trial
from workbench.subjects.guards import Guards
from workbench.subjects.tiles import as_words
from workbench.subjects.verification import WrongAnswerError, require_same
from workbench.subjects.workload import Input, Workload

_PAGE = 256
_MOST_RING_BYTES = 160 << 10
_MOST_LINE_BYTES = 16 * WARP_THREADS  # One warp writes a line, in one store.
_MOST_SAMPLES = 2**16
_NO_TAG = 0xFFFFFFFF


class RingPartition(Primitive[RingPartitionPolicy]):
    name = "ring_partition"
    default = RingPartitionPolicy()
    dtypes = ("uint32", "int32", "uint64", "int64", *FLOATS)  # each by its bits, as unsigned

    def build(self, policy: RingPartitionPolicy, workload: Workload, gpu: GpuModel) -> Build:
        if workload.size < policy.tile_items:
            raise PolicyError(
                f"size {workload.size:,} is less than one tile of {policy.tile_items:,} items"
            )
        width, bins, line = workload.dtype.itemsize, 1 << policy.radix_bits, policy.line_items
        if line * width > _MOST_LINE_BYTES:
            raise PolicyError(f"a line has at most {_MOST_LINE_BYTES} bytes, not {line * width:,}")
        table_bytes = bins * (32 + policy.stable_ranks * policy.block_threads // 8) + 512
        room = min(gpu.max_shared_bytes - table_bytes, _MOST_RING_BYTES) // width
        if room < bins * line:
            raise PolicyError(
                f"{bins:,} rings of a line of {line} items each do not fit in shared memory"
            )
        ring_items = min(room // bins, line + ceil_div(4 * policy.tile_items, bins))
        program = Program.from_header(
            "harness/ring_partition.cuh",
            Policy=policy,
            T=np.dtype(f"u{width}"),
            RING_ITEMS=ring_items // line * line * bins,
            PAGE=_PAGE,
        )
        return Build(program, self.name, policy)

    def trial(self, queue: Queue, policy: RingPartitionPolicy, source: Input) -> Trial:
        workload, gpu, bins = source.workload, queue.backend.model, 1 << policy.radix_bits
        kernel = queue.backend.kernel(self.build(policy, workload, gpu).program, self.name)
        tiles = workload.size // policy.tile_items
        block_tiles = ceil_div(tiles, gpu.sm_count)
        blocks, block_items = ceil_div(tiles, block_tiles), block_tiles * policy.tile_items
        block_pages = block_items // _PAGE + bins
        keys = as_words(source.host)[: tiles * policy.tile_items]
        splitters = _splitters(keys, policy)

        guards = Guards(queue)
        outputs = {
            "pool": np.empty((blocks, block_pages, _PAGE), keys.dtype),
            "tags": np.empty((blocks, block_pages), np.uint32),
            "counts": np.empty((blocks, bins), np.uint32),
        }
        addresses = {name: guards.allocate(f"the {name}", outputs[name].nbytes) for name in outputs}
        shares = {"tiles": tiles, "block_tiles": block_tiles, "block_pages": block_pages}
        inputs = {"input": source.address, "splitters": queue.to_device(splitters)}
        run = partial(
            queue.launch, kernel, blocks, policy.block_threads, **inputs, **shares, **addresses
        )

        def expected() -> list[NDArray[Any]]:
            shares = np.split(keys, range(block_items, keys.size, block_items))
            if policy.stable_ranks:
                return [own[_bins(own, splitters).argsort(kind="stable")] for own in shares]
            return [np.sort(own) for own in shares]

        def check() -> None:
            guards.check()
            for name, array in outputs.items():
                queue.download(array, addresses[name])
            kind = self.name, block_items, keys.size, policy.stable_ranks and splitters.tobytes()
            pools, tags, counts = outputs.values()
            for block, right in enumerate(source.reference(kind, expected)):
                found = _in_bin_order(pools[block], tags[block], counts[block], splitters)
                if found.size != right.size:
                    raise WrongAnswerError(f"a block has {found.size:,} keys, not {right.size:,}")
                require_same(found if policy.stable_ranks else np.sort(found), right)

        def verify() -> None:
            guards.arm()
            for name, array in outputs.items():
                queue.fill(addresses[name], 0xFF, array.nbytes)
            run()
            check()

        def reset() -> None:
            """Pages go to the bins in another order each time, so an old tag could mislead."""
            queue.fill(addresses["tags"], 0xFF, outputs["tags"].nbytes)

        return Trial(run, verify, check, keys.size, 2 * keys.nbytes, kernel.resources, reset)


def _splitters(keys: NDArray[Any], policy: RingPartitionPolicy) -> NDArray[Any]:
    """The greatest key of every bin but the last."""
    ends = np.arange(1, 1 << policy.radix_bits, dtype=keys.dtype)
    if not policy.by_splitters:
        return np.asarray((ends << 8 * keys.itemsize - policy.radix_bits) - 1)
    sample = np.sort(keys[:: ceil_div(keys.size, _MOST_SAMPLES)])
    return np.asarray(sample[ends * sample.size >> policy.radix_bits])


def _bins(keys: NDArray[Any], splitters: NDArray[Any]) -> NDArray[np.uint16]:
    return splitters.searchsorted(keys).astype(np.uint16)


def _in_bin_order(
    pool: NDArray[Any], tags: NDArray[Any], counts: NDArray[Any], splitters: NDArray[Any]
) -> NDArray[Any]:
    """One block's keys, bin after bin. Raises WrongAnswerError if any is in another's bin."""
    pages = np.flatnonzero(tags != _NO_TAG)
    ordinals, bins = np.divmod(tags[pages].astype(np.int64), counts.size)
    order = np.lexsort((ordinals, bins))
    filled = (counts[bins] - ordinals * _PAGE)[order]
    keys: NDArray[Any] = pool[pages[order]][np.arange(_PAGE) < filled[:, None]]
    if keys.size != counts.sum():
        raise WrongAnswerError(f"a block counted {counts.sum():,} keys, and paged {keys.size:,}")
    is_low = keys[counts[0] :] <= splitters.repeat(counts[1:])
    is_high = keys[: keys.size - counts[-1]] > splitters.repeat(counts[:-1])
    if wrong := np.count_nonzero(is_low) + np.count_nonzero(is_high):
        raise WrongAnswerError(f"{wrong:,} of a block's keys are in the wrong bin")
    return keys
