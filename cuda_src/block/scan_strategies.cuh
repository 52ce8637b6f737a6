// The two ways to scan one item per thread. BlockScan, in block/scan.cuh, builds on them.
//
// Each one's scan(item, op, aggregate) returns the fold of the earlier threads' items, and gives
// every thread the block's aggregate. In thread 0 the fold is 0 for an integer sum, and otherwise
// unspecified.
#pragma once

#include <block/shape.cuh>
#include <warp/reduce.cuh>
#include <warp/scan.cuh>

namespace wb::detail {

// Little work and more latency: each lane of the first warp folds a run of the items.
template <typename T, typename Shape, bool MEMOIZE>
struct RakingScan {
  static constexpr int RUN = ceil_div(Shape::THREADS, WARP_THREADS);
  static constexpr int RAKERS = ceil_div(Shape::THREADS, RUN);

  struct Storage {
    T runs[RAKERS][RUN | 1];  // An odd stride keeps the rakers on different banks.
    T aggregate;
  };

  template <typename Op>
  static WB_DEVICE T scan(Storage& storage, T item, Op op, T& aggregate) {
    const unsigned thread = Shape::thread();
    T& own = storage.runs[thread / RUN][thread % RUN];
    own = item;
    __syncthreads();
    if (thread < RAKERS) rake(storage, thread, op);
    __syncthreads();
    aggregate = storage.aggregate;
    return own;
  }

  template <typename Op>
  static WB_DEVICE void rake(Storage& storage, int raker, Op op) {
    T* const run = storage.runs[raker];
    const int length = Shape::THREADS % RUN == 0 ? RUN : min(RUN, Shape::THREADS - raker * RUN);
    Uninitialized<T[RUN]> registers;
    T* const items = MEMOIZE ? registers.alias() : run;

    T total = run[0];
#pragma unroll
    for (int i = 0; i < RUN; ++i) {
      if (i >= length) break;
      if constexpr (MEMOIZE) items[i] = run[i];
      if (i > 0) total = op(total, items[i]);
    }

    const WarpScan<T, RAKERS> warp_scan;
    const T inclusive = warp_scan.inclusive_scan(total, op);
    if (raker == RAKERS - 1) storage.aggregate = inclusive;
    T prefix = warp_scan.before(total, inclusive, op);

#pragma unroll
    for (int i = 0; i < RUN; ++i) {
      if (i >= length) break;
      const bool has_prefix = IS_INTEGER_SUM<T, Op> || raker > 0 || i > 0;
      const T next = has_prefix ? op(prefix, items[i]) : items[i];
      run[i] = prefix;
      prefix = next;
    }
  }
};

// More work and one barrier: every warp scans, and then folds the warps' totals.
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
    const T before_in_warp = warp_scan.before(item, inclusive, op);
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
