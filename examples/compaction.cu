// Copies the items above a threshold to `out`, in any order, and adds their number to *count.
#ifndef ITEMS
#define ITEMS 4  // for each thread
#endif

namespace filter {

// A warp takes room for all its items with one atomic.
__global__ void compact(int* out, int* count, const int* in, int n, int threshold) {
  const int lane = threadIdx.x % 32;
  int items[ITEMS], places[ITEMS], kept = 0;
#pragma unroll
  for (int k = 0; k < ITEMS; ++k) {
    int i = (blockIdx.x * ITEMS + k) * blockDim.x + threadIdx.x;
    items[k] = i < n ? in[i] : threshold;
  }
#pragma unroll
  for (int k = 0; k < ITEMS; ++k) {
    unsigned votes = __ballot_sync(0xffffffff, items[k] > threshold);
    places[k] = kept + __popc(votes & ((1u << lane) - 1));
    kept += __popc(votes);
  }

  int first = 0;
  if (lane == 0 && kept > 0) first = atomicAdd(count, kept);
  first = __shfl_sync(0xffffffff, first, 0);
#pragma unroll
  for (int k = 0; k < ITEMS; ++k) {
    if (items[k] > threshold) out[first + places[k]] = items[k];
  }
}

}  // namespace filter
