// The finish, or local sort: one block sorts each of the hybrid's buckets in shared memory.
#pragma once

#include <block/proxy_sort.cuh>
#include <device/sort/tile_output.cuh>

namespace wb {

template <typename Policy, typename Data>
struct FinishAgent {
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  using RadixKey = typename Data::RadixKey;
  using Offset = typename Data::Offset;
  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD;
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr bool BY_PROXIES = Data::STABLE || sizeof(RadixKey) > 4;

  using Item = SortItem<RadixKey, Data::STABLE>;
  using BlockRange = BlockKeyRange<RadixKey, Shape>;
  using BinSort = BlockBinSort<Shape, ITEMS>;
  using ProxySort = BlockProxySort<RadixKey, Data::STABLE, Shape, ITEMS>;

  struct Bins {
    typename BinSort::Tile tile;
    typename BinSort::TempStorage temp;
  };

  struct TempStorage {
    union {
      std::conditional_t<BY_PROXIES, typename ProxySort::TempStorage, Bins> sort;
      Item merged[TILE + 1];
      Staging<Data, TILE> staging;
    };
    typename BlockRange::TempStorage block_range;
  };

  TempStorage& storage;
  const Data& data;

  // Sorts a list of buckets from `source` to OUTPUT. bounds_of(i) points to where one begins and
  // ends. The whole block calls too_large(i, begin, count) for one that a tile cannot hold.
  template <typename Bounds, typename TooLarge>
  WB_DEVICE void run(Buffer source, uint32_t buckets, Bounds bounds_of, TooLarge too_large) {
    if (blockIdx.x >= buckets) return;
    Offset begin = bounds_of(blockIdx.x)[0], end = bounds_of(blockIdx.x)[1];
    for (uint32_t bucket = blockIdx.x; bucket < buckets; bucket += gridDim.x) {
      Offset next_begin = 0, next_end = 0;
      if (bucket + gridDim.x < buckets) {
        const Offset* const next = bounds_of(bucket + gridDim.x);
        next_begin = next[0], next_end = next[1];
      }
      if (end - begin > TILE) {
        too_large(bucket, begin, end - begin);
      } else if (end > begin) {
        sort(Move<Data>::of(data, begin, source, Buffer::OUTPUT, true), end - begin, [&] {
          prefetch_items<Shape, TILE>(data.keys(source, next_begin), next_end - next_begin);
        });
      }
      begin = next_begin, end = next_end;
      __syncthreads();
    }
  }

 private:
  template <typename Hook>
  WB_DEVICE void sort(const Move<Data>& move, int count, Hook prefetch_next) {
    const auto for_each = [&](auto visit) { BinSort::for_each_valid(count, visit); };
    const auto load = [&](RadixKey(&keys)[ITEMS]) {
      for_each([&](int i, int index) { keys[i] = move.keys_in[index]; });
#pragma unroll
      for (RadixKey& key : keys) key = data.order.reversible(key);
    };
    const auto prefetch = [&] {
      if constexpr (Data::HAS_VALUES) prefetch_items<Shape, TILE>(move.values_in, count);
      prefetch_next();
    };
    const auto write = [&](auto sorted) {
      write_sorted_tile<ITEMS>(data, move, storage.staging, for_each, sorted);
    };

    RadixKey keys[ITEMS] = {};
    load(keys);
    auto range = KeyRange<RadixKey>::empty();
    for_each([&](int i, int) { range.include(keys[i]); });
    range = BlockRange{storage.block_range}.reduce(range);

    if constexpr (BY_PROXIES) {
      ProxySort proxies{storage.sort, range};
      if (proxies.try_sort(keys, count, load, prefetch)) return write(proxies);
      for_each([&](int, int index) {
        storage.merged[index] = Item::of(data.order.reversible(move.keys_in[index]), index);
      });
      __syncthreads();
      block_merge_sort<ITEMS>(storage.merged, count, Shape::thread(), ceil_div(count, ITEMS));
      write([&](int position) { return storage.merged[position]; });
    } else {
      BinSort{storage.sort.temp, storage.sort.tile}.sort(keys, count, range, prefetch);
      write([&](int position) { return storage.sort.tile[position]; });
    }
  }
};

}  // namespace wb
