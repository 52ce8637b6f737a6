// Reductions of unsigned words across a warp. All 32 lanes call, and each gets the result.
#pragma once

#include <warp/shuffle.cuh>

namespace wb {

WB_DEVICE uint32_t warp_sum(uint32_t word) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(ALL_LANES, word);
#else
#pragma unroll
  for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2) {
    word += shuffle(word, ptx::lane_id() ^ distance);
  }
  return word;
#endif
}

WB_DEVICE uint32_t warp_max(uint32_t word) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(ALL_LANES, word);
#else
#pragma unroll
  for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2) {
    word = max(word, shuffle(word, ptx::lane_id() ^ distance));
  }
  return word;
#endif
}

WB_DEVICE uint64_t warp_max(uint64_t word) {
  const uint32_t high = warp_max(uint32_t(word >> 32));
  return uint64_t(high) << 32 | warp_max(word >> 32 == high ? uint32_t(word) : 0);
}

}  // namespace wb
