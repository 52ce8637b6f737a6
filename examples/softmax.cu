// The softmax of each row of a half-precision matrix, computed in float. A block takes one row,
// and keeps it in dynamic shared memory: launch it with cols * sizeof(float) bytes.
#include <cuda_fp16.h>
#include <float.h>

constexpr int THREADS = 256;

// Every thread gets the block's maximum, or its sum.
template <bool MAX>
__device__ float block_reduce(float value) {
  __shared__ float partial[THREADS / 32];
  for (int mask = 16; mask > 0; mask >>= 1) {
    float other = __shfl_xor_sync(0xffffffff, value, mask);
    value = MAX ? fmaxf(value, other) : value + other;
  }
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  __syncthreads();
  value = partial[0];
  for (int w = 1; w < THREADS / 32; ++w)
    value = MAX ? fmaxf(value, partial[w]) : value + partial[w];
  return value;
}

// cols must be even.
__global__ void softmax(half* out, const half* in, int cols, float scale) {
  extern __shared__ float2 row[];
  const half2* x = reinterpret_cast<const half2*>(in + size_t(blockIdx.x) * cols);
  half2* y = reinterpret_cast<half2*>(out + size_t(blockIdx.x) * cols);

  float largest = -FLT_MAX;
  for (int i = threadIdx.x; i < cols / 2; i += THREADS) {
    float2 v = __half22float2(x[i]);
    row[i] = v = make_float2(v.x * scale, v.y * scale);
    largest = fmaxf(largest, fmaxf(v.x, v.y));
  }
  largest = block_reduce<true>(largest);

  float sum = 0.0f;
  for (int i = threadIdx.x; i < cols / 2; i += THREADS) {
    float2 v = row[i];
    row[i] = v = make_float2(__expf(v.x - largest), __expf(v.y - largest));
    sum += v.x + v.y;
  }
  const float inverse = 1.0f / block_reduce<false>(sum);

  for (int i = threadIdx.x; i < cols / 2; i += THREADS) {
    float2 v = row[i];
    y[i] = __floats2half2_rn(v.x * inverse, v.y * inverse);
  }
}
