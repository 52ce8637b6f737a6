// Counts the bytes of a buffer into 256 bins, which must start as zeros.
#include <stdint.h>

#define NUM_BINS 256

#ifndef COPIES
#define COPIES 1  // of the bins in shared memory; with 0, every count goes to global memory
#endif

// n must be a multiple of 4.
__global__ void histogram(unsigned int* bins, const uint8_t* data, unsigned int n) {
#if COPIES > 0
  __shared__ unsigned int copies[COPIES * NUM_BINS];
  for (int i = threadIdx.x; i < COPIES * NUM_BINS; i += blockDim.x) copies[i] = 0;
  __syncthreads();
  unsigned int* counts = copies + threadIdx.x / warpSize % COPIES * NUM_BINS;
#else
  unsigned int* counts = bins;
#endif

  const uchar4* words = reinterpret_cast<const uchar4*>(data);
  const unsigned int stride = gridDim.x * blockDim.x;
  for (unsigned int i = blockIdx.x * blockDim.x + threadIdx.x; i < n / 4; i += stride) {
    uchar4 word = words[i];
    atomicAdd(&counts[word.x], 1);
    atomicAdd(&counts[word.y], 1);
    atomicAdd(&counts[word.z], 1);
    atomicAdd(&counts[word.w], 1);
  }

#if COPIES > 0
  __syncthreads();
  for (int bin = threadIdx.x; bin < NUM_BINS; bin += blockDim.x) {
    unsigned int sum = 0;
    for (int copy = 0; copy < COPIES; ++copy) sum += copies[copy * NUM_BINS + bin];
    if (sum) atomicAdd(&bins[bin], sum);
  }
#endif
}
