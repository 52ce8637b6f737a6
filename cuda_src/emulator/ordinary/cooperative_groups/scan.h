// Stands in for the toolkit's header of this name.
#pragma once

#include "operators.h"

namespace cooperative_groups {

template <typename T, typename Operator = plus<T>>
inline T inclusive_scan(const coalesced_group& group, T item, Operator combine = {}) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const T earlier = group.shfl_up(item, distance);
    if (group.thread_rank() >= distance) item = combine(item, earlier);
  }
  return item;
}

// As in the toolkit, the first thread gets T() whatever the operator is.
template <typename T, typename Operator = plus<T>>
inline T exclusive_scan(const coalesced_group& group, T item, Operator combine = {}) {
  const T earlier = group.shfl_up(inclusive_scan(group, item, combine), 1);
  return group.thread_rank() ? earlier : T();
}

}  // namespace cooperative_groups
