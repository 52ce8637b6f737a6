// The ALL_PAIRS sort: one kernel, with a block for each 32 keys of each row.
//
// Needs: those of sort_types.cuh; Policy.
#pragma once

#include <device/sort/all_pairs_agent.cuh>
#include <device/sort/sort_types.cuh>

using AllPairs = wb::AllPairsAgent<Policy, Data>;

WB_DYNAMIC_SHARED(all_pairs, AllPairs::TempStorage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    all_pairs(const __grid_constant__ Data data, int length) {
  const uint32_t chunks = wb::ceil_div(length, wb::WARP_THREADS);
  const uint64_t row = blockIdx.x / chunks;
  AllPairs{wb::dynamic_shared<AllPairs::TempStorage>(), data}.run(
      wb::Move<Data>::of(data, row * length, wb::Buffer::INPUT, wb::Buffer::OUTPUT, true), length,
      blockIdx.x % chunks);
}
