// Writes out a tile that was sorted in shared memory as SortItems.
#pragma once

#include <device/sort/sort_data.cuh>

namespace wb {

// Shared memory that a tile's keys and values can pass through, one kind at a time.
template <typename Data, int TILE>
union Staging {
  typename Data::Key keys[Data::Order::TIES && !Data::ARGSORT ? TILE : 1];
  typename Data::Value values[Data::HAS_VALUES ? TILE : 1];
};

// `for_each(visit)` calls visit(i, position) for each of the caller's ITEMS that the tile has, and
// `sorted(position)` is the item that belongs there. `stage(buffer, array)` reads the tile from
// `keys` or `values`, passes a barrier, and puts it in the buffer. So `staging` may share memory
// with the items, and input and output may be the same. The whole block calls.
template <int ITEMS, typename Data, int TILE, typename ForEach, typename Sorted, typename Stage>
WB_DEVICE void write_sorted_tile(const Data& data, const Move<Data>& move,
                                 Staging<Data, TILE>& staging, ForEach for_each, Sorted sorted,
                                 const typename Data::Key* keys, const typename Data::Value* values,
                                 Stage stage) {
  // Keys that an item cannot give back are gathered by its index, as the values are.
  constexpr bool KEYS_FROM_ITEMS = !Data::Order::TIES && !Data::ARGSORT;
  uint32_t sources[ITEMS] = {};
  for_each([&](int i, int position) {
    const auto item = sorted(position);
    sources[i] = item.index();
    if constexpr (KEYS_FROM_ITEMS) move.keys_out[position] = data.order.from_reversible(item.key());
  });

  const auto gather = [&](auto* out, const auto* buffer) {
    for_each([&](int i, int position) { out[position] = buffer[sources[i]]; });
  };
  if constexpr (!KEYS_FROM_ITEMS && !Data::ARGSORT) {
    stage(staging.keys, keys);
    __syncthreads();
    gather(move.keys_out, staging.keys);
  }
  if constexpr (Data::HAS_VALUES) {
    stage(staging.values, values);
    __syncthreads();
    move.with_values_out([&](auto* out) { gather(out, staging.values); });
  }
}

}  // namespace wb
