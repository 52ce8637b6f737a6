// Sorts as many whole ragged segments as fit in a tile, all at once.
#pragma once

#include <block/merge_sort.cuh>
#include <block/scan.cuh>
#include <device/head_flags.cuh>
#include <device/sort/tile_output.cuh>
#include <thread/sort_item.cuh>

namespace wb {

// A key between its segment's start and its own position, each of 16 bits. So one sort of the tile
// sorts every segment, stably.
template <typename RadixKey>
struct SegmentedKey {
  static constexpr bool WIDE = sizeof(RadixKey) > 4;
  using Item = SortItem<uint64_t, WIDE>;

  static WB_DEVICE Item pack(uint64_t start, uint64_t key, uint32_t position) {
    return WIDE ? Item::of(start << 48 | key >> 16, uint32_t(key) << 16 | position)
                : Item::of(start << 48 | key << 16 | position, 0);
  }
  static WB_DEVICE int start(Item item) { return item.key() >> 48; }
  static WB_DEVICE SortItem<RadixKey, true> unpack(Item item) {
    const RadixKey key = WIDE ? item.key() << 16 | item.index() >> 16 : item.key() >> 16;
    return SortItem<RadixKey, true>::of(key, item.index() & 0xffff);
  }
};

template <typename Policy, typename Data>
struct SegmentTile {
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  using Packing = SegmentedKey<typename Data::RadixKey>;
  using Item = typename Packing::Item;
  using Scan = BlockScan<int, Shape, Policy::SCAN_ALGORITHM>;
  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD;
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr int SHORT = 32;  // Up to this length, comparing all pairs beats a merge sort.
  static constexpr int STEP = 4;    // the items that are compared with in one turn of that loop

  static_assert(Shape::WHOLE_WARPS && ITEMS < 32, "each thread reads one word of head flags");

  struct TempStorage {
    union {
      alignas(16) Item items[TILE + STEP];
      Staging<Data, TILE> staging;
    };
    uint32_t heads[Shape::THREADS + 1];
    int earlier_head[Shape::THREADS];  // the last before each word of `heads`
    typename Scan::TempStorage scan;
  };

  TempStorage& storage;
  const Data& data;

  // How many items the whole segments have that fit in a tile, from the head at `begin` up to that
  // at `end`. The whole block calls.
  WB_DEVICE int find_segments(const Heads& heads, uint64_t begin, uint64_t end) {
    const int first = 32 * Shape::thread(), room = int(min(end - begin, uint64_t(TILE))) - first;
    const uint32_t word = room < 0 ? 0 : heads.from(begin + first) & ~0u >> max(31 - room, 0);
    int latest[] = {word ? first + 31 - __clz(word) : 0};
    const int count = Scan(storage.scan).exclusive_scan(latest, 0, Max{});
    storage.heads[Shape::thread()] = word;
    storage.earlier_head[Shape::thread()] = latest[0];
    if (Shape::thread() == 0) storage.heads[Shape::THREADS] = 0;
    __syncthreads();
    return count;
  }

  // Sorts those items. The whole block calls, with a __syncthreads() before the next tile.
  WB_DEVICE void sort(const Move<Data>& move, int count) {
    typename Data::Key keys[ITEMS] = {};
    typename Data::Value values[ITEMS] = {};
    for_each(count, [&](int i, int position) { keys[i] = move.keys_in[position]; });
    if constexpr (Data::HAS_VALUES && !Data::ARGSORT) {
      for_each(count, [&](int i, int position) { values[i] = move.values_in[position]; });
    }
    bool has_long = false;
    for_each(count, [&](int i, int position) {
      const int start = start_of(position);
      has_long |= position - start >= SHORT;
      storage.items[position] = Packing::pack(start, data.order.reversible(keys[i]), position);
    });
    if (Shape::thread() < STEP) storage.items[count + Shape::thread()] = Item::largest();

    if (!__syncthreads_or(has_long)) {
      // No item moves far, so a warp's stores fall in a few sectors with no exchange.
      // The addresses are converted here, or nvcc would convert one for each item.
      auto* const keys_out = ptx::as_global(move.keys_out);
      auto* const values_out = ptx::as_global(move.values_out);
      return for_each(count, [&](int i, int position) {
        const Item own = storage.items[position];
        const uint32_t rank = rank_in_short_segment(own, position);
        if constexpr (!Data::Order::TIES) {  // That saves the keys' registers.
          keys[i] = data.order.from_reversible(Packing::unpack(own).key());
        }
        if constexpr (Data::WRITES_KEYS) keys_out[rank] = keys[i];
        if constexpr (Data::ARGSORT) {
          move.indices_out[rank] = move.index_of(position);
        } else if constexpr (Data::HAS_VALUES) {
          values_out[rank] = values[i];
        }
      });
    }
    block_merge_sort<ITEMS>(storage.items, count, Shape::thread(), ceil_div(count, ITEMS));
    const auto sorted = [&](int position) { return Packing::unpack(storage.items[position]); };
    write_sorted_input<Shape, ITEMS>(data, move, storage.staging, count, sorted, [&](int position) {
      return move.index_of(sorted(position).index());
    });
  }

 private:
  template <typename Visit>
  static WB_DEVICE void for_each(int count, Visit visit) {
    for_each_item<Arrangement::STRIPED, Shape, ITEMS>(count, visit);
  }

  WB_DEVICE int start_of(unsigned position) const {
    const uint32_t so_far = storage.heads[position / 32] << 31 - position % 32;
    return so_far ? position - __clz(so_far) : storage.earlier_head[position / 32];
  }

  // For a segment of at most SHORT items.
  WB_DEVICE int end_of(unsigned position) const {
    const uint32_t* const words = storage.heads + position / 32;
    return position + __ffs((uint64_t(words[1]) << 32 | words[0]) >> position % 32 + 1);
  }

  // Counts the items that sort before it. Those of other segments compare rightly too, so the loop
  // may read aligned vectors that reach past its segment's ends.
  WB_DEVICE uint32_t rank_in_short_segment(Item own, int position) const {
    const int end = end_of(position);
    uint32_t rank = Packing::start(own) & ~1;
#pragma unroll 1
    for (int pair = rank / 2; 2 * pair < end; pair += STEP / 2) {
#pragma unroll
      for (int i = 0; i < STEP; ++i) ptx::add_if(storage.items[2 * pair + i] < own, rank, 1);
    }
    return rank;
  }
};

}  // namespace wb
