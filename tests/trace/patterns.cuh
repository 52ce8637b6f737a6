// Small kernels whose memory traffic can be worked out on paper.
#include <thread/storage.cuh>

extern "C" __global__ void strided(const int* input, int* output, int stride, int shift) {
  output[threadIdx.x] = input[threadIdx.x * stride + shift];
}

template <typename T>
__device__ void look_up(const int* places, int* output) {
  __shared__ T table[2048];
  const T item = table[places[threadIdx.x]];
  output[threadIdx.x] = *reinterpret_cast<const char*>(&item);
  if (places[0] < 0) reinterpret_cast<T*>(output)[0] = item;  // keeps the whole item alive
}
extern "C" __global__ void look_up_2(const int* places, int* out) { look_up<short>(places, out); }
extern "C" __global__ void look_up_4(const int* places, int* out) { look_up<int>(places, out); }
extern "C" __global__ void look_up_8(const int* places, int* out) { look_up<int2>(places, out); }
extern "C" __global__ void look_up_16(const int* places, int* out) { look_up<int4>(places, out); }

WB_DYNAMIC_SHARED(count, int[64]);
extern "C" __global__ void count(const int* places, int* output) {
  int* const counters = wb::dynamic_shared<int[64]>();
  counters[threadIdx.x] = 0;
  __syncthreads();
  output[threadIdx.x] = atomicAdd(&counters[places[threadIdx.x]], 1);
}

extern "C" __global__ void transpose(const int* input, int* output, int pitch, int unused) {
  __shared__ int tile[32 * 33];
  tile[threadIdx.y * pitch + threadIdx.x] = input[threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  output[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x * pitch + threadIdx.y];
}

extern "C" __global__ void neighbours(const int* input, int* output) {
  __shared__ int4 tile[32];
  int* const own = &tile[threadIdx.x].x;
  for (int i = 0; i < 4; ++i) own[i] = i;
}

// Even lanes store in the first turn, odd ones in the second.
extern "C" __global__ void take_turns(const int* input, int* output) {
  for (int turn = 0; turn < 2; ++turn) {
    if (threadIdx.x % 2 == turn) output[threadIdx.x] = turn;
    __syncwarp();
  }
}

struct Three {
  int words[3];
};
extern "C" __global__ void structs(const Three* input, Three* output) {
  output[threadIdx.x] = input[threadIdx.x];
}

extern "C" __global__ void copies(const int* input, int* output) {
  int word;
  memcpy(&word, input + threadIdx.x * 8, sizeof(word));
  output[threadIdx.x] = word;
}
