// Prefix scans across a warp, by shuffles.
#pragma once

#include <thread/operators.cuh>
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

  WB_DEVICE WarpScan() {}
  WB_DEVICE explicit WarpScan(TempStorage&) {}

  template <typename Op>
  WB_DEVICE T inclusive_scan(T item, Op op) const {
#pragma unroll
    for (int distance = 1; distance < LANES; distance *= 2) {
      if constexpr (IS_INTEGER_SUM<T, Op>) {
        using Unsigned = stl::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
        item = T(ptx::add_earlier(Unsigned(item), distance, mask, WIDTH));
      } else if constexpr (stl::is_same_v<Op, Sum> && stl::is_floating_point_v<T>) {
        item = ptx::add_earlier(item, distance, mask, WIDTH);
      } else {
        const T earlier = shuffle_up(item, distance, mask, WIDTH);
        if (lane >= distance) item = op(earlier, item);
      }
    }
    return item;
  }

  template <typename Op>
  WB_DEVICE T inclusive_scan(T item, Op op, T& aggregate) const {
    const T inclusive = inclusive_scan(item, op);
    aggregate = shuffle(inclusive, LANES - 1, mask, WIDTH);
    return inclusive;
  }

  // Lane 0 gets `initial`. The aggregate does not include it.
  template <typename Op>
  WB_DEVICE T exclusive_scan(T item, T initial, Op op, T& aggregate) const {
    const T earlier = exclusive_from(item, inclusive_scan(item, op, aggregate), op);
    return !IS_INTEGER_SUM<T, Op> && lane == 0 ? initial : op(initial, earlier);
  }

  template <typename Op>
  WB_DEVICE T exclusive_scan(T item, T initial, Op op) const {
    return exclusive_scan(item, initial, op, item);
  }

  // The caller's exclusive scan, given its item and its inclusive scan. In lane 0 that is 0 for an
  // integer sum, and otherwise unspecified.
  template <typename Op>
  WB_DEVICE T exclusive_from(T item, T inclusive, Op) const {
    if constexpr (IS_INTEGER_SUM<T, Op>) {
      using Unsigned = stl::make_unsigned_t<T>;
      return T(Unsigned(inclusive) - Unsigned(item));
    } else {
      return shuffle_up(inclusive, 1, mask, WIDTH);
    }
  }
};

}  // namespace wb
