// Finds the runs of equal keys in a sorted array, for `unique`, in one pass with a look-back.
//
// Needs: Key, Index, FLOATING; Source, the type of the sort's indices; Policy.
#pragma once

#include <block/scan.cuh>
#include <device/look_back/scan_look_back.cuh>
#include <device/signature.cuh>
#include <thread/key_order.cuh>
#include <warp/search.cuh>

using Order = wb::KeyOrder<Key, FLOATING, true>;
using Shape = wb::BlockShape<Policy::BLOCK_THREADS>;
using Scan = wb::BlockScan<uint64_t, Shape, wb::ScanAlgorithm::WARP_SCANS>;
constexpr int ROWS = Policy::ITEMS_PER_THREAD;  // of 32 keys, for each warp

WB_EXPORT_SIZE(tile_state, wb::TileState<uint64_t>);

// Any but `values` and `size` may be null.
struct Runs {
  Key* values;
  Index* index;    // by run: the source of its head
  Index* inverse;  // by source: its run
  Index* counts;
  Index* size;
};

// A run's head is its first key, and writes the count of the run before. So the tiles cover one
// more position than there are keys, which is a head too. `tickets` and `states` start as zeros.
extern "C" __global__ void __launch_bounds__(Shape::THREADS)
    find_runs(const __grid_constant__ Order order, const Key* keys, const Source* sources,
              uint64_t count, const __grid_constant__ Runs runs, uint32_t* tickets,
              wb::TileState<uint64_t>* states) {
  __shared__ Scan::TempStorage scan;
  __shared__ uint32_t tile;
  if (threadIdx.x == 0) tile = atomicAdd(tickets, 1);
  __syncthreads();
  const uint64_t first = (uint64_t(tile) * Shape::WARPS + Shape::warp()) * ROWS * wb::WARP_THREADS;
  const auto position_in = [&](int row) { return first + row * wb::WARP_THREADS + Shape::lane(); };

  Key own[ROWS];
  uint32_t heads[ROWS];
#pragma unroll
  for (int row = 0; row < ROWS; ++row) own[row] = keys[min(position_in(row), count - 1)];
  const Key before = keys[min(first - (first > 0), count - 1)];
  uint64_t warp_heads = 0;
#pragma unroll
  for (int row = 0; row < ROWS; ++row) {
    const bool is_last_lane = Shape::lane() == wb::WARP_THREADS - 1;
    const Key passed_on = !is_last_lane ? own[row] : row ? own[row - 1] : before;
    const bool differs = order(wb::shuffle(passed_on, Shape::lane() - 1)) != order(own[row]);
    const uint64_t position = position_in(row);
    heads[row] = __ballot_sync(wb::ALL_LANES, differs || position == 0 || position == count);
    warp_heads += __popc(heads[row]);
  }

  uint64_t latest_head = 0;
  if (runs.counts && warp_heads && first > 0) {
    const auto is_in_run = [&](uint64_t back) {
      return order(keys[first - back]) == order(before);
    };
    latest_head = first - wb::warp_gallop(Shape::lane(), first, is_in_run);
  }

  // The last lane has its warp's count, so that all the lanes get the same prefix.
  uint64_t earlier_heads[] = {Shape::lane() == wb::WARP_THREADS - 1 ? warp_heads : 0};
  wb::LookBackPrefix<uint64_t, wb::Sum> prefix{states, tile, 0};
  Scan(scan).exclusive_scan_with_prefix(earlier_heads, wb::Sum{}, prefix);

#pragma unroll
  for (int row = 0; row < ROWS; ++row) {
    const uint64_t position = position_in(row), row_first = position - Shape::lane();
    const uint32_t earlier = heads[row] & wb::ptx::lanes_before();
    const bool is_head = heads[row] >> Shape::lane() & 1, is_key = position < count;
    const uint64_t run = earlier_heads[0] + __popc(earlier) + is_head - 1;
    if (is_key && runs.inverse) runs.inverse[sources[position]] = run;
    if (is_head && is_key) runs.values[run] = own[row];
    if (is_head && is_key && runs.index) runs.index[run] = sources[position];
    if (is_head && position > 0 && runs.counts) {
      runs.counts[run - 1] = position - (earlier ? row_first + 31 - __clz(earlier) : latest_head);
    }
    if (position == count) *runs.size = run;
    if (heads[row]) latest_head = row_first + 31 - __clz(heads[row]);
    earlier_heads[0] += __popc(heads[row]);
  }
}
