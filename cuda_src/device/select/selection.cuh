// What the kernels of a top-k share. It finds the first k of each row's stable sort.
//
// Needs: Key, Index, FLOATING; Policy.
#pragma once

#include <device/select/block_select.cuh>
#include <device/signature.cuh>
#include <thread/key_order.cuh>

using Order = wb::KeyOrder<Key, FLOATING, true>;
using Item = wb::SortItem<Order::RadixKey, true>;
using Shape = wb::BlockShape<Policy::BLOCK_THREADS>;
using Select = wb::BlockSelect<Item, Shape, Policy::ITEMS_PER_THREAD>;

struct Selection {
  Order order;
  const Key* keys;
  uint32_t length, k;  // of a row
  Key* values;
  Index* indices;

  WB_DEVICE const Key* row_keys(uint64_t row) const { return keys + row * length; }
  WB_DEVICE Item item_of(Key key, uint32_t index) const { return Item::of(order(key), index); }

  // Writes `count` results of a row, from its `rank`th on. The whole block calls.
  WB_DEVICE void write(uint64_t row, uint32_t rank, const Item* items, int count) const {
    for (int i = Shape::thread(); i < count; i += Shape::THREADS) {
      values[row * k + rank + i] = row_keys(row)[items[i].index()];
      indices[row * k + rank + i] = items[i].index();
    }
  }
};
