// sums[i] = left[i] + right[i] + offset. The stub defines Policy and Item.
#pragma once

extern "C" __global__ void add(const Item* left, const Item* right, Item* sums, int64_t count,
                               int offset) {
  const int64_t first = int64_t(blockIdx.x) * Policy::BLOCK_THREADS * Policy::ITEMS_PER_THREAD;
#pragma unroll Policy::UNROLL
  for (int step = 0; step < Policy::ITEMS_PER_THREAD; ++step) {
    const int64_t i = first + step * Policy::BLOCK_THREADS + threadIdx.x;
    if (i < count) sums[i] = left[i] + right[i] + offset;
  }
}
