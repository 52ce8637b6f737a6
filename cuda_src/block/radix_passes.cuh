// An LSD radix sort of a tile in shared memory. Its time depends little on the keys.
#pragma once

#include <block/for_each.cuh>
#include <block/warp_counters.cuh>
#include <thread/sort_item.cuh>

namespace wb {

// Each pass ranks by atomics. It is stable only if they serve lanes in order, which CUDA does not
// promise, so the caller must check the result.
//
// All threads call together, after a barrier that made the tile visible. It is visible on return.
template <typename Shape, int ITEMS>
struct BlockRadixPasses {
  static constexpr int BITS = 8;
  using Counters = WarpCounters<Shape, BITS, ScanAlgorithm::WARP_SCANS>;
  using TempStorage = typename Counters::TempStorage;
  Counters counters;

  // Atomics on one counter serialise, and equal keys become neighbours as the passes go on. So a
  // warp whose lanes all hold one digit takes its 32 ranks in one step.
  WB_DEVICE int next_rank(uint32_t digit, bool is_key) {
    const uint32_t first = shuffle(digit, 0);
    if (__all_sync(ALL_LANES, is_key && digit == first))
      return counters.next_rank(digit, ALL_LANES);
    return is_key ? counters.next_rank_atomic(digit) : 0;
  }

  // Sorts by the bits of `key - base` from `begin_bit` up to `end_bit`.
  WB_DEVICE void sort(SortItem<uint32_t, false>* tile, int count, uint32_t base, int begin_bit,
                      int end_bit) {
#pragma unroll 1
    for (int bit = begin_bit; bit < end_bit; bit += BITS) {
      const DigitAt<BITS> digit{bit};
      uint32_t keys[ITEMS] = {};
      counters.clear();
      for_each_item<Arrangement::WARP_STRIPED, Shape, ITEMS>(count, [&](int i, int index) {
        keys[i] = tile[index].key() - base;
        counters.count(digit(keys[i]));
      });
      typename Counters::PerDigit counts;
      counters.total(counts);
      counters.scan(counts);
      __syncthreads();
      for_each_item<Arrangement::WARP_STRIPED, Shape, ITEMS>(FullTile{}, [&](int i, int index) {
        if (index - Shape::lane() >= count) return;
        const int rank = next_rank(digit(keys[i]), index < count);
        if (index < count) tile[rank] = {keys[i] + base};
        __syncwarp();
      });
      __syncthreads();
    }
  }
};

}  // namespace wb
