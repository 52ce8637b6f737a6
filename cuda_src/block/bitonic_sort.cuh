// Batcher's bitonic sort of a tile in registers. It does more work than a merge sort, but no step
// waits for a search, so a block that runs alone finishes several times sooner.
#pragma once

#include <block/shape.cuh>
#include <thread/sort.cuh>

namespace wb {

// Sorts unsigned keys in a blocked arrangement, among the first `threads` threads. ITEMS and
// `threads` are powers of two, and `threads` is at least a warp. All the block's threads call
// together, with a __syncthreads() before the storage is used again.
template <typename Key, typename Shape, int ITEMS>
struct BlockBitonicSort {
  static_assert(Shape::WHOLE_WARPS && (ITEMS & ITEMS - 1) == 0);
  using TempStorage = Key[ITEMS][Shape::THREADS];
  TempStorage& storage;

  WB_DEVICE void sort(Key (&keys)[ITEMS], int threads) {
    const int thread = Shape::thread();
    const bool is_active = thread < threads;
    if (is_active) thread_sort(keys);
#pragma unroll 1
    for (int run = 1; run < threads; run *= 2) {
      // Two ascending runs merge as a bitonic one if the first step pairs mirrored positions.
      exchange<true>(keys, 2 * run - 1, thread & run, is_active);
      // Idle warps come only to the barriers, or they would slow the others down.
#pragma unroll 1
      for (int gap = run / 2; gap >= (is_active ? 1 : WARP_THREADS); gap /= 2) {
        exchange<false>(keys, gap, thread & gap, is_active);
      }
      if (is_active) merge_own(keys);
    }
  }

 private:
  static WB_DEVICE void merge_own(Key (&keys)[ITEMS]) {
#pragma unroll
    for (int gap = ITEMS / 2; gap; gap /= 2) {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        if (i & gap) continue;
        const Key a = keys[i], b = keys[i + gap];
        keys[i] = b < a ? b : a;
        keys[i + gap] = b < a ? a : b;
      }
    }
  }

  // Compares each key with one of the thread whose index differs in the bits of `mask`.
  template <bool MIRRORED>
  WB_DEVICE void exchange(Key (&keys)[ITEMS], int mask, bool keeps_larger, bool is_active) {
    Key others[ITEMS];
    if (mask >= WARP_THREADS) {
      __syncthreads();
#pragma unroll
      for (int i = 0; i < ITEMS && is_active; ++i) storage[i][Shape::thread()] = keys[i];
      __syncthreads();
      if (!is_active) return;
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) others[i] = storage[i][Shape::thread() ^ mask];
    } else {
      if (!is_active) return;
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) others[i] = shuffle(keys[i], Shape::lane() ^ mask);
    }
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const Key other = others[MIRRORED ? ITEMS - 1 - i : i];
      if constexpr (sizeof(Key) > 4) {
        keys[i] = (other < keys[i]) != keeps_larger ? other : keys[i];
      } else {
        keys[i] = keeps_larger ? max(keys[i], other) : min(keys[i], other);  // one instruction
      }
    }
  }
};

}  // namespace wb
