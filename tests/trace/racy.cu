// Kernels with a race that FAULT turns on. A comment marks each line that a report must name.
#include <cuda_runtime.h>

__global__ void reverse(const int* in, int* out) {
  __shared__ int tile[64];
  const int i = threadIdx.x, first = 128 * blockIdx.x;
  for (int half = 0; half < 2; ++half) {
    tile[i] = in[first + 64 * half + i];  // fills
    if (FAULT != 1) __syncthreads();
    const int item = tile[63 - i];  // empties
    out[first + 64 * half + 63 - i] = FAULT == 3 ? in[first + 64 * half + 63 - i] : item;
    if (FAULT == 3 && item == -1) out[0] = 0;
    if (FAULT < 2) __syncthreads();
  }
}

__global__ void histogram(const int* in, int* counts) {
  __shared__ int bins[64];
  __shared__ int is_used;
  bins[threadIdx.x] = 0;
  is_used = 1;  // Every thread writes the same value.
  __syncthreads();
  int& bin = bins[in[64 * blockIdx.x + threadIdx.x] % 64];
  if (FAULT != 1) atomicAdd(&bin, is_used);  // counts
  if (FAULT == 1) ++bin;                     // counts plainly
  if (FAULT != 2) __syncthreads();
  const int count = bins[threadIdx.x];  // collects
  if (FAULT != 3) atomicAdd(counts + threadIdx.x, count);
  if (FAULT == 3) counts[threadIdx.x] += count;  // adds plainly
}

__device__ unsigned finished;

// The last block to finish adds up the others' parts.
__global__ void last_block(const int* in, int* parts, int* total) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = in[blockIdx.x];  // publishes
    if (FAULT == 0) __threadfence();
    if (FAULT == 2) __threadfence_block();
    is_last = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && threadIdx.x < gridDim.x) atomicAdd(total, parts[threadIdx.x]);  // gathers
}

// Each block waits for the sum of those that started before it.
__global__ void chain(const int* in, int* sums, int* flags) {
  const int turn = atomicAdd(flags, 1);
  volatile int* const ready = flags + 1;
  if (FAULT == 0) {
    while (*ready != turn) continue;
  } else {
    while (flags[1] != turn) continue;  // spins
  }
  __threadfence();
  sums[turn] = in[turn] + (turn ? sums[turn - 1] : 0);
  __threadfence();
  *ready = turn + 1;  // signals
}

// As reductions were written before __syncwarp.
__global__ void in_step(const int* in, int* total) {
  __shared__ int items[64];
  const int i = threadIdx.x;
  items[i] = in[64 * blockIdx.x + i];
  __syncthreads();
  volatile int* const sums = items;
  for (int distance = 32; distance && i < 32; distance /= 2)
    sums[i] += sums[i + distance];  // steps
  if (i == 0) atomicAdd(total, items[0]);
}

__global__ void vectors(const int* in, int* out) {
  const int4* const items = reinterpret_cast<const int4*>(in + 2 * FAULT);
  reinterpret_cast<int4*>(out)[threadIdx.x] = items[threadIdx.x];  // moves
}
