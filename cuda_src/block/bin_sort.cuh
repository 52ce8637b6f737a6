// Sorts a tile of 32-bit words into shared memory, fastest when they are spread evenly over their
// range.
#pragma once

#include <block/extent.cuh>
#include <block/for_each.cuh>
#include <block/merge_sort.cuh>
#include <block/radix_passes.cuh>
#include <block/scan.cuh>
#include <thread/sort_item.cuh>

namespace wb {

// A counting sort into bins of one or two words leaves every word near its place. Each thread then
// sorts a window of ITEMS in registers, and windows that straddle those merge them. Words that
// crowd into a few bins would take many such rounds, and go through radix passes instead.
//
// A word's lowest INDEX_BITS, if any, must be its index in the tile. Unless STABLE they are left
// out of the order. All threads call together, with a __syncthreads() before the storage is reused.
template <typename Shape, int ITEMS, int INDEX_BITS = 0, bool STABLE = false>
class BlockBinSort {
  static_assert(ITEMS % 2 == 1 && ITEMS > 1, "an odd window keeps the threads on different banks");
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr int THREAD_BINS = ITEMS / 2 | 1;
  static constexpr int BINS = Shape::THREADS * THREAD_BINS;
  static constexpr int ROUNDS = 3;
  static constexpr int LOOSE_BITS = STABLE ? 0 : INDEX_BITS;
  // A straddling window starts with this many items of one window: a power of two, near the half.
  static constexpr int OVERLAP = ITEMS > 23 ? 16 : ITEMS > 11 ? 8 : ITEMS > 5 ? 4 : 2;

  using Scan = BlockScan<int, Shape, ScanAlgorithm::WARP_SCANS>;
  using Radix = BlockRadixPasses<Shape, ITEMS>;

  union Storage {
    struct {
      int bins[BINS];
      typename Scan::TempStorage scan;
    } counting;
    uint32_t window_highs[Shape::THREADS];
    typename Radix::TempStorage radix;
  };

 public:
  static constexpr Arrangement ARRANGEMENT = Arrangement::WARP_STRIPED;
  using Item = SortItem<uint32_t, false>;
  using Tile = Item[TILE + ITEMS];  // The last windows run on into padding.
  struct TempStorage : Uninitialized<Storage> {};

  WB_DEVICE BlockBinSort(TempStorage& temp, Tile& tile) : storage(temp.alias()), tile(tile) {}

  // Calls visit(i, index) for the caller's items among the tile's first `count`. Most warps hold
  // all of their items or none, and need no guard on each.
  template <typename Visit>
  static WB_DEVICE void for_each_valid(int count, Visit visit) {
    const int warp_count = count - Shape::warp() * WARP_THREADS * ITEMS;
    if (warp_count >= WARP_THREADS * ITEMS) {
      for_each_item<ARRANGEMENT, Shape, ITEMS>(FullTile{}, visit);
    } else if (warp_count > 0) {
      for_each_item<ARRANGEMENT, Shape, ITEMS>(count, visit);
    }
  }

  // Puts the first `count` words, which lie within `extent`, in the tile. Returns whether they are
  // in order, as they will be unless the radix passes fail. `halfway` is a good moment to prefetch.
  template <typename Hook>
  WB_DEVICE bool try_sort(const uint32_t (&words)[ITEMS], int count, Extent<uint32_t> extent,
                          Hook halfway) {
    distribute(words, count, extent);
    halfway();
#pragma unroll 1
    for (int rounds_left = ROUNDS;; --rounds_left) {
      const int falls = sort_windows(count);
      if (falls == 0 || rounds_left == 0) return falls == 0;
      if (rounds_left == 1 || falls > Shape::THREADS / 16) {
        sort_by_digits(count, extent);
        rounds_left = 1;  // The next round checks it.
      }
    }
  }

  // The same, but a merge sort finishes where that fails.
  template <typename Hook>
  WB_DEVICE void sort(const uint32_t (&words)[ITEMS], int count, Extent<uint32_t> extent,
                      Hook halfway) {
    if (try_sort(words, count, extent, halfway)) return;
    block_merge_sort<ITEMS>(tile, count, Shape::thread(), ceil_div(count, ITEMS));
  }

 private:
  Storage& storage;
  Tile& tile;

  WB_DEVICE void distribute(const uint32_t (&words)[ITEMS], int count, Extent<uint32_t> extent) {
    int* const own_bins = storage.counting.bins + Shape::thread() * THREAD_BINS;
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
      return &storage.counting.bins[__umulhi(top(words[i] - extent.low), scale)];
    };

    for_each_valid(count, [&](int i, int) { atomicAdd(bin(i), 1); });
    __syncthreads();
    int starts[THREAD_BINS];
#pragma unroll
    for (int i = 0; i < THREAD_BINS; ++i) starts[i] = own_bins[i];
    Scan(storage.counting.scan).exclusive_scan(starts, 0, Sum{});
#pragma unroll
    for (int i = 0; i < THREAD_BINS; ++i) own_bins[i] = starts[i];
    __syncthreads();

    // Half of the words at a time: enough to overlap the atomics' latencies, in fewer registers.
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      int places[ITEMS] = {};
      for_each_valid(count, [&](int i, int) {
        if (i % 2 == half) places[i] = atomicAdd(bin(i), 1);
      });
      for_each_valid(count, [&](int i, int) {
        if (i % 2 == half) tile[places[i]] = {words[i]};
      });
    }
    __syncthreads();
  }

  WB_DEVICE void sort_by_digits(int count, Extent<uint32_t> extent) {
    if constexpr (STABLE) {  // Back in their first order, the indices need no passes.
      Item items[ITEMS] = {};
      for_each_valid(count, [&](int i, int index) { items[i] = tile[index]; });
      __syncthreads();
      for_each_valid(count,
                     [&](int i, int) { tile[items[i].word() % (1 << INDEX_BITS)] = items[i]; });
      __syncthreads();
    }
    Radix(storage.radix)
        .sort(tile, count, extent.low, INDEX_BITS, 32 - __clz(extent.high - extent.low));
  }

  // One round; returns in how many places the order still falls.
  WB_DEVICE int sort_windows(int count) {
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
    return __syncthreads_count(falls);
  }
};

}  // namespace wb
