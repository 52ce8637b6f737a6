// Stands in for the toolkit's header of this name.
#pragma once

#include "scan.h"

namespace cooperative_groups {

// A warp's items are combined in the toolkit's order, so that a sum of floats rounds as it does
// there.
template <unsigned Size, typename T, typename Operator>
inline T reduce(const thread_block_tile<Size>& tile, T item, Operator combine) {
  for (unsigned flipped = min(Size, 32) / 2; flipped; flipped /= 2) {
    item = combine(item, __shfl_xor_sync(Size > 32 ? ~0u : tile.lanes(), item, flipped));
  }
  if constexpr (Size > 32) item = tile.across_warps(item, 0, 0, Size / 32, combine);
  return item;
}

template <typename T, typename Operator>
inline T reduce(const coalesced_group& group, T item, Operator combine) {
  if (group.size() == 32) return reduce(thread_block_tile<32>(group), item, combine);
  return group.shfl(inclusive_scan(group, item, combine), group.size() - 1);
}

}  // namespace cooperative_groups
