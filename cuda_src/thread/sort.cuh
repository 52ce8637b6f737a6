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

// Applies comparators BEGIN to END. Each index is a constant, so the items stay in registers.
template <int RUN, int BEGIN, int END, typename T, int ITEMS>
WB_DEVICE void apply_network(T (&items)[ITEMS]) {
  if constexpr (END - BEGIN > 1) {
    apply_network<RUN, BEGIN, (BEGIN + END) / 2>(items);
    apply_network<RUN, (BEGIN + END) / 2, END>(items);
  } else if constexpr (END > BEGIN) {
    constexpr int LOW = NETWORK<ITEMS, RUN>.low[BEGIN], HIGH = NETWORK<ITEMS, RUN>.high[BEGIN];
    const T a = items[LOW], b = items[HIGH];
    const bool swapped = b < a;
    items[LOW] = swapped ? b : a;
    items[HIGH] = swapped ? a : b;
  }
}

}  // namespace detail

// Sorts by operator<, unstably. It takes fewer steps if told that each RUN items, a power of two,
// are in order already.
template <int RUN = 1, typename T, int ITEMS>
WB_DEVICE void thread_sort(T (&items)[ITEMS]) {
  detail::apply_network<RUN, 0, detail::NETWORK<ITEMS, RUN>.size>(items);
}

}  // namespace wb
