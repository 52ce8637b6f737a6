// Finds a lane's peers: the lanes of its warp that hold the same digit.
#pragma once

#include <warp/shuffle.cuh>

namespace wb {

// A mask of the lanes whose digit equals the caller's. The whole warp must call.
// One ballot a bit is faster than match.any, whose time grows with the distinct digits.
template <int BITS>
WB_DEVICE uint32_t match_by_ballots(uint32_t digit) {
  uint32_t peers = ALL_LANES;
#pragma unroll
  for (int bit = 0; bit < BITS; ++bit) peers &= ptx::lanes_sharing_bit(digit, 1u << bit);
  return peers;
}

// The same through `masks` in shared memory: the warp's own, one per digit, zero before and after.
WB_DEVICE uint32_t match_by_atomic_or(uint32_t digit, uint32_t* masks) {
  atomicOr(&masks[digit], 1u << ptx::lane_id());
  __syncwarp();
  const uint32_t peers = masks[digit];
  __syncwarp();
  if ((peers & ptx::lanes_before()) == 0) masks[digit] = 0;
  __syncwarp();
  return peers;
}

template <int DIGITS>
WB_DEVICE uint32_t* clear_match_masks(uint32_t (&masks)[DIGITS], int lane) {
  for (int digit = lane; digit < DIGITS; digit += WARP_THREADS) masks[digit] = 0;
  __syncwarp();
  return masks;
}

}  // namespace wb
