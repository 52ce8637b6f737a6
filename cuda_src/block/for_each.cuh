// Loops over a thread's items of a tile.
#pragma once

#include <block/shape.cuh>

namespace wb {

// Calls visit(i, index) for each of the caller's ITEMS whose index in the tile is valid.
// Initialise an array that this fills only in part: its registers would otherwise count as live
// from the start of the kernel.
template <Arrangement ARRANGEMENT, typename Shape, int ITEMS, typename Valid, typename Visit>
WB_DEVICE void for_each_item(Valid valid_items, Visit visit) {
  static_assert(ARRANGEMENT != Arrangement::BLOCKED);
  constexpr int STRIDE = ARRANGEMENT == Arrangement::STRIPED ? Shape::THREADS : WARP_THREADS;
  int first = tile_index<ARRANGEMENT, Shape, ITEMS>(0);
  // Hides `first` from nvcc, which would hoist all the indices out of a loop over tiles and spill.
  asm volatile("" : "+r"(first));
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    if constexpr (stl::is_same_v<Valid, FullTile>) {
      visit(i, first + i * STRIDE);
    } else if (i * STRIDE < valid_items - first) {
      visit(i, first + i * STRIDE);
    }
  }
}

template <int ITEMS>
__host__ __device__ constexpr uint32_t all_held() {
  return ~0u >> 32 - ITEMS;
}

// Calls visit(i) for each bit i of `held`. Most threads hold all their ITEMS or none, and so need
// no guard on each.
template <int ITEMS, typename Visit>
WB_DEVICE void for_each_held(uint32_t held, Visit visit) {
  if (held == all_held<ITEMS>()) {
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) visit(i);
  } else if (held) {
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      if (held >> i & 1) visit(i);
    }
  }
}

// Starts to bring `count` items, at most MOST, into L2. The whole block calls.
template <typename Shape, int MOST, typename T, typename Count>
WB_DEVICE void prefetch_items(const T* items, Count count) {
  constexpr int LINE = 128 / sizeof(T);
  for_each_item<Arrangement::STRIPED, Shape, ceil_div(MOST, Shape::THREADS * LINE)>(
      int(ceil_div(count < MOST ? count : MOST, LINE)),
      [&](int, int line) { ptx::prefetch(items + line * LINE); });
}

}  // namespace wb
