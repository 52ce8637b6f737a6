// Sorts one thread's own items, by Batcher's odd-even merge network.
#pragma once

#include <thread/config.cuh>

namespace wb {
namespace detail {

template <int ITEMS>
struct Network {
  int size = 0;
  int low[ITEMS * ITEMS] = {}, high[ITEMS * ITEMS] = {};

  // The comparators that merge sorted runs of `first_run` items, a power of two, into one.
  __host__ __device__ constexpr explicit Network(int first_run) {
    for (int run = first_run; run < ITEMS; run *= 2) {
      for (int gap = run; gap > 0; gap /= 2) {
        for (int i = gap % run; i + gap < ITEMS; ++i) {
          const bool paired = (i - gap % run) / gap % 2 == 0;
          if (paired && i / (2 * run) == (i + gap) / (2 * run)) {
            low[size] = i;
            high[size++] = i + gap;
          }
        }
      }
    }
  }
};

template <int ITEMS, int RUN>
constexpr Network<ITEMS> NETWORK(RUN);

template <int LOW, int HIGH, typename T, int ITEMS>
WB_DEVICE void order_pair(T (&items)[ITEMS]) {
  const T a = items[LOW], b = items[HIGH];
  const bool swapped = b < a;
  items[LOW] = swapped ? b : a;
  items[HIGH] = swapped ? a : b;
}

template <int RUN, typename T, int ITEMS, int... I>
WB_DEVICE void apply_network(T (&items)[ITEMS], stl::integer_sequence<int, I...>) {
  (order_pair<NETWORK<ITEMS, RUN>.low[I], NETWORK<ITEMS, RUN>.high[I]>(items), ...);
}

}  // namespace detail

// Sorts by operator<, unstably. It takes fewer steps if told that each RUN items, a power of two,
// are in order already.
template <int RUN = 1, typename T, int ITEMS>
WB_DEVICE void thread_sort(T (&items)[ITEMS]) {
  constexpr int COMPARATORS = detail::NETWORK<ITEMS, RUN>.size;
  detail::apply_network<RUN>(items, stl::make_integer_sequence<int, COMPARATORS>{});
}

}  // namespace wb
