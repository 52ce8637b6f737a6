// Prefix scans across a warp, by shuffles.
#pragma once

#include <warp/shuffle.cuh>

namespace wb {

// Scans one item per lane with any associative operator, which need not commute.
//
// Where LANES is a power of two, each group of LANES lanes scans by itself. Otherwise the warp's
// first LANES lanes make the one group. All of a group's lanes must call together.
template <typename T, int LANES = WARP_THREADS>
class WarpScan {
  static_assert(1 <= LANES && LANES <= WARP_THREADS);
  static constexpr int WIDTH = (LANES & (LANES - 1)) == 0 ? LANES : WARP_THREADS;

  const int lane = ptx::lane_id() & (WIDTH - 1);
  const uint32_t mask = ALL_LANES >> (WARP_THREADS - LANES)
                                         << (WIDTH == WARP_THREADS ? 0 : ptx::lane_id() - lane);

 public:
  struct TempStorage {};  // Shuffles need none.

  __device__ __forceinline__ WarpScan() {}
  __device__ __forceinline__ explicit WarpScan(TempStorage&) {}

  template <typename Op>
  __device__ __forceinline__ T inclusive_scan(T item, Op op) const {
#pragma unroll
    for (int distance = 1; distance < LANES; distance *= 2) {
      const T earlier = shuffle_up(item, distance, mask, WIDTH);
      if (lane >= distance) item = op(earlier, item);
    }
    return item;
  }

  template <typename Op>
  __device__ __forceinline__ T inclusive_scan(T item, Op op, T& aggregate) const {
    const T inclusive = inclusive_scan(item, op);
    aggregate = shuffle(inclusive, LANES - 1, mask, WIDTH);
    return inclusive;
  }

  // Lane 0 gets `initial`. The aggregate does not include it.
  template <typename Op>
  __device__ __forceinline__ T exclusive_scan(T item, T initial, Op op, T& aggregate) const {
    const T before = previous(inclusive_scan(item, op, aggregate));
    return lane == 0 ? initial : op(initial, before);
  }

  template <typename Op>
  __device__ __forceinline__ T exclusive_scan(T item, T initial, Op op) const {
    return exclusive_scan(item, initial, op, item);
  }

  // The previous lane's item; lane 0 keeps its own.
  __device__ __forceinline__ T previous(T item) const { return shuffle_up(item, 1, mask, WIDTH); }
};

}  // namespace wb
