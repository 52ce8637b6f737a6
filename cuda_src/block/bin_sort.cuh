// Sorts a tile into shared memory, fastest when its words are spread evenly over their range.
#pragma once

#include <block/for_each.cuh>
#include <block/merge_sort.cuh>
#include <block/reduce.cuh>
#include <block/scan.cuh>
#include <thread/sort_item.cuh>

namespace wb {

// Shifts `range` and anything below it into 32 bits, using as many of them as it can.
template <typename Word>
struct Top32 {
  int shift;

  static __device__ __forceinline__ Top32 of_range(Word range) {
    return {sizeof(Word) == 8 ? __clzll(range | 1) : __clz(uint32_t(range) | 1)};
  }
  __device__ __forceinline__ uint32_t operator()(Word word) const {
    return word << shift >> (8 * sizeof(Word) - 32);
  }
};

// A counting sort into bins of one or two words leaves every word near its place. Each thread then
// sorts a window of ITEMS in registers, and windows that straddle those merge them. If a few such
// rounds are not enough, a merge sort finishes, so no tile takes more than a few times the best.
//
// All threads call together, with a __syncthreads() before the storage is used again.
template <typename Word, bool INDEXED, typename Shape, int ITEMS>
class BlockBinSort {
  static_assert(ITEMS % 2 == 1 && ITEMS > 1, "an odd window keeps the threads on different banks");
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr int THREAD_BINS = ITEMS / 2 | 1;
  static constexpr int BINS = Shape::THREADS * THREAD_BINS;
  static constexpr int ROUNDS = 3;
  // A straddling window starts with this many items of one window: a power of two, near the half.
  static constexpr int OVERLAP = ITEMS > 23 ? 16 : ITEMS > 11 ? 8 : ITEMS > 5 ? 4 : 2;

  using Reduce = BlockReduce<Extent<Word>, Shape>;
  using Scan = BlockScan<int, Shape, ScanAlgorithm::WARP_SCANS>;

 public:
  using Item = SortItem<Word, INDEXED>;
  static constexpr Arrangement ARRANGEMENT = Arrangement::WARP_STRIPED;

 private:
  struct Storage {
    Item tile[TILE + ITEMS];  // The last windows run on into padding.
    int bins[BINS];
    typename Reduce::TempStorage reduce;
    typename Scan::TempStorage scan;
  };
  Storage& storage;

 public:
  struct TempStorage : Uninitialized<Storage> {};

  __device__ __forceinline__ explicit BlockBinSort(TempStorage& temp) : storage(temp.alias()) {}

  // Calls visit(i, index) for the caller's items among the tile's first `count`. Most warps hold
  // all of their items or none, and need no guard on each.
  template <typename Visit>
  static __device__ __forceinline__ void for_each_valid(int count, Visit visit) {
    const int warp_count = count - Shape::warp() * WARP_THREADS * ITEMS;
    if (warp_count >= WARP_THREADS * ITEMS) {
      for_each_item<ARRANGEMENT, Shape, ITEMS>(FullTile{}, visit);
    } else if (warp_count > 0) {
      for_each_item<ARRANGEMENT, Shape, ITEMS>(count, visit);
    }
  }

  // Sorts the tile's first `count` words, and returns where they lie in order. An item's index is
  // the word's place in the tile beforehand. `halfway` is a good moment to prefetch.
  template <typename Hook>
  __device__ __forceinline__ const Item* sort(const Word (&words)[ITEMS], int count, Hook halfway) {
    distribute(words, count);
    halfway();
#pragma unroll 1
    for (int round = 0; round < ROUNDS; ++round) {
      if (sort_windows(count)) return storage.tile;
    }
    block_merge_sort<ITEMS>(storage.tile, count, Shape::thread(), ceil_div(count, ITEMS));
    return storage.tile;
  }

 private:
  __device__ __forceinline__ void distribute(const Word (&words)[ITEMS], int count) {
    int* const own_bins = storage.bins + Shape::thread() * THREAD_BINS;
#pragma unroll
    for (int i = 0; i < THREAD_BINS; ++i) own_bins[i] = 0;
    for (int i = count + Shape::thread(); i < min(count + 2 * ITEMS, TILE + ITEMS);
         i += Shape::THREADS) {
      storage.tile[i] = Item::largest();
    }

    auto extent = Extent<Word>::empty();
    for_each_valid(count, [&](int i, int) { extent.include(words[i]); });
    extent = Reduce(storage.reduce).reduce(extent, typename Extent<Word>::Union{});

    // The range's top bit is set after the shift, so its upper half is a precise enough divisor.
    const auto top = Top32<Word>::of_range(extent.high - extent.low);
    const uint32_t scale = (BINS << 16) / (max(top(extent.high - extent.low) >> 16, 0x8000u) + 1);
    const auto bin = [&](int i) {
      return &storage.bins[__umulhi(top(words[i] - extent.low), scale)];
    };

    for_each_valid(count, [&](int i, int) { atomicAdd(bin(i), 1); });
    __syncthreads();
    int starts[THREAD_BINS];
#pragma unroll
    for (int i = 0; i < THREAD_BINS; ++i) starts[i] = own_bins[i];
    Scan(storage.scan).exclusive_scan(starts, 0, Sum{});
#pragma unroll
    for (int i = 0; i < THREAD_BINS; ++i) own_bins[i] = starts[i];
    __syncthreads();

    int places[ITEMS] = {};
    for_each_valid(count, [&](int i, int) { places[i] = atomicAdd(bin(i), 1); });
    for_each_valid(count,
                   [&](int i, int index) { storage.tile[places[i]] = Item::of(words[i], index); });
    __syncthreads();
  }

  // One round; returns whether the tile is in order.
  __device__ __forceinline__ bool sort_windows(int count) {
    constexpr int HEAD = ITEMS - OVERLAP;
    const bool active = Shape::thread() * ITEMS < count;
    Item* const window = storage.tile + Shape::thread() * ITEMS;
    Item items[ITEMS] = {};
    if (active) {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) items[i] = window[i];
      thread_sort(items);
#pragma unroll
      for (int i = 0; i < HEAD; ++i) window[i] = items[i];
    }
    __syncthreads();
    if (active) {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) items[i] = i < OVERLAP ? items[HEAD + i] : window[HEAD + i];
      thread_sort<OVERLAP>(items);
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) window[HEAD + i] = items[i];
    }
    __syncthreads();
    return !__syncthreads_or(active && items[0] < window[HEAD - 1]);
  }
};

}  // namespace wb
