// The first k of each row's stable sort. Blocks take a part of a row each, and keep its k best as
// candidates. Later launches do the same to the candidates, until a row has one part.
//
// Needs: Key, Index, FLOATING; Policy, and BLOCKS on each SM.
#pragma once

#include <device/select/block_select.cuh>
#include <device/signature.cuh>
#include <thread/key_order.cuh>

using Order = wb::KeyOrder<Key, FLOATING, true>;
using Item = wb::SortItem<Order::RadixKey, true>;
using Shape = wb::BlockShape<Policy::BLOCK_THREADS>;
using Select = wb::BlockSelect<Item, Shape, Policy::ITEMS_PER_THREAD>;

WB_EXPORT_SIZE(candidate, Item);

struct Stage {
  const Key* keys;
  uint32_t row_keys;
  uint32_t length, parts, part_length;  // of a row of this stage's input
  int k;
  Item* candidates;  // k for each block. Null in the last stage, which writes the results.
  Key* values;
  Index* indices;
};

// `item_of(input[i], i)` makes an item of a row's input.
template <typename T, typename ItemOf>
WB_DEVICE void select_part(const Stage& stage, const T* input, ItemOf item_of) {
  wb::ptx::wait_for_earlier_grid();
  const uint64_t row = blockIdx.x / stage.parts;
  const uint32_t begin = blockIdx.x % stage.parts * stage.part_length;
  auto& storage = wb::dynamic_shared<Select::TempStorage>();
  const int found = Select{storage, stage.k}.select(
      input + row * stage.length + begin, min(stage.part_length, stage.length - begin),
      [&](T own, uint32_t i) { return item_of(own, begin + i); });

  for (int i = Shape::thread(); i < stage.k; i += Shape::THREADS) {
    const uint64_t to = uint64_t(blockIdx.x) * stage.k + i;
    const Item item = i < found ? storage.items[i] : Item::largest();
    if (stage.candidates) {
      stage.candidates[to] = item;
    } else {
      stage.values[to] = stage.keys[row * stage.row_keys + item.index()];
      stage.indices[to] = item.index();
    }
  }
}

WB_DYNAMIC_SHARED(select_keys, Select::TempStorage);
extern "C" __global__ void __launch_bounds__(Shape::THREADS, BLOCKS)
    select_keys(const __grid_constant__ Stage stage, const __grid_constant__ Order order) {
  select_part(stage, stage.keys, [&](Key key, uint32_t i) { return Item::of(order(key), i); });
}

WB_DYNAMIC_SHARED(select_candidates, Select::TempStorage);
extern "C" __global__ void __launch_bounds__(Shape::THREADS)
    select_candidates(const __grid_constant__ Stage stage, const Item* earlier) {
  select_part(stage, earlier, [](Item item, uint32_t) { return item; });
}
