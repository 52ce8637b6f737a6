// Sorts a tile of wide words, or one that must be stable, by way of 32-bit proxies.
#pragma once

#include <block/bin_sort.cuh>

namespace wb {

// A word's proxy is the top of its place in the tile's range, with its index in the low bits. So a
// sorting network moves one register for it, not two or three. If some bits did not fit, the few
// neighbours whose proxies tie are then put in order by their whole words.
//
// All threads call together, with a __syncthreads() before the storage is used again.
template <typename Word, bool STABLE, typename Shape, int ITEMS>
class BlockProxySort {
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr int INDEX_BITS = bit_width(TILE - 1);
  static constexpr uint32_t INDEX_MASK = (1u << INDEX_BITS) - 1;
  static constexpr int UNTYING_STEPS = 12;

  using Sort = BlockBinSort<Shape, ITEMS, INDEX_BITS, STABLE>;

  struct Storage {
    typename Sort::Tile proxies;
    union {
      typename Sort::TempStorage sort;
      Word words[TILE];  // by index, and only if bits were dropped
    };
  };
  Storage& storage;
  const Extent<Word> extent;
  const int dropped_bits;

 public:
  struct TempStorage : Uninitialized<Storage> {};

  WB_DEVICE BlockProxySort(TempStorage& temp, Extent<Word> extent)
      : storage(temp.alias()),
        extent(extent),
        dropped_bits(max(0, int(8 * sizeof(Word)) -
                                Top32<Word>::of_range(extent.high - extent.low).shift -
                                (32 - INDEX_BITS))) {}

  // As BlockBinSort's. `words` are used up, and `load(words)` fills them in again if need be: that
  // costs less than the registers to keep them.
  template <typename Load, typename Hook>
  WB_DEVICE bool try_sort(const Word (&words)[ITEMS], int count, Load load, Hook halfway) {
    uint32_t proxies[ITEMS] = {};
    Sort::for_each_valid(count, [&](int i, int index) { proxies[i] = proxy_of(words[i], index); });
    const Extent<uint32_t> limits{0, proxy_of(extent.high, count - 1)};
    if (!Sort(storage.sort, storage.proxies).try_sort(proxies, count, limits, halfway))
      return false;
    if (dropped_bits == 0) return true;

    Word again[ITEMS] = {};
    load(again);
    Sort::for_each_valid(count, [&](int i, int index) { storage.words[index] = again[i]; });
    return untie(count);
  }

  // The item that belongs at `position`, after a try that succeeded.
  WB_DEVICE SortItem<Word, true> operator()(int position) const {
    const uint32_t proxy = storage.proxies[position].word(), index = proxy & INDEX_MASK;
    return SortItem<Word, true>::of(
        dropped_bits ? storage.words[index] : extent.low + (proxy >> INDEX_BITS), index);
  }

 private:
  WB_DEVICE uint32_t proxy_of(Word word, int index) const {
    return uint32_t((word - extent.low) >> dropped_bits) << INDEX_BITS | index;
  }

  // An odd-even transposition sort of each run of ties. Returns whether it came to rest.
  WB_DEVICE bool untie(int count) {
    const int first = Shape::thread() * ITEMS;
    auto* const window = storage.proxies + first;
    uint32_t ties = 0;  // bit i: between the window's items i and i + 1
    if (first < count) {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i)
        ties |= uint32_t((window[i].word() ^ window[i + 1].word()) <= INDEX_MASK) << i;
      ties &= (1u << min(count - 1 - first, ITEMS)) - 1;
    }
    __syncthreads();

#pragma unroll 1
    for (int step = 0; step < UNTYING_STEPS; ++step) {
      bool swapped = false;
      for (uint32_t left = ties & 0x55555555u << (first + step) % 2; left; left &= left - 1) {
        auto* const pair = window + __ffs(left) - 1;
        const auto a = pair[0], b = pair[1];
        if (storage.words[b.word() & INDEX_MASK] < storage.words[a.word() & INDEX_MASK]) {
          pair[0] = b, pair[1] = a;
          swapped = true;
        }
      }
      // The step before left its own pairs in order.
      if (!__syncthreads_or(swapped) && step > 0) return true;
      // A run that fills a window and still moves will hardly come to rest in time.
      if (step == 2 && __syncthreads_or(swapped && ties == (1u << ITEMS) - 1)) return false;
    }
    return false;
  }
};

}  // namespace wb
