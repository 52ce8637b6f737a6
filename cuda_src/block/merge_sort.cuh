// Sorts rows that lie in shared memory, in a time that does not depend on their contents.
#pragma once

#include <block/shape.cuh>
#include <thread/search.cuh>
#include <thread/sort.cuh>

namespace wb {

// Each thread sorts ITEMS items of its row, and then the runs merge in pairs. An odd ITEMS avoids
// bank conflicts. Item is a SortItem.
//
// All threads call together, with the same `row_threads`, after a barrier that made the rows
// visible. `member` is the caller's index among the threads that share `row`; a thread with no row
// gives a `length` of zero. The rows are sorted and visible on return. One slot after each row is
// read, though never used.
template <int ITEMS, typename Item>
WB_DEVICE void block_merge_sort(Item* row, int length, int member, int row_threads) {
  const int first = member * ITEMS;
  const int own = length - first;
  Item items[ITEMS] = {};
  const auto write_back = [&] {
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      if (i < own) row[first + i] = items[i];
    }
    __syncthreads();
  };

#pragma unroll
  for (int i = 0; i < ITEMS; ++i) items[i] = i < own ? row[first + i] : Item::largest();
  thread_sort(items);
  write_back();

#pragma unroll 1
  for (int run_threads = 1; run_threads < row_threads; run_threads *= 2) {
    if (own > 0) {
      const int begin = (member & ~(2 * run_threads - 1)) * ITEMS;
      const int middle = min(begin + run_threads * ITEMS, length);
      const int end = min(middle + run_threads * ITEMS, length);

      // Merge path: search the diagonal left + right == sum for where the caller's output starts.
      const int sum = first + middle;
      int left = partition_point(max(begin, sum - end), min(first, middle),
                                 [&](int i) { return !(row[sum - 1 - i] < row[i]); });
      int right = sum - left;
      Item a = row[left], b = row[right];
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        const bool take_right = left >= middle || (right < end && b < a);
        items[i] = take_right ? b : a;
        const Item next = row[min(take_right ? ++right : ++left, end)];
        a = take_right ? a : next;
        b = take_right ? next : b;
      }
    }
    __syncthreads();
    write_back();
  }
}

}  // namespace wb
