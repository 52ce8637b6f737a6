// The RUNNING_PREFIX scan: each block carries a running prefix over a run of consecutive tiles.
// It is launched twice, and so reads the input twice: with no output, to find each run's total,
// and then to scan each run from the totals before it.
//
// Needs: those of scan_types.cuh.
#pragma once

#include <device/scan/scan_types.cuh>

WB_DYNAMIC_SHARED(scan_running_prefix, Tile::TempStorage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    scan_running_prefix(const Input* input, Output* output, uint64_t count, uint64_t initial,
                        uint64_t block_items, Accumulator* totals) {
  wb::RunningPrefix<Accumulator, Op> prefix(initial_from(initial));
  if (output && threadIdx.x == 0) {
    for (uint32_t block = 0; block < blockIdx.x; ++block) prefix(totals[block]);
  }
  const uint64_t end = min(count, (blockIdx.x + 1) * block_items);
  for (uint64_t begin = blockIdx.x * block_items; begin < end; begin += Tile::TILE) {
    Tile{wb::dynamic_shared<Tile::TempStorage>()}.run(input, output, begin, count, prefix);
    __syncthreads();
  }
  if (!output && threadIdx.x == 0) totals[blockIdx.x] = prefix.total;
}
