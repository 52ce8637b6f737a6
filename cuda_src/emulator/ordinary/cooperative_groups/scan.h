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

template <typename T, typename Operator = plus<T>>
inline T inclusive_scan(const warp_group& group, T item, Operator combine = {}) {
  item = inclusive_scan(coalesced_group(~0u), item, combine);
  const unsigned warp = group.thread_rank() / 32;
  const T earlier = group.across_warps(item, 31, 0, warp, combine);
  return warp ? combine(earlier, item) : item;
}

// As in the toolkit, the first thread gets T() whatever the operator is.
template <typename T, typename Operator = plus<T>>
inline T exclusive_scan(const coalesced_group& group, T item, Operator combine = {}) {
  const T earlier = group.shfl_up(inclusive_scan(group, item, combine), 1);
  return group.thread_rank() ? earlier : T();
}

template <typename T, typename Operator = plus<T>>
inline T exclusive_scan(const warp_group& group, T item, Operator combine = {}) {
  item = inclusive_scan(group, item, combine);
  const unsigned warp = group.thread_rank() / 32;
  const T of_warps = group.across_warps(item, 31, warp ? warp - 1 : 0, 0, combine);
  const T of_lanes = __shfl_up_sync(~0u, item, 1);
  return wb::emulator::lane ? of_lanes : warp ? of_warps : T();
}

}  // namespace cooperative_groups
