// Measures BlockScan. One scan would hide behind the read of its tile, so the block makes `rounds`
// of them, each an exclusive sum of the one before.
#pragma once

#include <block/scan.cuh>
#include <harness/tiles.cuh>

using Scan = tested::BlockScan<T, harness::Shape, Policy::SCAN_ALGORITHM>;
WB_TEMP_STORAGE(block_scan, Scan::TempStorage);

extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    block_scan(const T* input, T* output, uint32_t rare_checksum, int rounds) {
  using namespace harness;
  T items[ITEMS];
  read_striped(input, items);
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    Scan(wb::dynamic_shared<Scan::TempStorage>()).exclusive_scan(items, T(0), wb::Sum{});
    __syncthreads();
  }
  sink(items, output, rare_checksum);
}
