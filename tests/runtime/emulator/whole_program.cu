// A file with host code, as a sample would have. The tests run single kernels of it.
#include <cuda_runtime.h>
#include <device_launch_parameters.h>

#include <iostream>
#include <vector>

#define LAUNCH(kernel, bytes) kernel<<<1, 64, bytes, NULL>>>

extern __shared__ int at_file_scope[];
WB_DYNAMIC_SHARED(reverse, int[192]);

template <typename T>
struct SharedMemory {
  __device__ operator T*() {
    extern __shared__ __align__(16) unsigned char bytes[];
    return reinterpret_cast<T*>(bytes);
  }
};

__device__ __noinline__ int lane_by_ptx() {
  int lane;
  asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

extern "C" __global__ void __launch_bounds__(64) reverse(int* out, int mode) {
  extern volatile __shared__ int rows[][64];
  int* const all = SharedMemory<int>();
  const int i = threadIdx.x;
  at_file_scope[i] = i + 100 * blockIdx.x;
  __syncthreads();
  asm volatile("" ::: "memory");
  rows[2][i] = all[63 - i];
  __syncthreads();
#if defined(__CUDACC__) && __CUDA_ARCH__ >= 700
  out[64 * blockIdx.x + i] = at_file_scope[128 + i] + sizeof("<<<1>>>(asm(x);") - 16;
#endif
  if (mode == 1) out[i] = lane_by_ptx();
  if (mode == 2) rows[3][i] = 0;
  assert(mode != 3);
}

__constant__ int offset;

template <typename T>
__global__ void fill(T* out, cudaTextureObject_t texture = 0) {
  out[threadIdx.x] = offset + tex1Dfetch<T>(texture, 0);
}

extern "C" void run(int* out) { LAUNCH(reverse, 768)(out, 0); }

int main() {
  std::vector<int> host(64);
  int* out;
  cudaMalloc(&out, 256);
  // clang-format off
  fill<int> << <dim3(1),
                64 >> > (out);
  // clang-format on
  cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, 768);
  cudaMemcpyToSymbol(offset, host.data(), sizeof(offset));
  run(out);
  cudaMemcpy(host.data(), out, 256, cudaMemcpyDeviceToHost);
  std::cout << cudaGetErrorString(cudaDeviceSynchronize()) << std::endl;
}
