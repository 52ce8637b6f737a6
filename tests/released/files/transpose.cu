// Transposes a batch of 32 x 32 matrices, through shared memory.
constexpr int TILE = Policy::BLOCK_THREADS * Policy::ITEMS_PER_THREAD;
static_assert(TILE % 1024 == 0, "a block takes whole matrices");

extern "C" __global__ void transpose(const T* input, T* output, int64_t size) {
  __shared__ T rows[TILE / 32][32 + Policy::PADDING];
  const int64_t first = int64_t(blockIdx.x) * TILE;

#pragma unroll
  for (int item = 0; item < Policy::ITEMS_PER_THREAD; ++item) {
    const int i = item * Policy::BLOCK_THREADS + threadIdx.x;
    if (first + i < size) rows[i / 32][i % 32] = input[first + i];
  }
  __syncthreads();
#pragma unroll
  for (int item = 0; item < Policy::ITEMS_PER_THREAD; ++item) {
    const int i = item * Policy::BLOCK_THREADS + threadIdx.x;
    if (first + i < size) output[first + i] = rows[i / 1024 * 32 + i % 32][i / 32 % 32];
  }
}
