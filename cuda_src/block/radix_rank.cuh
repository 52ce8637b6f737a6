// Ranks a tile of keys by one digit.
#pragma once

#include <block/rank_packed.cuh>
#include <block/rank_warps.cuh>

namespace wb {

// A key's rank is its index in the tile after a stable sort by its digit. The keys must be held
// in ARRANGEMENT: blocked for BASIC and MEMOIZE, and warp-striped for the others.
// All threads call together, with a __syncthreads() before the storage is used again.
template <typename Shape, int ITEMS, int RADIX_BITS,
          RankAlgorithm ALGORITHM = RankAlgorithm::MEMOIZE, bool DESCENDING = false,
          ScanAlgorithm SCAN_ALGORITHM = ScanAlgorithm::WARP_SCANS,
          BankSize BANK_SIZE = BankSize::FOUR_BYTES>
class BlockRadixRank {
  using Strategy = stl::conditional_t<
      ALGORITHM == RankAlgorithm::BASIC || ALGORITHM == RankAlgorithm::MEMOIZE,
      detail::PackedRank<Shape, ITEMS, RADIX_BITS, ALGORITHM == RankAlgorithm::MEMOIZE,
                         SCAN_ALGORITHM, BANK_SIZE>,
      detail::WarpCountersRank<Shape, ITEMS, RADIX_BITS, ALGORITHM, SCAN_ALGORITHM>>;

  typename Strategy::Storage& storage;

 public:
  static constexpr Arrangement ARRANGEMENT = Strategy::ARRANGEMENT;
  using Owned = OwnedDigits<Shape, RADIX_BITS>;
  struct TempStorage : Uninitialized<typename Strategy::Storage> {};

  WB_DEVICE explicit BlockRadixRank(TempStorage& temp) : storage(temp.alias()) {}

  // `digit_of(key)` is below 2^RADIX_BITS. `starts` receives the first rank of each digit that the
  // caller owns (see OwnedDigits); when descending, they are counted from the largest digit.
  // Given `valid_items`, the keys past that many are not looked at, and rank last.
  template <typename Key, typename DigitOf, typename Valid = FullTile>
  WB_DEVICE void rank_keys(const Key (&keys)[ITEMS], int (&ranks)[ITEMS], DigitOf digit_of,
                           int (&starts)[Owned::PER_THREAD], Valid valid_items = {}) {
    constexpr uint32_t LAST = Owned::DIGITS - 1;
    uint32_t digits[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const bool valid = is_valid(tile_index<ARRANGEMENT, Shape, ITEMS>(i), valid_items);
      digits[i] = !valid ? LAST : DESCENDING ? LAST - digit_of(keys[i]) : digit_of(keys[i]);
    }
    Strategy::rank(storage, digits, ranks, starts);
  }

  template <typename Key, typename DigitOf>
  WB_DEVICE void rank_keys(const Key (&keys)[ITEMS], int (&ranks)[ITEMS], DigitOf digit_of) {
    int starts[Owned::PER_THREAD];
    rank_keys(keys, ranks, digit_of, starts);
  }
};

}  // namespace wb
