// The least and the greatest of some unsigned words.
#pragma once

#include <block/shape.cuh>

namespace wb {

template <typename Word>
struct alignas(2 * sizeof(Word)) Extent {
  Word low, high;

  static __device__ __forceinline__ Extent empty() { return {Word(~Word(0)), 0}; }

  __device__ __forceinline__ Extent operator|(Extent other) const {
    return {low < other.low ? low : other.low, high > other.high ? high : other.high};
  }
  __device__ __forceinline__ void include(Word word) { *this = *this | Extent{word, word}; }
};

__device__ __forceinline__ uint32_t warp_max(uint32_t word) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(ALL_LANES, word);
#else
#pragma unroll
  for (int distance = WARP_THREADS / 2; distance > 0; distance /= 2) {
    word = max(word, shuffle(word, ptx::lane_id() ^ distance));
  }
  return word;
#endif
}

__device__ __forceinline__ uint64_t warp_max(uint64_t word) {
  const uint32_t high = warp_max(uint32_t(word >> 32));
  return uint64_t(high) << 32 | warp_max(word >> 32 == high ? uint32_t(word) : 0);
}

// Gives every thread the union of all their extents, in fewer steps than a BlockReduce takes.
// All threads call together, with a __syncthreads() before the storage is used again.
template <typename Word, typename Shape>
class BlockExtent {
  static_assert(Shape::WHOLE_WARPS, "BlockExtent needs whole warps");
  using Storage = Extent<Word>[Shape::WARPS];
  Storage& of_warps;

  static __device__ __forceinline__ Extent<Word> of_lanes(Extent<Word> own) {
    return {~warp_max(~own.low), warp_max(own.high)};
  }

 public:
  struct TempStorage : Uninitialized<Storage> {};

  __device__ __forceinline__ explicit BlockExtent(TempStorage& temp) : of_warps(temp.alias()) {}

  __device__ __forceinline__ Extent<Word> unite(Extent<Word> own) {
    own = of_lanes(own);
    if (Shape::lane() == 0) of_warps[Shape::warp()] = own;
    __syncthreads();
    return of_lanes(of_warps[min(Shape::lane(), Shape::WARPS - 1)]);
  }
};

}  // namespace wb
