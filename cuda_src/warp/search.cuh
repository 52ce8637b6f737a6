// Galloping search by a whole warp.
#pragma once

#include <warp/shuffle.cuh>

namespace wb {

// The greatest distance, from 0 to `most`, up to which `holds(distance)` is true. Once false it
// must stay so. The lanes probe 32 distances at a time, at strides that grow until they overshoot,
// and then shrink.
template <typename Predicate>
WB_DEVICE uint64_t warp_gallop(int lane, uint64_t most, Predicate holds) {
  uint64_t found = 0;
  for (uint64_t stride = 1; stride;) {
    const uint64_t distance = found + (lane + 1) * stride;
    const int passed = __popc(__ballot_sync(ALL_LANES, distance <= most && holds(distance)));
    found += passed * stride;
    stride = passed == WARP_THREADS ? stride * WARP_THREADS : stride / WARP_THREADS;
  }
  return found;
}

}  // namespace wb
