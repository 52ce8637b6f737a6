// Measures thread_store: coalesced writes with one cache modifier.
#pragma once

#include <harness/tiles.cuh>
#include <thread/load_store.cuh>

extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS) thread_store(T* output) {
  using namespace harness;
  T* const first = own_tile(output) + Shape::thread();
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    tested::thread_store<Policy::STORE_MODIFIER>(first + i * Shape::THREADS,
                                                 made_item<wb::Arrangement::STRIPED>(i));
  }
}
