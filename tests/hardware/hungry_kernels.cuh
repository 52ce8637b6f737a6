// Kernels that take different amounts of registers, shared memory and local memory.
#include <thread/storage.cuh>

template <int COUNT>
__device__ __forceinline__ void hold_in_registers(volatile int* items) {
  int held[COUNT];
#pragma unroll
  for (int i = 0; i < COUNT; ++i) held[i] = items[i];
#pragma unroll
  for (int i = 0; i < COUNT; ++i) items[i] = held[COUNT - 1 - i];
}

extern "C" __global__ void few_registers(int* items) { hold_in_registers<2>(items); }
extern "C" __global__ void some_registers(int* items) { hold_in_registers<33>(items); }
extern "C" __global__ void more_registers(int* items) { hold_in_registers<75>(items); }
extern "C" __global__ void most_registers(int* items) { hold_in_registers<190>(items); }

// Its bounds leave it 64 registers.
extern "C" __global__ void __launch_bounds__(1024) spills(int* items) {
  hold_in_registers<100>(items);
}

extern "C" __global__ void local_memory(int* items) {
  int table[100];
  for (int i = 0; i < 100; ++i) table[i] = items[i];
  items[0] = table[items[100]];
}

extern "C" __global__ void static_shared(int* items) {
  __shared__ int shared[3000];
  shared[items[0]] = 1;
  __syncthreads();
  items[0] = shared[threadIdx.x];
}

WB_DYNAMIC_SHARED(both_shared, int[2500]);
extern "C" __global__ void both_shared(int* items) {
  __shared__ int shared[64];
  auto& dynamic = wb::dynamic_shared<int[2500]>();
  shared[items[0]] = dynamic[items[1]] = 1;
  __syncthreads();
  items[0] = shared[threadIdx.x] + dynamic[threadIdx.x];
}
