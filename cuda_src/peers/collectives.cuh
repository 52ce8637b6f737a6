// CUB's thread and block primitives behind our interfaces. Included before one of the measuring
// kernels, they take the place of ours there: see harness/tiles.cuh.
#pragma once

#include <block/load.cuh>
#include <block/radix_rank.cuh>
#include <block/scan.cuh>
#include <block/store.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/iterator/cache_modified_input_iterator.cuh>
#include <cub/iterator/cache_modified_output_iterator.cuh>
#include <cub/thread/thread_load.cuh>
#include <cub/thread/thread_store.cuh>

namespace tested {

// Both libraries list their enumerators in the same order, with our own ones last. Those are
// refused before anything is compiled.
#define WB_SAME_ORDER(Ours, OUR_LAST, Cubs, CUBS_LAST)           \
  static_assert(int(wb::Ours::OUR_LAST) == int(cub::CUBS_LAST)); \
  __host__ __device__ constexpr cub::Cubs in_cub(wb::Ours ours) { return cub::Cubs(int(ours)); }
WB_SAME_ORDER(LoadModifier, VOLATILE, CacheLoadModifier, LOAD_VOLATILE)
WB_SAME_ORDER(StoreModifier, VOLATILE, CacheStoreModifier, STORE_VOLATILE)
WB_SAME_ORDER(LoadAlgorithm, WARP_TRANSPOSE_TIMESLICED, BlockLoadAlgorithm,
              BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED)
WB_SAME_ORDER(StoreAlgorithm, WARP_TRANSPOSE_TIMESLICED, BlockStoreAlgorithm,
              BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED)
WB_SAME_ORDER(ScanAlgorithm, WARP_SCANS, BlockScanAlgorithm, BLOCK_SCAN_WARP_SCANS)
WB_SAME_ORDER(RankAlgorithm, MATCH_EARLY_COUNTS_ATOMIC_OR, RadixRankAlgorithm,
              RADIX_RANK_MATCH_EARLY_COUNTS_ATOMIC_OR)
#undef WB_SAME_ORDER

template <wb::LoadModifier MODIFIER, typename Item>
WB_DEVICE Item thread_load(const Item* input) {
  return cub::ThreadLoad<in_cub(MODIFIER)>(input);
}

template <wb::StoreModifier MODIFIER, typename Item>
WB_DEVICE void thread_store(Item* output, Item item) {
  cub::ThreadStore<in_cub(MODIFIER)>(output, item);
}

template <typename Collective>
struct Wrapping {
  using TempStorage = typename Collective::TempStorage;
  Collective collective;

  WB_DEVICE explicit Wrapping(TempStorage& temp) : collective(temp) {}
};

template <typename Item, typename Shape, int ITEMS, wb::LoadAlgorithm ALGORITHM,
          wb::LoadModifier MODIFIER>
struct BlockLoad : Wrapping<cub::BlockLoad<Item, Shape::THREADS, ITEMS, in_cub(ALGORITHM)>> {
  using BlockLoad::Wrapping::Wrapping;

  WB_DEVICE void load(const Item* input, Item (&items)[ITEMS]) {
    Item* const pointer = const_cast<Item*>(input);  // Some releases vectorize no other kind.
    if constexpr (MODIFIER == wb::LoadModifier::DEFAULT) {
      this->collective.Load(pointer, items);
    } else {
      this->collective.Load(cub::CacheModifiedInputIterator<in_cub(MODIFIER), Item>(pointer),
                            items);
    }
  }
};

template <typename Item, typename Shape, int ITEMS, wb::StoreAlgorithm ALGORITHM,
          wb::StoreModifier MODIFIER>
struct BlockStore : Wrapping<cub::BlockStore<Item, Shape::THREADS, ITEMS, in_cub(ALGORITHM)>> {
  using BlockStore::Wrapping::Wrapping;

  WB_DEVICE void store(Item* output, Item (&items)[ITEMS]) {
    if constexpr (MODIFIER == wb::StoreModifier::DEFAULT) {
      this->collective.Store(output, items);
    } else {
      this->collective.Store(cub::CacheModifiedOutputIterator<in_cub(MODIFIER), Item>(output),
                             items);
    }
  }
};

template <typename Item, typename Shape, wb::ScanAlgorithm ALGORITHM>
struct BlockScan : Wrapping<cub::BlockScan<Item, Shape::THREADS, in_cub(ALGORITHM)>> {
  using BlockScan::Wrapping::Wrapping;

  template <int ITEMS>
  WB_DEVICE void exclusive_scan(Item (&items)[ITEMS], Item, wb::Sum) {
    this->collective.ExclusiveSum(items, items);
  }
};

template <int THREADS, int BITS, wb::RankAlgorithm ALGORITHM, bool DESCENDING,
          wb::ScanAlgorithm SCAN, wb::BankSize BANK_SIZE>
using CubsRank = std::conditional_t<
    ALGORITHM == wb::RankAlgorithm::BASIC || ALGORITHM == wb::RankAlgorithm::MEMOIZE,
    cub::BlockRadixRank<THREADS, BITS, DESCENDING, ALGORITHM == wb::RankAlgorithm::MEMOIZE,
                        in_cub(SCAN),
                        BANK_SIZE == wb::BankSize::EIGHT_BYTES ? cudaSharedMemBankSizeEightByte
                                                               : cudaSharedMemBankSizeFourByte>,
    std::conditional_t<
        ALGORITHM == wb::RankAlgorithm::MATCH,
        cub::BlockRadixRankMatch<THREADS, BITS, DESCENDING, in_cub(SCAN)>,
        cub::BlockRadixRankMatchEarlyCounts<THREADS, BITS, DESCENDING, in_cub(SCAN),
                                            ALGORITHM == wb::RankAlgorithm::MATCH_EARLY_COUNTS_ANY
                                                ? cub::WARP_MATCH_ANY
                                                : cub::WARP_MATCH_ATOMIC_OR>>>;

template <typename Shape, int ITEMS, int BITS, wb::RankAlgorithm ALGORITHM, bool DESCENDING,
          wb::ScanAlgorithm SCAN, wb::BankSize BANK_SIZE>
struct BlockRadixRank
    : Wrapping<CubsRank<Shape::THREADS, BITS, ALGORITHM, DESCENDING, SCAN, BANK_SIZE>> {
  using BlockRadixRank::Wrapping::Wrapping;

  template <typename Key>
  WB_DEVICE void rank_keys(Key (&keys)[ITEMS], int (&ranks)[ITEMS], wb::DigitAt<BITS> digit) {
    this->collective.RankKeys(keys, ranks, cub::ShiftDigitExtractor<Key>(digit.begin_bit, BITS));
  }
};

}  // namespace tested
