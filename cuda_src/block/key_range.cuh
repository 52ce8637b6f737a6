// The minimum and maximum of some unsigned keys.
#pragma once

#include <block/shape.cuh>
#include <warp/reduce.cuh>

namespace wb {

template <typename Key>
struct alignas(2 * sizeof(Key)) KeyRange {
  Key low, high;

  static WB_DEVICE KeyRange empty() { return {Key(~Key(0)), 0}; }

  WB_DEVICE KeyRange operator|(KeyRange other) const {
    return {low < other.low ? low : other.low, high > other.high ? high : other.high};
  }
  WB_DEVICE void include(Key key) { *this = *this | KeyRange{key, key}; }
};

// Scales numbers from 0 to `span` by a power of two, so that `span` just fills 32 bits.
template <typename Key>
struct Normalizer {
  int shift;

  static WB_DEVICE Normalizer for_span(Key span) {
    return {sizeof(Key) == 8 ? __clzll(span | 1) : __clz(uint32_t(span) | 1)};
  }
  WB_DEVICE uint32_t operator()(Key key) const { return key << shift >> (8 * sizeof(Key) - 32); }
};

// Gives every thread the union of all their ranges, in fewer steps than a BlockReduce takes.
// All threads call together, with a __syncthreads() before the storage is used again.
template <typename Key, typename Shape>
struct BlockKeyRange {
  static_assert(Shape::WHOLE_WARPS, "BlockKeyRange needs whole warps");
  using TempStorage = KeyRange<Key>[Shape::WARPS];
  TempStorage& warp_ranges;

  static WB_DEVICE KeyRange<Key> across_warp(KeyRange<Key> own) {
    return {~warp_reduce(~own.low, Max{}), warp_reduce(own.high, Max{})};
  }

  WB_DEVICE KeyRange<Key> reduce(KeyRange<Key> own) {
    own = across_warp(own);
    if (Shape::lane() == 0) warp_ranges[Shape::warp()] = own;
    __syncthreads();
    return across_warp(warp_ranges[min(Shape::lane(), Shape::WARPS - 1)]);
  }
};

}  // namespace wb
