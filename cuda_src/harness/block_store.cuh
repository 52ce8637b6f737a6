// Measures BlockStore.
#pragma once

#include <block/store.cuh>
#include <harness/tiles.cuh>

using Store = tested::BlockStore<T, harness::Shape, harness::ITEMS, Policy::STORE_ALGORITHM,
                                 Policy::STORE_MODIFIER>;
WB_TEMP_STORAGE(block_store, Store::TempStorage);

extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS) block_store(T* output) {
  using namespace harness;
  // Stated here, not taken from Store, so that verification would catch it taking another.
  constexpr auto HELD = Policy::STORE_ALGORITHM == wb::StoreAlgorithm::STRIPED
                            ? wb::Arrangement::STRIPED
                            : wb::Arrangement::BLOCKED;
  T items[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) items[i] = made_item<HELD>(i);
  Store(wb::dynamic_shared<Store::TempStorage>()).store(own_tile(output), items);
}
