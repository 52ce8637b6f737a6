// A block's dimensions, and the ways that a tile of items is arranged over its threads.
#pragma once

#include <warp/shuffle.cuh>

namespace wb {

template <int X, int Y = 1, int Z = 1>
struct BlockShape {
  static constexpr int THREADS = X * Y * Z;
  static_assert(X > 0 && Y > 0 && Z > 0 && THREADS <= 1024, "a block has 1 to 1,024 threads");
  static constexpr int WARPS = ceil_div(THREADS, WARP_THREADS);
  static constexpr bool WHOLE_WARPS = THREADS % WARP_THREADS == 0;

  // The caller's linear index in the block, in the order that the hardware forms warps.
  static WB_DEVICE int thread() {
    return threadIdx.x + (Y > 1 ? X * threadIdx.y : 0) + (Z > 1 ? X * Y * threadIdx.z : 0);
  }
  static WB_DEVICE int warp() { return unsigned(thread()) / WARP_THREADS; }
  static WB_DEVICE int lane() { return unsigned(thread()) % WARP_THREADS; }
};

enum class Arrangement {
  BLOCKED,       // each thread holds consecutive items
  STRIPED,       // consecutive items go to consecutive threads of the block
  WARP_STRIPED,  // each warp holds consecutive items, striped over its lanes
};

// Where in the tile the caller's item `i` of ITEMS belongs.
template <Arrangement ARRANGEMENT, typename Shape, int ITEMS>
WB_DEVICE int tile_index(int i) {
  if constexpr (ARRANGEMENT == Arrangement::BLOCKED) {
    return Shape::thread() * ITEMS + i;
  } else if constexpr (ARRANGEMENT == Arrangement::STRIPED) {
    return Shape::thread() + i * Shape::THREADS;
  } else {
    static_assert(Shape::WHOLE_WARPS, "a warp-striped arrangement needs whole warps");
    return Shape::warp() * ITEMS * WARP_THREADS + Shape::lane() + i * WARP_THREADS;
  }
}

// Stands in for a count of valid items where the tile is full, so that the guards compile away.
struct FullTile {};

WB_DEVICE bool is_valid(int, FullTile) { return true; }
WB_DEVICE bool is_valid(int index, int valid_items) { return index < valid_items; }

}  // namespace wb
