// The finish, or base case: a block sorts a bucket in shared memory, and writes it to the output.
#pragma once

#include <block/proxy_sort.cuh>
#include <device/sort/hybrid/work_list.cuh>
#include <device/sort/tile_output.cuh>

namespace wb {

template <typename Policy, typename Data, int PAGE>
struct FinishAgent {
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  using Key = typename Data::Key;
  using RadixKey = typename Data::RadixKey;
  using Offset = typename Data::Offset;

  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD;
  static constexpr int TILE = Shape::THREADS * ITEMS;
  // A thread reads one more slot than it sorts, which suits the pages and leaves room for their
  // holes.
  static constexpr int HELD = ITEMS + 1;
  static constexpr int SLOTS = Shape::THREADS * HELD, PAGES = SLOTS / PAGE;
  static constexpr bool BY_PROXIES = Data::STABLE || sizeof(RadixKey) > 4;

  using Source = IndexedTile<Offset, PAGE, Shape, HELD>;
  using Item = SortItem<RadixKey, Data::STABLE>;
  using Packed = SortItem<uint64_t, false>;  // a key's offset in its bucket, above its index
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
      Packed packed[sizeof(RadixKey) > 4 ? TILE + 1 : 1];
      Staging<Data, TILE> staging;
    };
    typename BlockRange::TempStorage block_range;
  };

  TempStorage& storage;
  const Data& data;
  const WorkList<Data>& work;

  static WB_DEVICE bool fits(const Bucket<Data>& bucket) {
    return bucket.pages <= PAGES && bucket.count <= TILE;
  }

  // The whole block calls, with a __syncthreads() before the storage is used again.
  WB_DEVICE void sort(const Bucket<Data>& bucket) {
    const Source source = source_of(bucket);
    const int count = bucket.count;
    const auto move = Move<Data>::of(data, bucket.begin, Buffer::OUTPUT, Buffer::OUTPUT, true);
    const auto write = [&](auto sorted) {
      const auto for_each = [&](auto visit) { BinSort::for_each_valid(count, visit); };
      const auto stage = [&](auto* buffer, const auto* pool) {
        using T = std::decay_t<decltype(*pool)>;
        const auto load_items = [&](T(&items)[HELD], bool is_first_part) {
          source.load(items, in(pool));
          if (is_first_part) __syncthreads();
        };
        in_parts<T>(source, load_items, [&](T item, int index) { buffer[index] = item; });
      };
      write_sorted_tile<ITEMS, Data::HAS_VALUES>(data, move, storage.staging, for_each, sorted,
                                                 work.keys, work.values, stage);
    };

    RadixKey keys[HELD];
    load(source, keys);
    if constexpr (Data::HAS_VALUES) source.rows.prefetch(in(work.values));
    auto range = KeyRange<RadixKey>::empty();
    for_each_held<HELD>(source.rows.held, [&](int i) { range.include(keys[i]); });
    range = BlockRange{storage.block_range}.reduce(range);

    if constexpr (BY_PROXIES) {
      const auto for_each = [&](auto visit) { source.for_each(visit); };
      const auto again = [&](auto visit) { read_again(source, visit); };
      ProxySort proxies{storage.sort, range};
      if (proxies.try_sort(keys, source.rows.held, count, for_each, again)) return write(proxies);
      if constexpr (Data::STABLE && sizeof(RadixKey) > 4) {
        // The merge sort is bound by shared memory, so it is a third faster on items of one word.
        constexpr int INDEX_BITS = ProxySort::INDEX_BITS;
        if (proxies.span_bits + INDEX_BITS <= 64) {
          merge_sort(storage.packed, source, count, [&](RadixKey key, int index) {
            return Packed::of(key - range.low << INDEX_BITS | index, 0);
          });
          return write([&](int position) {
            const uint64_t word = storage.packed[position].key();
            return Item::of(range.low + (word >> INDEX_BITS), word % (1 << INDEX_BITS));
          });
        }
      }
      merge_sort(storage.merged, source, count,
                 [](RadixKey key, int index) { return Item::of(key, index); });
      write([&](int position) { return storage.merged[position]; });
    } else {
      BinSort{storage.sort.temp, storage.sort.tile}.sort(keys, source.rows.held, count, range);
      write([&](int position) { return storage.sort.tile[position]; });
    }
  }

  // A piece that needs no sorting here. It uses no shared memory.
  WB_DEVICE void copy(const Bucket<Data>& piece) const {
    const bool is_final = piece.contents == Contents::EQUAL;
    const auto move = Move<Data>::of(data, piece.begin, Buffer::OUTPUT, Buffer::OUTPUT, is_final);
    if constexpr (Bucket<Data>::COUNTS_EQUAL_KEYS) {
      if (is_final) {
        const Key key = data.order.from_reversible(piece.key);
        for (int i = Shape::thread(); i < piece.count; i += Shape::THREADS) move.keys_out[i] = key;
        return;
      }
    }
    const Source source = source_of(piece);
    if (!is_final || Bucket<Data>::KEEPS_EQUAL_KEYS) {
      source.template copy<Key>(in(work.keys), in(move.keys_out));
    } else if constexpr (Data::WRITES_KEYS && !Data::Order::TIES) {
      const Key key = data.order.from_reversible(piece.key);
      source.for_each([&](int, Offset index) { move.keys_out[index] = key; });
    }
    if constexpr (Data::HAS_VALUES) {
      move.with_values_out(
          [&](auto* out) { source.template copy<typename Data::Value>(in(work.values), in(out)); });
    }
  }

 private:
  WB_DEVICE Source source_of(const Bucket<Data>& bucket) const {
    return {{{work.entries, 0}, bucket.first_page, bucket.pages}, work.positions, bucket.begin};
  }

  template <typename T>
  static WB_DEVICE auto in(T* array) {
    return [=](Offset index) { return array + index; };
  }

  WB_DEVICE void load(const Source& source, RadixKey (&keys)[HELD]) const {
    Key raw[HELD] = {};
    source.load(raw, in(work.keys));
#pragma unroll
    for (int i = 0; i < HELD; ++i) keys[i] = data.order.reversible(raw[i]);
  }

  // Calls visit(item, index) for each that `load_items(items, is_first_part)` gives the caller.
  // Wide ones come half at a time, to fit the registers: nvcc drops the loads of the other half.
  template <typename T, typename Load, typename Visit>
  static WB_DEVICE void in_parts(const Source& source, Load load_items, Visit visit) {
    constexpr int PARTS = sizeof(T) > 4 ? 2 : 1;
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      T items[HELD] = {};
      load_items(items, part == 0);
      source.for_each([&](int i, int index) {
        if (i * PARTS / HELD == part) visit(items[i], index);
      });
    }
  }

  template <typename Visit>
  WB_DEVICE void read_again(const Source& source, Visit visit) const {
    in_parts<RadixKey>(source, [&](RadixKey(&keys)[HELD], bool) { load(source, keys); }, visit);
  }

  // For keys that crowd too closely for proxies. `item_of(key, index)` packs an item for the tile.
  template <typename Merged, typename ItemOf>
  WB_DEVICE void merge_sort(Merged* tile, const Source& source, int count, ItemOf item_of) const {
    read_again(source, [&](RadixKey key, int index) { tile[index] = item_of(key, index); });
    __syncthreads();
    block_merge_sort<ITEMS>(tile, count, Shape::thread(), ceil_div(count, ITEMS));
  }
};

}  // namespace wb
