// The least and the greatest of some unsigned words, and their places between those.
#pragma once

#include <block/shape.cuh>
#include <warp/reduce.cuh>

namespace wb {

template <typename Word>
struct alignas(2 * sizeof(Word)) Extent {
  Word low, high;

  static WB_DEVICE Extent empty() { return {Word(~Word(0)), 0}; }

  WB_DEVICE Extent operator|(Extent other) const {
    return {low < other.low ? low : other.low, high > other.high ? high : other.high};
  }
  WB_DEVICE void include(Word word) { *this = *this | Extent{word, word}; }
};

// Shifts `range` and anything below it into 32 bits, using as many of them as it can.
template <typename Word>
struct Top32 {
  int shift;

  static WB_DEVICE Top32 of_range(Word range) {
    return {sizeof(Word) == 8 ? __clzll(range | 1) : __clz(uint32_t(range) | 1)};
  }
  WB_DEVICE uint32_t operator()(Word word) const {
    return word << shift >> (8 * sizeof(Word) - 32);
  }
};

// Gives every thread the union of all their extents, in fewer steps than a BlockReduce takes.
// All threads call together, with a __syncthreads() before the storage is used again.
template <typename Word, typename Shape>
class BlockExtent {
  static_assert(Shape::WHOLE_WARPS, "BlockExtent needs whole warps");
  using Storage = Extent<Word>[Shape::WARPS];
  Storage& of_warps;

  static WB_DEVICE Extent<Word> of_lanes(Extent<Word> own) {
    return {~warp_reduce(~own.low, Max{}), warp_reduce(own.high, Max{})};
  }

 public:
  struct TempStorage : Uninitialized<Storage> {};

  WB_DEVICE explicit BlockExtent(TempStorage& temp) : of_warps(temp.alias()) {}

  WB_DEVICE Extent<Word> unite(Extent<Word> own) {
    own = of_lanes(own);
    if (Shape::lane() == 0) of_warps[Shape::warp()] = own;
    __syncthreads();
    return of_lanes(of_warps[min(Shape::lane(), Shape::WARPS - 1)]);
  }
};

}  // namespace wb
