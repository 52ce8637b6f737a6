// Measures BlockLoad.
#pragma once

#include <block/load.cuh>
#include <harness/tiles.cuh>

using Load = tested::BlockLoad<T, harness::Shape, harness::ITEMS, Policy::LOAD_ALGORITHM,
                               Policy::LOAD_MODIFIER>;
WB_TEMP_STORAGE(block_load, Load::TempStorage);

extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    block_load(const T* input, T* output, uint32_t rare_checksum) {
  using namespace harness;
  T items[ITEMS];
  Load(wb::dynamic_shared<Load::TempStorage>()).load(own_tile(input), items);
  sink(items, output, rare_checksum);
}
