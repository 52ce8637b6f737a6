// CUB has no argsort, so its users number the keys and sort pairs.
#pragma once

template <typename Index>
__global__ void fill_indices(Index* indices, int64_t count) {
  const int64_t first = int64_t(blockIdx.x) * blockDim.x * 8 + threadIdx.x;
  for (int64_t i = first; i < min(count, first + blockDim.x * 8); i += blockDim.x) indices[i] = i;
}

template <bool IS_ARGSORT, typename Value>
void number_values(Value* values, int64_t count, cudaStream_t stream) {
  if constexpr (IS_ARGSORT) fill_indices<<<(count + 2047) / 2048, 256, 0, stream>>>(values, count);
}
