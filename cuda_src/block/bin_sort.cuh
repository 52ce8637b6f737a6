// Sorts a tile of 32-bit words into shared memory, if they are spread evenly over their range.
#pragma once

#include <block/extent.cuh>
#include <block/for_each.cuh>
#include <block/merge_sort.cuh>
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
// sorts a window of ITEMS in registers, and windows that straddle those merge them, for a few
// rounds at most. Words that differ only in their lowest LOOSE_BITS may end in any order.
//
// All threads call together, with a __syncthreads() before the storage is used again.
template <typename Shape, int ITEMS, int LOOSE_BITS = 0>
class BlockBinSort {
  static_assert(ITEMS % 2 == 1 && ITEMS > 1, "an odd window keeps the threads on different banks");
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr int THREAD_BINS = ITEMS / 2 | 1;
  static constexpr int BINS = Shape::THREADS * THREAD_BINS;
  static constexpr int ROUNDS = 3;
  // A straddling window starts with this many items of one window: a power of two, near the half.
  static constexpr int OVERLAP = ITEMS > 23 ? 16 : ITEMS > 11 ? 8 : ITEMS > 5 ? 4 : 2;

  using Scan = BlockScan<int, Shape, ScanAlgorithm::WARP_SCANS>;

  struct Storage {
    int bins[BINS];
    uint32_t window_highs[Shape::THREADS];
    typename Scan::TempStorage scan;
  };

 public:
  static constexpr Arrangement ARRANGEMENT = Arrangement::WARP_STRIPED;
  using Item = SortItem<uint32_t, false>;
  using Tile = Item[TILE + ITEMS];  // The last windows run on into padding.
  struct TempStorage : Uninitialized<Storage> {};

  __device__ __forceinline__ BlockBinSort(TempStorage& temp, Tile& tile)
      : storage(temp.alias()), tile(tile) {}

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

  // Puts the first `count` words, which lie within `extent`, in the tile. Returns whether they are
  // in order: words that crowd into a few bins are not. `halfway` is a good moment to prefetch.
  template <typename Hook>
  __device__ __forceinline__ bool try_sort(const uint32_t (&words)[ITEMS], int count,
                                           Extent<uint32_t> extent, Hook halfway) {
    distribute(words, count, extent);
    halfway();
#pragma unroll 1
    for (int round = 0; round < ROUNDS; ++round) {
      if (sort_windows(count)) return true;
    }
    return false;
  }

  // The same, but a merge sort finishes where that fails.
  template <typename Hook>
  __device__ __forceinline__ void sort(const uint32_t (&words)[ITEMS], int count,
                                       Extent<uint32_t> extent, Hook halfway) {
    if (try_sort(words, count, extent, halfway)) return;
    block_merge_sort<ITEMS>(tile, count, Shape::thread(), ceil_div(count, ITEMS));
  }

 private:
  Storage& storage;
  Tile& tile;

  __device__ __forceinline__ void distribute(const uint32_t (&words)[ITEMS], int count,
                                             Extent<uint32_t> extent) {
    int* const own_bins = storage.bins + Shape::thread() * THREAD_BINS;
#pragma unroll
    for (int i = 0; i < THREAD_BINS; ++i) own_bins[i] = 0;
    for (int i = count + Shape::thread(); i < min(count + 2 * ITEMS, TILE + ITEMS);
         i += Shape::THREADS) {
      tile[i] = Item::largest();
    }

    __syncthreads();

    // The range's top bit is set after the shift, so its upper half is a precise enough divisor.
    const auto top = Top32<uint32_t>::of_range(extent.high - extent.low);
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
    for_each_valid(count, [&](int i, int) { tile[places[i]] = {words[i]}; });
    __syncthreads();
  }

  // One round; returns whether the tile is in order.
  __device__ __forceinline__ bool sort_windows(int count) {
    constexpr int HEAD = ITEMS - OVERLAP;
    const bool active = Shape::thread() * ITEMS < count;
    Item* const window = tile + Shape::thread() * ITEMS;
    Item items[ITEMS] = {};
    if (active) {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) items[i] = window[i];
      thread_sort(items);
#pragma unroll
      for (int i = 0; i < HEAD; ++i) window[i] = items[i];
      storage.window_highs[Shape::thread()] = items[ITEMS - 1].word();
    }
    __syncthreads();
    bool falls = false;
    if (active) {
      // The greatest item that the straddling window before this one will hold.
      const uint32_t before = max(items[HEAD - 1].word(),
                                  Shape::thread() ? storage.window_highs[Shape::thread() - 1] : 0);
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) items[i] = i < OVERLAP ? items[HEAD + i] : window[HEAD + i];
      thread_sort<OVERLAP>(items);
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) window[HEAD + i] = items[i];
      falls = items[0].word() < before >> LOOSE_BITS << LOOSE_BITS;
    }
    return !__syncthreads_or(falls);
  }
};

}  // namespace wb
