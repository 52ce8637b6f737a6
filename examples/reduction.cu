// The sum of an array, added to *total. As a program: nvcc reduction.cu && ./a.out
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include <iostream>
#include <vector>

namespace cg = cooperative_groups;

template <typename T, unsigned BLOCK_SIZE>
__global__ void reduce(const T* __restrict__ values, size_t n, T* total) {
  __shared__ T warp_sums[BLOCK_SIZE / 32];
  cg::thread_block block = cg::this_thread_block();
  cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);

  T sum = 0;
  const size_t stride = size_t(gridDim.x) * BLOCK_SIZE;
  for (size_t i = blockIdx.x * BLOCK_SIZE + block.thread_rank(); i < n; i += stride) {
    sum += values[i];
  }

  sum = cg::reduce(warp, sum, cg::plus<T>());
  if (warp.thread_rank() == 0) warp_sums[warp.meta_group_rank()] = sum;
  block.sync();

  if (warp.meta_group_rank() == 0) {
    sum = warp.thread_rank() < warp.meta_group_size() ? warp_sums[warp.thread_rank()] : T(0);
    for (int offset = warp.size() / 2; offset > 0; offset /= 2) sum += warp.shfl_down(sum, offset);
    if (warp.thread_rank() == 0) atomicAdd(total, sum);
  }
}

int main() {
  const std::vector<int> ones(1 << 20, 1);
  int *values, *total;
  cudaMalloc(&values, ones.size() * sizeof(int));
  cudaMallocManaged(&total, sizeof(int));
  cudaMemcpy(values, ones.data(), ones.size() * sizeof(int), cudaMemcpyHostToDevice);
  cudaMemset(total, 0, sizeof(int));

  reduce<int, 256><<<128, 256>>>(values, ones.size(), total);
  if (cudaError_t status = cudaDeviceSynchronize()) {
    std::cerr << cudaGetErrorString(status) << std::endl;
    return 1;
  }
  std::cout << *total << " of " << ones.size() << std::endl;
}
