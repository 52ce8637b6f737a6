// Sorts a tile of 64-bit keys, or one that must be stable, by way of 32-bit proxies.
#pragma once

#include <block/bin_sort.cuh>
#include <warp/match.cuh>

namespace wb {

// A key's proxy is the top bits of its offset in the tile's range, followed by its index. So the
// sorting network moves one register for each key, not two or three. If low bits of the offset were
// dropped, the few neighbours whose proxies tie are then ordered by their whole keys.
//
// All threads call together, with a __syncthreads() before the storage is used again.
template <typename Key, bool STABLE, typename Shape, int ITEMS>
struct BlockProxySort {
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr int INDEX_BITS = bit_width(TILE - 1);
  static constexpr uint32_t INDEX_MASK = (1u << INDEX_BITS) - 1;
  static constexpr int MAX_TIE_STEPS = 12;

  using Sort = BlockBinSort<Shape, ITEMS, INDEX_BITS, STABLE>;

  struct TempStorage {
    typename Sort::Tile proxies;
    union {
      typename Sort::TempStorage sort;
      Key keys[TILE];  // by index, and only if bits were dropped
    };
  };
  TempStorage& storage;
  const KeyRange<Key> range;
  const int span_bits = 8 * sizeof(Key) - Normalizer<Key>::for_span(range.high - range.low).shift;
  const int dropped_bits = max(0, span_bits - (32 - INDEX_BITS));

  // As BlockBinSort::try_sort. `for_each(visit)` calls visit(i, index) for each key that the caller
  // holds. Breaking ties needs the keys again, and `read_again(visit)` calls visit(key, index) for
  // each: that costs less than keeping them in registers.
  template <int HELD, typename ForEach, typename ReadAgain>
  WB_DEVICE bool try_sort(const Key (&keys)[HELD], uint32_t held, int count, ForEach for_each,
                          ReadAgain read_again) {
    if (dropped_bits && count > WARP_THREADS * ITEMS && has_long_ties(keys[0], held & 1))
      return false;
    uint32_t proxies[HELD] = {};
    for_each([&](int i, int index) { proxies[i] = proxy_of(keys[i], index); });
    const KeyRange<uint32_t> limits{0, proxy_of(range.high, count - 1)};
    if (!Sort{storage.sort, storage.proxies}.try_sort(proxies, held, count, limits)) return false;
    if (dropped_bits == 0) return true;

    read_again([&](Key key, int index) { storage.keys[index] = key; });
    return break_ties(count);
  }

  // The item that belongs at `position`, after a try that succeeded.
  WB_DEVICE SortItem<Key, true> operator()(int position) const {
    const uint32_t proxy = storage.proxies[position].key(), index = proxy & INDEX_MASK;
    return SortItem<Key, true>::of(
        dropped_bits ? storage.keys[index] : range.low + (proxy >> INDEX_BITS), index);
  }

 private:
  WB_DEVICE uint32_t proxy_of(Key key, int index) const {
    return uint32_t((key - range.low) >> dropped_bits) << INDEX_BITS | index;
  }

  // Each warp looks for different keys with one proxy among 32 of its own. Together they find about
  // as many as a key has ties in the whole tile.
  WB_DEVICE bool has_long_ties(Key key, bool is_key) const {
    const uint32_t proxy = is_key ? proxy_of(key, 0) : ~0u;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700  // It has no match.any.
    const uint32_t peers = match_by_ballots<32>(proxy);
#else
    const uint32_t peers = __match_any_sync(ALL_LANES, proxy);
#endif
    const bool collides = shuffle(key, __ffs(peers) - 1) != key && is_key;
    return __syncthreads_count(collides) > MAX_TIE_STEPS / 4;
  }

  // An odd-even transposition sort of each run of ties. Returns whether it finished in time.
  WB_DEVICE bool break_ties(int count) {
    const int first = Shape::thread() * ITEMS;
    auto* const window = storage.proxies + first;
    uint32_t ties = 0;  // bit i: between the window's items i and i + 1
    if (first < count) {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i)
        ties |= uint32_t((window[i].key() ^ window[i + 1].key()) <= INDEX_MASK) << i;
      ties &= (1u << min(count - 1 - first, ITEMS)) - 1;
    }
    __syncthreads();

#pragma unroll 1
    for (int step = 0; step < MAX_TIE_STEPS; ++step) {
      bool swapped = false;
      for (uint32_t left = ties & 0x55555555u << (first + step) % 2; left; left &= left - 1) {
        auto* const pair = window + __ffs(left) - 1;
        const auto a = pair[0], b = pair[1];
        if (storage.keys[b.key() & INDEX_MASK] < storage.keys[a.key() & INDEX_MASK]) {
          pair[0] = b, pair[1] = a;
          swapped = true;
        }
      }
      // The step before left its own pairs in order.
      if (!__syncthreads_or(swapped) && step > 0) return true;
      // Give up early on a run that fills a whole window and is still unsorted.
      if (step == 2 && __syncthreads_or(swapped && ties == (1u << ITEMS) - 1)) return false;
    }
    return false;
  }
};

}  // namespace wb
