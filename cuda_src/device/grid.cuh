// Two ways in which a grid's blocks share some work.
#pragma once

#include <block/shape.cuh>

namespace wb {

// A grid-stride loop: calls visit(i) for the caller's share of the numbers below `count`.
template <typename Visit>
WB_DEVICE void for_each_in_grid(uint64_t count, Visit visit) {
  const uint64_t step = uint64_t(gridDim.x) * blockDim.x;
  for (uint64_t i = uint64_t(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += step) visit(i);
}

// Lets the last block carry on, while none waits. Adds `share` to `done`, and returns whether that
// reached `all`. If so, what every block wrote before its call is visible. The whole block calls.
WB_DEVICE bool completes_work(uint32_t& done, uint32_t share, uint32_t all) {
  __syncthreads();
  bool complete = false;
  if (threadIdx.x == 0) {
    __threadfence();
    complete = atomicAdd(&done, share) + share == all;
    __threadfence();
  }
  return __syncthreads_or(complete);
}

}  // namespace wb
