// Ranks a warp's items within their bins, in the order of a warp-striped arrangement.
#pragma once

#include <warp/match.cuh>

namespace wb {

// An atomicAdd on a bin's counter is the cheapest rank, but CUDA does not promise the order in
// which it serves a warp's lanes. So each lane also adds a weight, which grows with its number,
// above the count. If the lanes served before it weigh less than it does, none of them was a later
// lane. A row in which that proof fails, as it does for about three neighbours in one bin, is
// ranked by ballots.
//
// The counters are the warp's own, and the whole warp makes every call.
template <int BINS>
struct WarpStableRank {
  static_assert(BINS % 4 == 0, "the counters are cleared four at a time");
  static constexpr int COUNT_BITS = 10;

  struct alignas(16) TempStorage {
    uint32_t counters[BINS];
  };
  TempStorage& storage;

  // The number of items in a bin, from its counter.
  static WB_DEVICE uint32_t count_of(uint32_t counter) { return counter % (1 << COUNT_BITS); }

  // Bit i of `held` says whether the caller has an item i. Even if not, its bin must be valid.
  template <int ITEMS>
  WB_DEVICE void rank(const uint32_t (&bins)[ITEMS], uint32_t held, uint32_t (&ranks)[ITEMS]) {
    static_assert(ITEMS * WARP_THREADS < 1 << COUNT_BITS);
#pragma unroll
    for (int first = 0; first < BINS; first += 4 * WARP_THREADS) {
      const int bin = first + 4 * ptx::lane_id();
      if (bin < BINS) *reinterpret_cast<uint4*>(storage.counters + bin) = {};
    }
    __syncwarp();
    // The first row shows whether atomics would queue for one counter, or their proof fail.
    const uint32_t peers = peers_of(bins[0], held & 1);
    if (__any_sync(ALL_LANES, __popc(peers) > 5 || (peers >> ptx::lane_id() & 7) == 7)) {
      rank_by_ballots(bins, held, ranks);
    } else {
      rank_by_atomics(bins, held, ranks);
    }
  }

 private:
  // The lanes that hold an item of the caller's bin.
  static WB_DEVICE uint32_t peers_of(uint32_t bin, bool is_held) {
    return __ballot_sync(ALL_LANES, is_held) & match_by_ballots<bit_width(BINS - 1)>(bin);
  }

  template <int ITEMS>
  WB_DEVICE void rank_by_ballots(const uint32_t (&bins)[ITEMS], uint32_t held,
                                 uint32_t (&ranks)[ITEMS]) {
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const uint32_t before = storage.counters[bins[i]], peers = peers_of(bins[i], held >> i & 1);
      ranks[i] = before + __popc(peers & ptx::lanes_before());
      __syncwarp();
      if (peers >> ptx::lane_id() == 1) storage.counters[bins[i]] = ranks[i] + 1;
      __syncwarp();
    }
  }

  template <int ITEMS>
  WB_DEVICE void rank_by_atomics(const uint32_t (&bins)[ITEMS], uint32_t held,
                                 uint32_t (&ranks)[ITEMS]) {
    const uint32_t weight = (2 + ptx::lane_id() % 2) << ptx::lane_id() / 2;  // 2, 3, 4, 6, 8, 12...
    const uint32_t addend = weight << COUNT_BITS | 1;
    uint32_t unproven = 0;
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const uint32_t before = storage.counters[bins[i]];
      __syncwarp();
      const uint32_t served = atomicAdd(&storage.counters[bins[i]], held >> i & 1 ? addend : 0);
      __syncwarp();
      if (served - before > addend) unproven |= 1 << i;
      ranks[i] = before << 16 | count_of(served);
    }
    if (__any_sync(ALL_LANES, unproven &= held)) {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        if (!__any_sync(ALL_LANES, unproven >> i & 1)) continue;
        const uint32_t earlier = peers_of(bins[i], held >> i & 1) & ptx::lanes_before();
        ranks[i] = (ranks[i] >> 16) + __popc(earlier);
      }
    }
#pragma unroll
    for (uint32_t& rank : ranks) rank = count_of(rank);
  }
};

}  // namespace wb
