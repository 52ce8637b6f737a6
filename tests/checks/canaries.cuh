// A fault for each sanitizer to find, which shows that it is watching. `words` has 64 of them.
#include <thread/ptx.cuh>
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

// The last block to get there reads what the others wrote. `words` starts as zeros.
template <bool WRITER_FENCES, bool READER_FENCES>
__device__ void hand_over(int* words) {
  if (threadIdx.x) return;
  words[1 + blockIdx.x] = 1;
  if (WRITER_FENCES) __threadfence();
  if (atomicAdd(words, 1) + 1 < gridDim.x) return;
  if (READER_FENCES) __threadfence();
  words[63] = words[1] + words[2];
}
extern "C" __global__ void both_fences(int* words) { hand_over<true, true>(words); }
extern "C" __global__ void no_fence_in_writer(int* words) { hand_over<false, true>(words); }
extern "C" __global__ void no_fence_in_reader(int* words) { hand_over<true, false>(words); }

extern "C" __global__ void plain_read_of_flag(int* words) {
  uint32_t* const flags = reinterpret_cast<uint32_t*>(words);
  if (threadIdx.x == 0) wb::ptx::Relaxed::store(flags + blockIdx.x, flags[blockIdx.x ^ 1]);
}

WB_DYNAMIC_SHARED(past_the_shared_end, int[64]);
extern "C" __global__ void past_the_shared_end(int*) {
  (&wb::dynamic_shared<int>())[threadIdx.x + 1] = 0;
}
