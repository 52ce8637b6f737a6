// A fault for each sanitizer to find, which shows that it is watching. `words` has 64 of them.
#include <thread/storage.cuh>

extern "C" __global__ void past_the_end(int* words) { words[threadIdx.x + 1] = 0; }

extern "C" __global__ void never_written(int* words) { ++words[threadIdx.x]; }

extern "C" __global__ void wrong_mask(int* words) { __syncwarp(words ? 1 : ~0u); }

extern "C" __global__ void long_shift(int* words) { words[0] = 1u << threadIdx.x; }

extern "C" __global__ void no_barrier(int* words) {
  __shared__ int shared[64];
  shared[threadIdx.x] = threadIdx.x;
  words[threadIdx.x] = shared[threadIdx.x ^ 32];
}

extern "C" __global__ void no_warp_barrier(int* words) {
  __shared__ int shared[64];
  shared[threadIdx.x] = threadIdx.x;
  __syncthreads();
  words[threadIdx.x] = shared[threadIdx.x & ~1];
  if (threadIdx.x % 2) shared[threadIdx.x - 1] = 0;
}

WB_DYNAMIC_SHARED(past_the_shared_end, int[64]);
extern "C" __global__ void past_the_shared_end(int*) {
  (&wb::dynamic_shared<int>())[threadIdx.x + 1] = 0;
}
