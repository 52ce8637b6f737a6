// The last-block pattern: whichever block finishes last carries on with the result, so none waits.
#pragma once

#include <block/shape.cuh>

namespace wb {

// Adds the block's `share` to `done`, and returns whether that has now reached `all`. If so, what
// every block wrote before its own call is visible. The whole block calls.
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
