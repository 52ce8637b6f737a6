// What surrounds a thread or block primitive while it is measured. Each block takes one full tile.
// The side that is not under test touches no memory: a store's items are made from their indices,
// and a load's are only XORed into a checksum.
//
// The includer defines `Policy` and the item type `T`.
#pragma once

#include <block/shape.cuh>

// The kernels take their primitive from here. A header in peers/ declares CUB's under the same
// name first, which then hides ours, so both are measured by the very same kernel.
namespace tested {
using namespace wb;
}

namespace harness {

using Shape = wb::BlockShape<Policy::BLOCK_THREADS>;
constexpr int ITEMS = Policy::ITEMS_PER_THREAD;
constexpr int TILE = Shape::THREADS * ITEMS;

template <typename Item>
WB_DEVICE Item* own_tile(Item* items) {
  return items + size_t(blockIdx.x) * TILE;
}

// The caller's item `i`, a hash of its index. Its twin is in subjects/tiles.py.
template <wb::Arrangement ARRANGEMENT>
WB_DEVICE T made_item(int i) {
  const uint32_t index = blockIdx.x * TILE + wb::tile_index<ARRANGEMENT, Shape, ITEMS>(i);
  const uint32_t hash = index * 0x9E3779B1u;
  if constexpr (sizeof(T) < sizeof(hash)) {
    return T(hash >> 8 * (sizeof(hash) - sizeof(T)));
  } else {
    uint32_t words[sizeof(T) / sizeof(hash)];
#pragma unroll
    for (uint32_t& word : words) word = hash;
    return wb::bit_cast<T>(words);
  }
}

// The cheapest way to fetch the input of a primitive that is not a load.
WB_DEVICE void read_striped(const T* input, T (&items)[ITEMS]) {
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    items[i] = own_tile(input)[wb::tile_index<wb::Arrangement::STRIPED, Shape, ITEMS>(i)];
  }
}

// Keeps the compiler from discarding `items`. It writes them out, blocked, if `rare_checksum` is 0
// or their checksum. A verified run gives 0, and a timed run a number that almost never occurs.
template <typename Item>
WB_DEVICE void sink(const Item (&items)[ITEMS], Item* output, uint32_t rare_checksum) {
  using Word = std::conditional_t<(sizeof(Item) < 4), wb::WidestWord<sizeof(Item)>, uint32_t>;
  uint32_t checksum = 0;
#pragma unroll
  for (const Item& item : items) {
    const auto parts = wb::bit_cast<wb::Vector<Word, sizeof(Item) / sizeof(Word)>>(item);
#pragma unroll
    for (const Word word : parts.items) checksum ^= word;
  }
  if (rare_checksum != 0 && checksum != rare_checksum) return;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) own_tile(output)[Shape::thread() * ITEMS + i] = items[i];
}

}  // namespace harness

// As WB_DYNAMIC_SHARED, but a TempStorage with no members takes no shared memory at all.
#define WB_TEMP_STORAGE(kernel, Storage)                       \
  extern "C" __device__ const uint32_t kernel##_shared_bytes = \
      sizeof(Storage) > 1 ? sizeof(Storage) : 0
