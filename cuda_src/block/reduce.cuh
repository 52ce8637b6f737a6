// Reduction across a block.
#pragma once

#include <block/shape.cuh>
#include <warp/reduce.cuh>

namespace wb {

// Reduces one item per thread with an operator that commutes, and gives every thread the result.
// All threads call together, with a __syncthreads() before the storage is used again.
template <typename T, typename Shape>
struct BlockReduce {
  static_assert(Shape::WHOLE_WARPS, "BlockReduce needs whole warps");
  using TempStorage = T[Shape::WARPS];
  TempStorage& warp_totals;

  template <typename Op>
  WB_DEVICE T reduce(T item, Op op) {
    item = warp_reduce(item, op, Shape::lane());
    if (Shape::lane() == 0) warp_totals[Shape::warp()] = item;
    __syncthreads();
    item = warp_totals[0];
#pragma unroll
    for (int warp = 1; warp < Shape::WARPS; ++warp) item = op(item, warp_totals[warp]);
    return item;
  }
};

}  // namespace wb
