// Measures thread_load: coalesced reads with one cache modifier.
#pragma once

#include <harness/tiles.cuh>
#include <thread/load_store.cuh>

extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    thread_load(const T* input, T* output, uint32_t rare_checksum) {
  using namespace harness;
  const T* const first = own_tile(input) + Shape::thread();
  T items[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    items[i] = tested::thread_load<Policy::LOAD_MODIFIER>(first + i * Shape::THREADS);
  }
  sink(items, output, rare_checksum);
}
