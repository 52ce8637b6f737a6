// The sort of ragged segments: mark_heads, then sort_segments for those that fit in shared memory,
// and the kernels of onesweep.cuh for the rest. Segments of over `huge_length` items are listed
// apart, for a onesweep with tiles of HUGE_TILE.
//
// Needs: those of onesweep.cuh; TilePolicy, and TILE_BLOCKS on each SM; HUGE_TILE.
#pragma once

#include <device/head_flags.cuh>
#include <device/sort/onesweep.cuh>
#include <device/sort/segment_tile.cuh>

using Tile = wb::SegmentTile<TilePolicy, Data>;
using HugeSchedule = wb::Schedule<Offset, sizeof(Key), HUGE_TILE>;

// A block takes the segments that start in its `window` of items. That is a little less than a
// tile, so short segments all fit in one, though the last of them runs past the window's end.
WB_DYNAMIC_SHARED(sort_segments, Tile::TempStorage);
extern "C" __global__ void __launch_bounds__(TilePolicy::BLOCK_THREADS, TILE_BLOCKS)
    sort_segments(const __grid_constant__ Data data, const __grid_constant__ wb::HeadFlags flags,
                  const __grid_constant__ KeySchedule schedule,
                  const __grid_constant__ HugeSchedule huge_schedule, uint64_t huge_length,
                  uint64_t length, uint64_t window, wb::Buffer source) {
  __shared__ uint64_t reserved, end;  // A tile has no registers to spare.
  const wb::Heads heads{flags};
  const uint64_t window_end = min((blockIdx.x + 1) * window, length);
  uint64_t begin = heads.next(blockIdx.x * window, window_end);
  if (begin == window_end) return;
  if (threadIdx.x < wb::WARP_THREADS) {
    const uint64_t next = heads.next(window_end, length);
    if (threadIdx.x == 0) end = next;
  }
  __syncthreads();

  Tile tile{wb::dynamic_shared<Tile::TempStorage>(), data};
  while (begin < end) {
    // Not `heads`: to keep its bounds in registers through the sort would spill.
    const int count = tile.find_segments(wb::Heads{flags}, begin, end);
    // One that is longer than a tile is the window's last.
    if (count == 0) {
      if (end - begin <= huge_length) return schedule.append(begin, end - begin, source, reserved);
      return huge_schedule.append(begin, end - begin, source, reserved);
    }
    tile.sort(wb::Move<Data>::of(data, begin, source, wb::Buffer::OUTPUT, true), count);
    begin += count;
    __syncthreads();
  }
}
