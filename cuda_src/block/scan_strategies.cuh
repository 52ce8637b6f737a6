// The two ways to scan one item per thread. BlockScan, in block/scan.cuh, builds on them.
//
// Each one's scan(item, op, aggregate) returns the exclusive scan, and gives every thread the
// block's aggregate. Thread 0's result is 0 for an integer sum, and otherwise unspecified.
#pragma once

#include <block/shape.cuh>
#include <warp/reduce.cuh>
#include <warp/scan.cuh>

namespace wb::detail {

// Little work and more latency: each lane of the first warp reduces a segment of the items.
template <typename T, typename Shape, bool MEMOIZE>
struct RakingScan {
  static constexpr int SEGMENT = ceil_div(Shape::THREADS, WARP_THREADS);
  static constexpr int RAKING_THREADS = ceil_div(Shape::THREADS, SEGMENT);

  struct Storage {
    T segments[RAKING_THREADS][SEGMENT | 1];  // An odd stride avoids bank conflicts.
    T aggregate;
  };

  template <typename Op>
  static WB_DEVICE T scan(Storage& storage, T item, Op op, T& aggregate) {
    const unsigned thread = Shape::thread();
    T& own = storage.segments[thread / SEGMENT][thread % SEGMENT];
    own = item;
    __syncthreads();
    if (thread < RAKING_THREADS) rake(storage, thread, op);
    __syncthreads();
    aggregate = storage.aggregate;
    return own;
  }

  template <typename Op>
  static WB_DEVICE void rake(Storage& storage, int lane, Op op) {
    T* const segment = storage.segments[lane];
    const int length =
        Shape::THREADS % SEGMENT == 0 ? SEGMENT : min(SEGMENT, Shape::THREADS - lane * SEGMENT);
    Uninitialized<T[SEGMENT]> registers;
    T* const items = MEMOIZE ? registers.alias() : segment;

    T total = segment[0];
#pragma unroll
    for (int i = 0; i < SEGMENT; ++i) {
      if (i >= length) break;
      if constexpr (MEMOIZE) items[i] = segment[i];
      if (i > 0) total = op(total, items[i]);
    }

    const WarpScan<T, RAKING_THREADS> warp_scan;
    const T inclusive = warp_scan.inclusive_scan(total, op);
    if (lane == RAKING_THREADS - 1) storage.aggregate = inclusive;
    T prefix = warp_scan.exclusive_from(total, inclusive, op);

#pragma unroll
    for (int i = 0; i < SEGMENT; ++i) {
      if (i >= length) break;
      const bool has_prefix = IS_INTEGER_SUM<T, Op> || lane > 0 || i > 0;
      const T next = has_prefix ? op(prefix, items[i]) : items[i];
      segment[i] = prefix;
      prefix = next;
    }
  }
};

// More work and one barrier: every warp scans, and then combines the warps' totals.
template <typename T, typename Shape>
struct WarpScansScan {
  static_assert(Shape::WHOLE_WARPS, "WARP_SCANS needs whole warps");

  struct Storage {
    alignas(ALIGNMENT_OF_BOTH<T, uint4>) T warp_totals[Shape::WARPS];
  };

  template <typename Op>
  static WB_DEVICE T scan(Storage& storage, T item, Op op, T& aggregate) {
    const WarpScan<T> warp_scan;
    const T inclusive = warp_scan.inclusive_scan(item, op);
    const T before_in_warp = warp_scan.exclusive_from(item, inclusive, op);
    if (Shape::lane() == WARP_THREADS - 1) storage.warp_totals[Shape::warp()] = inclusive;
    __syncthreads();

    if constexpr (IS_INTEGER_SUM<T, Op> && sizeof(T) <= 4) {
      // The lanes take a warp's total each, and the hardware adds them up.
      const uint32_t total = storage.warp_totals[unsigned(Shape::lane()) % Shape::WARPS];
      aggregate = T(warp_reduce(Shape::lane() < Shape::WARPS ? total : 0, Sum{}));
      return T(warp_reduce(Shape::lane() < Shape::warp() ? total : 0, Sum{}) + before_in_warp);
    } else {
      aggregate = storage.warp_totals[0];
      T before_warp = aggregate;
#pragma unroll
      for (int warp = 1; warp < Shape::WARPS; ++warp) {
        if (warp == Shape::warp()) before_warp = aggregate;
        aggregate = op(aggregate, storage.warp_totals[warp]);
      }
      if (Shape::warp() == 0) return before_in_warp;
      const bool has_before = IS_INTEGER_SUM<T, Op> || Shape::lane() > 0;
      return has_before ? op(before_warp, before_in_warp) : before_warp;
    }
  }
};

}  // namespace wb::detail
