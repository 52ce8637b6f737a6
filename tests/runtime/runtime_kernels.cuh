// Small kernels for the back ends' own tests. Some are wrong on purpose.
#include <thread/load_store.cuh>

// Each thread writes its own six coordinates as decimal digits, plus `base`.
extern "C" __global__ void coordinates(int* output, long long base) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  output[block * blockDim.x * blockDim.y * blockDim.z + thread] =
      (base >> 32) + blockIdx.z * 100000 + blockIdx.y * 10000 + blockIdx.x * 1000 +
      threadIdx.z * 100 + threadIdx.y * 10 + threadIdx.x;
}

// Uses more shared memory than a __shared__ variable may have.
using Large = int[15000];
WB_DYNAMIC_SHARED(reverse, Large);
extern "C" __global__ void reverse(int* items) {
  Large& shared = wb::dynamic_shared<Large>();
  for (int i = threadIdx.x; i < 15000; i += blockDim.x) shared[i] = items[i];
  __syncthreads();
  for (int i = threadIdx.x; i < 15000; i += blockDim.x) items[i] = shared[14999 - i];
}

WB_DYNAMIC_SHARED(greedy, char[300000]);
extern "C" __global__ void greedy() {}

extern "C" __global__ void write_at(int* output, int index) { output[index] = 1; }

extern "C" __global__ void misaligned(int* output, int) {
  output[0] = wb::thread_load<wb::LoadModifier::CG>(reinterpret_cast<uint64_t*>(output + 1));
}

extern "C" __global__ void trap(int*, int) { __trap(); }

extern "C" __global__ void wrong_mask(int*, int) { __syncwarp(1); }

extern "C" __global__ void deadlock(int*, int) { threadIdx.x ? __syncthreads() : __syncwarp(); }

extern "C" __global__ void no_barrier(int* output, int) {
  __shared__ int shared[64];
  shared[threadIdx.x] = threadIdx.x;
  output[threadIdx.x] = shared[63 - threadIdx.x];
}

extern "C" __global__ void take_tickets(int* output, int) {
  __shared__ int next;
  if (threadIdx.x == 0) next = 0;
  __syncthreads();
  output[threadIdx.x] = atomicAdd(&next, 1);
}
