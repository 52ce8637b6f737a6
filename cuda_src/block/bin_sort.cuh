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
      int bins[BINS + WARP_THREADS];  // and a spare for each lane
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

  // Puts the block's `count` keys, which lie within `range`, in the tile. Bit i of `held` says
  // whether the caller's key i is one of them. Returns whether they are sorted, as they are unless
  // the radix passes prove unstable.
  template <int HELD>
  WB_DEVICE bool try_sort(const uint32_t (&keys)[HELD], uint32_t held, int count,
                          KeyRange<uint32_t> range) {
    if (distribute(keys, held, count, range)) {
      if (is_exact(range)) return true;
#pragma unroll 1
      for (int round = 0; round < ROUNDS; ++round) {
        const int inversions = sort_windows(count);
        if (inversions == 0) return true;
        if (inversions > Shape::THREADS / 16) break;
      }
      if constexpr (STABLE) restore_input_order(count);
    }
    Radix{{storage.radix}}.sort(tile, count, range.low, INDEX_BITS,
                                32 - __clz(range.high - range.low));
    return is_sorted(count);
  }

  // The same, but a merge sort finishes where that fails.
  template <int HELD>
  WB_DEVICE void sort(const uint32_t (&keys)[HELD], uint32_t held, int count,
                      KeyRange<uint32_t> range) {
    if (try_sort(keys, held, count, range)) return;
    block_merge_sort<ITEMS>(tile, count, Shape::thread(), ceil_div(count, ITEMS));
  }

 private:
  // Whether each value has a bin to itself, as in dense keys. The margin is for `scale`'s rounding.
  static WB_DEVICE bool is_exact(KeyRange<uint32_t> range) {
    return INDEX_BITS == 0 && range.high - range.low < BINS - BINS / 32;
  }

  // Returns false if the bins are too crowded to help, and then leaves the keys in their input
  // order. Only a stable sort does that: equal keys crowd a bin too, but otherwise need no sorting.
  template <int HELD>
  WB_DEVICE bool distribute(const uint32_t (&keys)[HELD], uint32_t held, int count,
                            KeyRange<uint32_t> range) {
    int* const own_bins = storage.counting.bins + Shape::thread() * THREAD_BINS;
#pragma unroll
    for (int i = 0; i < THREAD_BINS; ++i) own_bins[i] = 0;
    if (Shape::warp() == 0) storage.counting.bins[BINS + Shape::lane()] = 0;
    for (int i = count + Shape::thread(); i < min(count + 2 * ITEMS, TILE + ITEMS);
         i += Shape::THREADS) {
      tile[i] = Item::largest();
    }
    __syncthreads();

    // Bin = offset in the range * BINS / span. A normalized span's upper half is precise enough.
    const auto normalize = Normalizer<uint32_t>::for_span(range.high - range.low);
    const uint32_t scale =
        (BINS << 16) / (max(normalize(range.high - range.low) >> 16, 0x8000u) + 1);
    // A guard on each atomic would be a branch, and the whole block would wait for the one warp
    // that has a hole. So the keys that are not held count in spare bins.
    const auto bin = [&](int i) {
      const uint32_t own = __umulhi(normalize(keys[i] - range.low), scale);
      return &storage.counting.bins[held >> i & 1 ? own : BINS + Shape::lane()];
    };

    const bool has_keys = __any_sync(ALL_LANES, held);
#pragma unroll
    for (int i = 0; i < HELD && has_keys; ++i) atomicAdd(bin(i), 1);
    __syncthreads();
    // The upper halves add up the keys that a window could not move far enough.
    int starts[THREAD_BINS];
#pragma unroll
    for (int i = 0; i < THREAD_BINS; ++i) {
      starts[i] = own_bins[i];
      if (STABLE) starts[i] += max(starts[i] - 2 * OVERLAP, 0) << 16;
    }
    const int crowded = Scan(storage.counting.scan).exclusive_scan(starts, 0, Sum{}) >> 16;
    if (STABLE && crowded > 0) {
      for_each_held<HELD>(held, [&](int i) { tile[keys[i] % (1 << INDEX_BITS)] = {keys[i]}; });
      __syncthreads();
      return false;
    }
#pragma unroll
    for (int i = 0; i < THREAD_BINS; ++i) own_bins[i] = starts[i];
    __syncthreads();

    // Half of the keys at a time: enough to overlap the atomics' latencies, in fewer registers.
#pragma unroll
    for (int half = 0; half < 2 && has_keys; ++half) {
      int ranks[HELD] = {};
#pragma unroll
      for (int i = half; i < HELD; i += 2) ranks[i] = atomicAdd(bin(i), 1);
#pragma unroll
      for (int i = half; i < HELD; i += 2) {
        if (held >> i & 1) tile[ranks[i]] = {keys[i]};
      }
    }
    __syncthreads();
    return true;
  }

  // Then the index bits need no radix passes.
  WB_DEVICE void restore_input_order(int count) {
    Item items[ITEMS] = {};
    for_each_valid(count, [&](int i, int index) { items[i] = tile[index]; });
    __syncthreads();
    for_each_valid(count, [&](int i, int) { tile[items[i].key() % (1 << INDEX_BITS)] = items[i]; });
    __syncthreads();
  }

  WB_DEVICE bool is_sorted(int count) const {
    const Item* const window = tile + Shape::thread() * ITEMS;
    bool inverted = false;
    if (Shape::thread() * ITEMS < count) {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        inverted |= window[i + 1].key() >> IGNORED_BITS < window[i].key() >> IGNORED_BITS;
      }
    }
    return !__syncthreads_or(inverted);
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
