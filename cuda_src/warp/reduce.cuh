// Reductions across a warp. All 32 lanes call, and each gets the result.
#pragma once

#include <thread/operators.cuh>
#include <warp/shuffle.cuh>

namespace wb {

// The operator must commute.
template <typename T, typename Op>
WB_DEVICE T warp_reduce(T item, Op op, int lane = ptx::lane_id()) {
#pragma unroll
  for (int mask = WARP_THREADS / 2; mask; mask /= 2) item = op(item, shuffle(item, lane ^ mask));
  return item;
}

#if __CUDA_ARCH__ >= 800
WB_DEVICE uint32_t warp_reduce(uint32_t item, Sum) { return __reduce_add_sync(ALL_LANES, item); }
WB_DEVICE uint32_t warp_reduce(uint32_t item, Max) { return __reduce_max_sync(ALL_LANES, item); }
#endif

WB_DEVICE uint64_t warp_reduce(uint64_t item, Max op) {
  const uint32_t high = warp_reduce(uint32_t(item >> 32), op);
  return uint64_t(high) << 32 | warp_reduce(item >> 32 == high ? uint32_t(item) : 0, op);
}

}  // namespace wb
