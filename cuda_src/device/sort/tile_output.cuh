// Writes out a tile that was sorted in shared memory as SortItems.
#pragma once

#include <block/for_each.cuh>
#include <device/sort/sort_data.cuh>

namespace wb {

// Shared memory that a tile's keys and values can pass through, one kind at a time.
template <typename Data, int TILE>
union Staging {
  typename Data::Key keys[Data::Order::TIES && Data::WRITES_KEYS ? TILE : 1];
  typename Data::Value values[Data::HAS_VALUES ? TILE : 1];
};

// `for_each(visit)` calls visit(i, position) for each of the caller's ITEMS that the tile has, and
// `sorted(position)` is the item that belongs there. `stage(buffer, array)` reads the tile from
// `keys` or `values`, passes a barrier, and puts it in the buffer. So `staging` may share memory
// with the items, and input and output may be the same. The whole block calls.
template <int ITEMS, bool WITH_VALUES, typename Data, int TILE, typename ForEach, typename Sorted,
          typename Stage>
WB_DEVICE void write_sorted_tile(const Data& data, const Move<Data>& move,
                                 Staging<Data, TILE>& staging, ForEach for_each, Sorted sorted,
                                 const typename Data::Key* keys, const typename Data::Value* values,
                                 Stage stage) {
  // Keys that an item cannot give back are gathered by its index, as the values are.
  constexpr bool KEYS_FROM_ITEMS = !Data::Order::TIES && Data::WRITES_KEYS;
  // Wide values need pairs of registers, so their indices share one between two.
  constexpr int SHARING = sizeof(typename Data::Value) > 4 ? 2 : 1;
  static_assert(TILE <= 1 << 16, "an index must fit half a register");
  uint32_t sources[ceil_div(ITEMS, SHARING)] = {};
  for_each([&](int i, int position) {
    const auto item = sorted(position);
    sources[i / SHARING] |= item.index() << i % SHARING * 16;
    if constexpr (KEYS_FROM_ITEMS) move.keys_out[position] = data.order.from_reversible(item.key());
  });

  const auto gather = [&](auto* out, const auto* buffer) {
    for_each([&](int i, int position) {
      const uint32_t shared = sources[i / SHARING];
      out[position] = buffer[SHARING > 1 ? shared >> i % SHARING * 16 & 0xffff : shared];
    });
  };
  if constexpr (!KEYS_FROM_ITEMS && Data::WRITES_KEYS) {
    stage(staging.keys, keys);
    __syncthreads();
    gather(move.keys_out, staging.keys);
  }
  if constexpr (WITH_VALUES) {
    stage(staging.values, values);
    __syncthreads();
    move.with_values_out([&](auto* out) { gather(out, staging.values); });
  }
}

// The same for `count` items that were read from consecutive places of the sort's input. So an
// argsort has no values to read: `index_at(position)` is the index that belongs there.
template <typename Shape, int ITEMS, typename Data, int TILE, typename Sorted, typename IndexAt>
WB_DEVICE void write_sorted_input(const Data& data, const Move<Data>& move,
                                  Staging<Data, TILE>& staging, int count, Sorted sorted,
                                  IndexAt index_at) {
  const auto for_each = [&](auto visit) {
    for_each_item<Arrangement::STRIPED, Shape, ITEMS>(count, visit);
  };
  if constexpr (Data::ARGSORT) {
    for_each([&](int, int position) { move.indices_out[position] = index_at(position); });
  }
  if constexpr (Data::WRITES_KEYS) {
    const auto stage = [&](auto* buffer, const auto* array) {
      // The largest blocks lack the registers to hold all their wide items over the barrier.
      constexpr int EARLY = sizeof(*buffer) > 4 && Shape::THREADS > 512 ? ITEMS / 2 + 1 : ITEMS;
      std::decay_t<decltype(*buffer)> items[ITEMS] = {};
      for_each([&](int i, int position) {
        if (i < EARLY) items[i] = array[position];
      });
      __syncthreads();
      for_each(
          [&](int i, int position) { buffer[position] = i < EARLY ? items[i] : array[position]; });
    };
    write_sorted_tile<ITEMS, Data::HAS_VALUES && !Data::ARGSORT>(
        data, move, staging, for_each, sorted, move.keys_in, move.values_in, stage);
  }
}

}  // namespace wb
