// Reduction and scans of one thread's own items, in order.
#pragma once

#include <thread/config.cuh>

namespace wb {

template <typename T, int ITEMS, typename Op>
WB_DEVICE T thread_reduce(const T (&items)[ITEMS], Op op) {
  T total = items[0];
#pragma unroll
  for (int i = 1; i < ITEMS; ++i) total = op(total, items[i]);
  return total;
}

template <typename T, int ITEMS, typename Op>
WB_DEVICE void thread_inclusive_scan(T (&items)[ITEMS], Op op) {
#pragma unroll
  for (int i = 1; i < ITEMS; ++i) items[i] = op(items[i - 1], items[i]);
}

template <typename T, int ITEMS, typename Op>
WB_DEVICE void thread_exclusive_scan(T (&items)[ITEMS], stl::common_type_t<T> prefix, Op op) {
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    const T next = op(prefix, items[i]);
    items[i] = prefix;
    prefix = next;
  }
}

}  // namespace wb
