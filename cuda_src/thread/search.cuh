// Binary search by one thread.
#pragma once

#include <thread/config.cuh>

namespace wb {

// The first index in [begin, end) for which `is_before` is false, or `end`. It must be true for
// all the indices before that one, and for none after.
template <typename Index, typename Predicate>
WB_DEVICE Index partition_point(Index begin, Index end, Predicate is_before) {
  while (begin < end) {
    const Index middle = begin + ((end - begin) >> 1);
    if (is_before(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

}  // namespace wb
