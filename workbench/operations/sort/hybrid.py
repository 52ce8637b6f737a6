"""The HYBRID strategy: a sample sort into small buckets, which are finished in shared memory."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

from workbench.algorithms import SortStrategy
from workbench.arrays.workspace import LINE_BYTES
from workbench.hardware import GpuModel
from workbench.operations.sort import defaults
from workbench.operations.sort.hybrid_shape import hybrid_shape
from workbench.operations.sort.job import Buffer, SortArrays, SortJob, SortProblem
from workbench.operations.sort.onesweep import Passes
from workbench.operations.sort.schedule import Schedule
from workbench.policies import SortPolicy
from workbench.runtime import Queue, aligned, ceil_div

_LISTING_THREADS = 512
_FINISH_BLOCKS_PER_SM = 24  # a multiple of most numbers that can be resident, so no wave is partial


class HybridJob(SortJob):
    """`policy` is for the partition, and `fallback` for the onesweep that sorts oversize buckets.
    Unless `forced`, the first sample may leave everything to that onesweep."""

    main_kernel = "partition"

    def __init__(
        self,
        gpu: GpuModel,
        problem: SortProblem,
        policy: SortPolicy,
        fallback: SortPolicy,
        *,
        forced: bool,
    ) -> None:
        super().__init__(problem, policy)
        self.shape = shape = hybrid_shape(gpu, problem, policy)
        self._forced, self._sm_count = forced, gpu.sm_count
        self._onesweep = Passes(gpu, problem, fallback)
        self.leaner = dataclasses.replace(fallback, strategy=SortStrategy.ONESWEEP)
        resident, self._large_resident = (
            defaults.resident_finish_blocks(gpu, problem, finish)
            for finish in (shape.finish, shape.large_finish)
        )
        self.program = self._instantiate(
            "device/sort/hybrid.cuh",
            **self._onesweep.definitions(),
            SamplePolicy=shape.sample,
            FinishPolicy=shape.finish,
            LargeFinishPolicy=shape.large_finish,
            MAX_BINS=shape.max_bins,
            RING_ITEMS=shape.ring_items,
            LINE=shape.line,
            PAGE=shape.page,
            FINISH_BLOCKS=resident,
            LARGE_FINISH_BLOCKS=self._large_resident,
        )
        # The most pages that each level may read, and then the most that the last may write.
        self._pages = [ceil_div(problem.length, shape.page)]
        for level in shape.levels:
            tasks = level.segments + shape.blocks
            self._pages.append(self._pages[-1] + tasks * level.spare_pages)
        self._buckets = shape.levels[-1].segments * shape.levels[-1].max_bins

    def _lay_out_scratch(self) -> None:
        problem, shape, reserve = self.problem, self.shape, self._reserve
        pages, offset, last = self._pages[-1], problem.offset_bytes, shape.levels[-1]
        bucket_bytes = self.module.size_of("bucket")
        self._schedule = Schedule(self.module, "key_segment", offset)
        oversize = min(self._buckets, pages // (shape.large_finish.tile_items // shape.page))
        tiles = self._onesweep.row_tiles + oversize
        schedule_sizes = self._schedule.part_sizes(oversize, tiles)

        # The last level's pages are in the ALTERNATE buffers. The onesweep needs only the first
        # `length` items of those, and keeps its look-back behind them.
        keys_bytes = aligned(problem.length * problem.key_bytes)
        with_look_back = (keys_bytes + schedule_sizes["look_back"]) // problem.key_bytes
        self._reserve_spares(1, alternate_items=max(pages * shape.page, with_look_back))

        # The level before borrows the output, all but what may be lost in aligning that, and has
        # the rest of its pages here. The onesweep's segments come later, and take their place.
        # They are written while `finish` runs, so nothing that it reads may lie among them.
        reused = self.scratch_bytes
        self._borrowed = max(problem.length - shape.line, 0) // shape.page * shape.page
        rest = (self._pages[-2] * shape.page - self._borrowed) * (len(shape.levels) > 1)
        self._rest = reserve(rest * problem.key_bytes), reserve(rest * problem.carried_bytes)
        self._tables = {
            "sizes": reserve((last.segments + shape.blocks) * shape.max_bins * 8),
            "tags": reserve(pages * 4),
        }
        self._lists = [reserve(count * offset) for count in self._pages[1:-1]]
        segments = self._reuse(reused, schedule_sizes["segments"])
        placed = {"segments": segments, "look_back": self._spare_keys + keys_bytes}
        self._schedule.reserve(reserve, oversize, tiles, **placed)

        self._lists.append(reserve(pages * offset))
        self._segments = [reserve(level.segments * bucket_bytes) for level in shape.levels]
        self._tables |= {
            "splits": reserve(last.segments * self.module.size_of("split")),
            "splitters": reserve(self._buckets * max(4, problem.key_bytes)),
            "shares": reserve(shape.blocks * 4),
            "positions": reserve(pages * offset),
        }
        pieces = self._buckets + pages * shape.page // shape.finish.tile_items + 1
        self._work = {
            "entries": self._lists[-1],
            "positions": self._tables["positions"],
            "pieces": reserve(pieces * bucket_bytes),
            "large": reserve(self._buckets * bucket_bytes),
            "counts": reserve(8),
        }

    def sort(self, queue: Queue, scratch: int, arrays: SortArrays) -> None:
        shape, source, data = self.shape, self._source(queue, arrays), self._data(arrays, scratch)
        buffers = list(zip(data["key_arrays"], data["value_arrays"], strict=True))
        work = {name: scratch + offset for name, offset in self._work.items()}
        work["keys"], work["values"] = buffers[Buffer.ALTERNATE]
        schedule = self._schedule.argument(scratch)
        launch = partial(self._launch, queue, data=data, work=work, schedule=schedule)

        levels = self._levels(scratch, buffers, source)
        next_segments = [*(level["segments"] for level in levels[1:]), 0]
        for level, segments in zip(levels, next_segments, strict=True):
            sampling = level["segment_count"], shape.sample.block_threads
            launch("sample", sampling, level=level, source=source, may_decline=not self._forced)
            launch("partition", (shape.blocks, self.policy.block_threads), level=level)
            listing = level["segment_count"] + shape.blocks, _LISTING_THREADS
            launch("list_pages", listing, level=level, next_segments=segments)

        blocks = min(self._buckets, self._sm_count * self._large_resident)
        launch("finish_large", (blocks, shape.large_finish.block_threads))
        last = shape.levels[-1]
        pieces = ceil_div(self.problem.length, last.bucket_items) + last.segments
        blocks = min(pieces, self._sm_count * _FINISH_BLOCKS_PER_SM)
        launch("finish", (blocks, shape.finish.block_threads))
        launch("count_digits", self._onesweep.count_shape)
        launch("onesweep", self._onesweep.move_shape)

    def _levels(
        self, scratch: int, buffers: Sequence[Sequence[int]], source: Buffer
    ) -> list[dict[str, Any]]:
        """Each level's argument. `buffers` has the addresses of each one's keys and values."""
        shape, sizes = self.shape, (self.problem.key_bytes, self.problem.carried_bytes)
        borrowed, rest = [], []
        for output, offset, size in zip(buffers[Buffer.OUTPUT], self._rest, sizes, strict=True):
            # The caller's arrays need not start on a line, and pages must.
            borrowed.append(output + -output % min(shape.line * size or 1, LINE_BYTES))
            rest.append(scratch + offset - self._borrowed * size)
        targets = _pool((0, 0), 0, buffers[Buffer.ALTERNATE]), _pool(borrowed, self._borrowed, rest)
        pools = [_pool(buffers[source], self.problem.length)]
        pools += [targets[later % 2] for later in reversed(range(len(shape.levels)))]
        lists = [0, *(scratch + offset for offset in self._lists)]
        return [
            {name: scratch + offset for name, offset in self._tables.items()}
            | {
                "source": pools[index],
                "target": pools[index + 1],
                "source_list": lists[index],
                "target_list": lists[index + 1],
                "source_pages": self._pages[index],
                "spare_pages": level.spare_pages,
                "segments": scratch + self._segments[index],
                "segment_count": level.segments,
                "count": self.problem.length,
                "bucket_items": level.bucket_items,
                "oversampling": level.oversampling,
                "max_bins": level.max_bins,
                "blocks": shape.blocks,
            }
            for index, level in enumerate(shape.levels)
        ]


def _pool(borrowed: Sequence[int], slots: int, scratch: Sequence[int] = (0, 0)) -> dict[str, int]:
    """A PagePool, from the addresses of its keys and values in either part."""
    names = "borrowed_keys", "borrowed_values", "scratch_keys", "scratch_values", "borrowed_slots"
    return dict(zip(names, (*borrowed, *scratch, slots), strict=True))
