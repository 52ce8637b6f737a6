// The BLOCK sort, for rows that fit in shared memory: as many to a block as it has threads for.
//
// Needs: those of sort_types.cuh; Policy.
#pragma once

#include <block/for_each.cuh>
#include <block/merge_sort.cuh>
#include <device/sort/sort_types.cuh>
#include <device/sort/tile_output.cuh>
#include <thread/sort_item.cuh>

namespace wb {

template <typename Policy, typename Data>
struct RowSortAgent {
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  using Item = SortItem<typename Data::RadixKey, Data::STABLE>;
  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD;
  static constexpr int TILE = Shape::THREADS * ITEMS;

  static_assert(TILE <= 46340, "dividing by a reciprocal is exact only up to the root of 2^31");

  union TempStorage {
    Item items[TILE + 1];
    Staging<Data, TILE> staging;
  };

  TempStorage& storage;
  const Data& data;

  WB_DEVICE void run(uint64_t rows, int length) {
    const int row_threads = ceil_div(length, ITEMS);
    const int block_rows = Shape::THREADS / row_threads;
    const uint64_t first_row = uint64_t(blockIdx.x) * block_rows;
    const int own_rows = min(uint64_t(block_rows), rows - first_row);
    const auto move = [&] {
      uint32_t block_items = block_rows * length;
      // Makes nvcc work the pointers out again, rather than keep them through the sort and spill.
      asm volatile("" : "+r"(block_items));
      const uint64_t begin = uint64_t(blockIdx.x) * block_items;
      return Move<Data>::of(data, begin, Buffer::INPUT, Buffer::OUTPUT, true);
    };

    // An odd pitch avoids bank conflicts between short rows.
    const int padding = length % 2 == 0 && length < row_threads * ITEMS;
    const uint32_t reciprocal = 0x7fffffffu / length + 1;
    const auto row_of = [&](int position) { return int(__umulhi(2 * position, reciprocal)); };
    const auto slot = [&](int position) -> Item& {
      return storage.items[position + padding * row_of(position)];
    };
    const auto for_each = [&](auto visit) {
      for_each_item<Arrangement::STRIPED, Shape, ITEMS>(own_rows * length, visit);
    };

    typename Data::Key keys[ITEMS] = {};
    const auto* const keys_in = move().keys_in;
    for_each([&](int i, int position) { keys[i] = keys_in[position]; });
    for_each([&](int i, int position) {
      slot(position) = Item::of(data.order.reversible(keys[i]), position);
    });
    __syncthreads();

    const int row = Shape::thread() / row_threads;
    block_merge_sort<ITEMS>(storage.items + row * (length + padding), row < own_rows ? length : 0,
                            Shape::thread() % row_threads, row_threads);

    write_sorted_input<Shape, ITEMS>(
        data, move(), storage.staging, own_rows * length, slot,
        [&](int position) { return slot(position).index() - row_of(position) * length; });
  }
};

}  // namespace wb

using RowSort = wb::RowSortAgent<Policy, Data>;

WB_DYNAMIC_SHARED(sort_rows, RowSort::TempStorage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    sort_rows(const __grid_constant__ Data data, uint64_t rows, int length) {
  RowSort{wb::dynamic_shared<RowSort::TempStorage>(), data}.run(rows, length);
}
