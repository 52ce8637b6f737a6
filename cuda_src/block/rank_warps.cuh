// The match ranks and the atomic rank, behind BlockRadixRank in block/radix_rank.cuh.
#pragma once

#include <block/warp_counters.cuh>

namespace wb {

enum class RankAlgorithm {
  BASIC,                   // a 16-bit counter for each thread and digit
  MEMOIZE,                 // the same, keeping the counters in registers while they are scanned
  MATCH,                   // a counter for each warp and digit; ballots find equal digits
  MATCH_EARLY_COUNTS_ANY,  // counts by atomics first, then ranks by ballots
  MATCH_EARLY_COUNTS_ATOMIC_OR,  // the same, finding equal digits by atomicOr
  ATOMIC,                        // counts and ranks by atomics, then checks the order
};

namespace detail {

template <typename Shape, int ITEMS, int RADIX_BITS, RankAlgorithm ALGORITHM,
          ScanAlgorithm SCAN_ALGORITHM>
struct WarpCountersRank {
  static constexpr Arrangement ARRANGEMENT = Arrangement::WARP_STRIPED;
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr int DIGITS = 1 << RADIX_BITS;
  static constexpr bool MASKS = ALGORITHM == RankAlgorithm::MATCH_EARLY_COUNTS_ATOMIC_OR;

  using Counters = WarpCounters<Shape, RADIX_BITS, SCAN_ALGORITHM>;
  using PerDigit = typename Counters::PerDigit;
  using Digits = uint32_t[ITEMS];
  using Ranks = int[ITEMS];

  struct Basics {
    typename Counters::TempStorage counters;
  };
  struct WithMasks : Basics {
    uint32_t masks[Shape::WARPS][DIGITS];
  };
  struct WithLanes : Basics {
    uint8_t lane_at_rank[TILE];
  };
  using Storage =
      stl::conditional_t<MASKS, WithMasks,
                         stl::conditional_t<ALGORITHM == RankAlgorithm::ATOMIC, WithLanes, Basics>>;

  static WB_DEVICE void rank(Storage& storage, const Digits& digits, Ranks& ranks,
                             PerDigit& starts) {
    Counters counters{storage.counters};
    counters.clear();
    if constexpr (ALGORITHM == RankAlgorithm::MATCH) {
      // One sweep both counts and ranks within the warp; the warp's start is added later.
      rank_by_match(storage, counters, digits, ranks);
    } else {
#pragma unroll
      for (const uint32_t digit : digits) counters.count(digit);
    }
    counters.total(starts);
    counters.scan(starts);
    __syncthreads();
    if constexpr (ALGORITHM == RankAlgorithm::MATCH) {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) ranks[i] += counters[digits[i]];
    } else if constexpr (ALGORITHM == RankAlgorithm::ATOMIC) {
      rank_by_atomics(counters, storage.lane_at_rank, digits, ranks);
    } else {
      rank_by_match(storage, counters, digits, ranks);
    }
  }

  static WB_DEVICE void rank_by_match(Storage& storage, Counters& counters, const Digits& digits,
                                      Ranks& ranks) {
    uint32_t* masks = nullptr;
    if constexpr (MASKS) masks = clear_match_masks(storage.masks[Shape::warp()], Shape::lane());
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      ranks[i] = counters.next_rank(digits[i], MASKS ? match_by_atomic_or(digits[i], masks)
                                                     : match_by_ballots<RADIX_BITS>(digits[i]));
    }
  }

  // Peers get consecutive ranks, in an order that CUDA leaves open. So each lane checks that the
  // peer ranked just before it is an earlier lane. If any is not, the warp ranks again by ballots.
  static WB_DEVICE void rank_by_atomics(Counters& counters, uint8_t* lane_at_rank,
                                        const Digits& digits, Ranks& ranks) {
    bool misordered = false;
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const int first = counters[digits[i]];
      __syncwarp();
      ranks[i] = counters.next_rank_atomic(digits[i]);
      lane_at_rank[ranks[i]] = Shape::lane();
      __syncwarp();
      misordered |= ranks[i] > first && lane_at_rank[ranks[i] - 1] > Shape::lane();
    }
    if (!__any_sync(ALL_LANES, misordered)) return;
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const uint32_t peers = match_by_ballots<RADIX_BITS>(digits[i]);
      int first = ranks[i];
#pragma unroll 1
      for (int lane = 0; lane < WARP_THREADS; ++lane) {
        const int other = shuffle(ranks[i], lane);
        if (peers >> lane & 1) first = min(first, other);
      }
      ranks[i] = first + __popc(peers & ptx::lanes_before());
    }
  }
};

}  // namespace detail
}  // namespace wb
