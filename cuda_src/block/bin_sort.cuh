// Sorts a tile of 32-bit keys into shared memory, fastest when they are uniform over their range.
#pragma once

#include <block/for_each.cuh>
#include <block/key_range.cuh>
#include <block/merge_sort.cuh>
#include <block/radix_passes.cuh>
#include <block/scan.cuh>
#include <thread/sort_item.cuh>

namespace wb {

// A counting sort into bins of one or two keys leaves every key near its final index. Each thread
// then sorts a window of ITEMS neighbours in registers, and a second set of windows, shifted by
// about half, merges those. Keys that crowd into a few bins would need many such rounds, and go
// through radix passes instead.
//
// A key's lowest INDEX_BITS, if any, must be its index in the tile. Unless STABLE they are left
// out of the order. All threads call together, with a __syncthreads() before the storage is reused.
template <typename Shape, int ITEMS, int INDEX_BITS = 0, bool STABLE = false>
struct BlockBinSort {
  static_assert(ITEMS % 2 == 1 && ITEMS > 1, "an odd ITEMS above 1 avoids bank conflicts");
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr int THREAD_BINS = ITEMS / 2 | 1;
  static constexpr int BINS = Shape::THREADS * THREAD_BINS;
  static constexpr int ROUNDS = 3;
  static constexpr int IGNORED_BITS = STABLE ? 0 : INDEX_BITS;
  // The items that a shifted window takes from its first window: a power of two, near the half.
  static constexpr int OVERLAP = ITEMS > 23 ? 16 : ITEMS > 11 ? 8 : ITEMS > 5 ? 4 : 2;

  using Scan = BlockScan<int, Shape, ScanAlgorithm::WARP_SCANS>;
  using Radix = BlockRadixPasses<Shape, ITEMS>;

  union TempStorage {
    struct {
      int bins[BINS];
      typename Scan::TempStorage scan;
    } counting;
    uint32_t window_maxima[Shape::THREADS];
    typename Radix::TempStorage radix;
  };

  static constexpr Arrangement ARRANGEMENT = Arrangement::WARP_STRIPED;
  using Item = SortItem<uint32_t, false>;
  using Tile = Item[TILE + ITEMS];  // The last windows run on into padding.

  TempStorage& storage;
  Tile& tile;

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

  // Puts the first `count` keys, which lie within `range`, in the tile. Returns whether they are
  // sorted, as they are unless the radix passes prove unstable. `halfway` is a chance to prefetch.
  template <typename Hook>
  WB_DEVICE bool try_sort(const uint32_t (&keys)[ITEMS], int count, KeyRange<uint32_t> range,
                          Hook halfway) {
    distribute(keys, count, range);
    halfway();
#pragma unroll 1
    for (int rounds_left = ROUNDS;; --rounds_left) {
      const int inversions = sort_windows(count);
      if (inversions == 0 || rounds_left == 0) return inversions == 0;
      if (rounds_left == 1 || inversions > Shape::THREADS / 16) {
        sort_by_digits(count, range);
        rounds_left = 1;  // The next round checks it.
      }
    }
  }

  // The same, but a merge sort finishes where that fails.
  template <typename Hook>
  WB_DEVICE void sort(const uint32_t (&keys)[ITEMS], int count, KeyRange<uint32_t> range,
                      Hook halfway) {
    if (try_sort(keys, count, range, halfway)) return;
    block_merge_sort<ITEMS>(tile, count, Shape::thread(), ceil_div(count, ITEMS));
  }

 private:
  WB_DEVICE void distribute(const uint32_t (&keys)[ITEMS], int count, KeyRange<uint32_t> range) {
    int* const own_bins = storage.counting.bins + Shape::thread() * THREAD_BINS;
#pragma unroll
    for (int i = 0; i < THREAD_BINS; ++i) own_bins[i] = 0;
    for (int i = count + Shape::thread(); i < min(count + 2 * ITEMS, TILE + ITEMS);
         i += Shape::THREADS) {
      tile[i] = Item::largest();
    }
    __syncthreads();

    // Bin = offset in the range * BINS / span. A normalized span's upper half is precise enough.
    const auto normalize = Normalizer<uint32_t>::for_span(range.high - range.low);
    const uint32_t scale =
        (BINS << 16) / (max(normalize(range.high - range.low) >> 16, 0x8000u) + 1);
    const auto bin = [&](int i) {
      return &storage.counting.bins[__umulhi(normalize(keys[i] - range.low), scale)];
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

    // Half of the keys at a time: enough to overlap the atomics' latencies, in fewer registers.
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      int ranks[ITEMS] = {};
      for_each_valid(count, [&](int i, int) {
        if (i % 2 == half) ranks[i] = atomicAdd(bin(i), 1);
      });
      for_each_valid(count, [&](int i, int) {
        if (i % 2 == half) tile[ranks[i]] = {keys[i]};
      });
    }
    __syncthreads();
  }

  WB_DEVICE void sort_by_digits(int count, KeyRange<uint32_t> range) {
    if constexpr (STABLE) {  // Restores the input order, so the index bits need no passes.
      Item items[ITEMS] = {};
      for_each_valid(count, [&](int i, int index) { items[i] = tile[index]; });
      __syncthreads();
      for_each_valid(count,
                     [&](int i, int) { tile[items[i].key() % (1 << INDEX_BITS)] = items[i]; });
      __syncthreads();
    }
    Radix{{storage.radix}}.sort(tile, count, range.low, INDEX_BITS,
                                32 - __clz(range.high - range.low));
  }

  // One round. Returns how many shifted windows start with a key below an earlier one.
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
      storage.window_maxima[Shape::thread()] = items[ITEMS - 1].key();
    }
    __syncthreads();
    bool inverted = false;
    if (active) {
      // The greatest item that the shifted window before this one will hold.
      const uint32_t before = max(items[HEAD - 1].key(),
                                  Shape::thread() ? storage.window_maxima[Shape::thread() - 1] : 0);
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) items[i] = i < OVERLAP ? items[HEAD + i] : window[HEAD + i];
      thread_sort<OVERLAP>(items);
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) window[HEAD + i] = items[i];
      inverted = items[0].key() < before >> IGNORED_BITS << IGNORED_BITS;
    }
    return __syncthreads_count(inverted);
  }
};

}  // namespace wb
