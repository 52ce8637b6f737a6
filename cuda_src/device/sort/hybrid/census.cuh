// The census: a histogram of the buckets, which catches a misleading sample before any key moves.
#pragma once

#include <block/reduce.cuh>
#include <device/grid.cuh>
#include <device/sort/hybrid/bucket_map.cuh>
#include <thread/operators.cuh>

namespace wb {

// A count of the keys in each bucket, or in each group of neighbours if there are more buckets than
// COUNTERS. Only speed depends on it, so a total may wrap.
template <int COUNTERS>
struct Census {
  uint32_t* totals;  // by group
  uint32_t* blocks_reported;
  uint64_t buckets;

  WB_DEVICE int group_bits() const { return 32 - __clz(uint32_t(buckets - 1) / COUNTERS); }
  WB_DEVICE int groups() const { return ((buckets - 1) >> group_bits()) + 1; }

  // The whole block calls.
  WB_DEVICE void clear() const {
    for (int i = threadIdx.x; i < groups(); i += blockDim.x) totals[i] = 0;
    if (threadIdx.x == 0) *blocks_reported = 0;
  }
};

// One block's part in a census. TILE and LARGE_TILE are the most keys that the two finishes take.
template <typename Shape, int COUNTERS, int TILE, int LARGE_TILE>
struct CensusAgent {
  using Reduce = BlockReduce<uint64_t, Shape>;

  struct TempStorage {
    uint32_t counters[COUNTERS];
    typename Reduce::TempStorage reduce;
  };

  TempStorage& storage;
  const Census<COUNTERS>& census;
  const int group_bits = census.group_bits(), groups = census.groups();

  // The whole block calls, with a __syncthreads() before it counts.
  WB_DEVICE CensusAgent(TempStorage& storage, const Census<COUNTERS>& census)
      : storage(storage), census(census) {
    for (int i = Shape::thread(); i < groups; i += Shape::THREADS) storage.counters[i] = 0;
  }

  WB_DEVICE void count(uint32_t bucket) { atomicAdd(&storage.counters[bucket >> group_bits], 1); }

  // Adds the block's counts to the totals, and returns whether it was the last to do so. The whole
  // block calls, after a __syncthreads().
  WB_DEVICE bool flush() {
    for (int i = Shape::thread(); i < groups; i += Shape::THREADS) {
      atomicAdd(&census.totals[i], storage.counters[i]);
    }
    return completes_work(*census.blocks_reported, 1, gridDim.x);
  }

  // Whether buckets are so overfull that a onesweep would be quicker. The last block calls.
  WB_DEVICE bool exceeds(Budget budget, uint64_t keys) {
    const uint64_t fits = uint64_t(TILE) << group_bits, large = max(fits, uint64_t(LARGE_TILE));
    uint64_t cost = 0;
#pragma unroll 8
    for (int i = Shape::thread(); i < groups; i += Shape::THREADS) {
      const uint64_t total = ptx::Relaxed::load(&census.totals[i]);
      if (total > fits) cost += total * (total > large ? budget.leftover_cost : budget.LARGE_COST);
    }
    return Reduce{storage.reduce}.reduce(cost, Sum{}) / keys > budget.slack;
  }
};

}  // namespace wb
