// CUB's top-k and segmented sorts, behind the C interface of device.cu.
//
// Needs: Item. For the top-k, WB_TOPK defined. For the segmented sorts, Value.

extern "C" const char* error_text(int error) { return cudaGetErrorString(cudaError_t(error)); }

#ifdef WB_TOPK

#include <thrust/iterator/counting_iterator.h>

#include <cub/device/device_topk.cuh>

// Its result is in no order.
extern "C" int run(void* scratch, size_t* bytes, const Item* keys, Item* values, int64_t* indices,
                   void*, int64_t count, int wide, cudaStream_t stream, int64_t k) {
  namespace execution = cuda::execution;
  const cuda::std::execution::env env{cuda::stream_ref{stream},
                                      execution::require(execution::determinism::not_guaranteed,
                                                         execution::output_ordering::unsorted)};
  const auto select = [&](auto n) {
    const thrust::counting_iterator<int64_t> places(0);
    return cub::DeviceTopK::MaxPairs(scratch, *bytes, keys, values, places, indices, n, int(k),
                                     env);
  };
  return wide ? select(count) : select(int(count));
}

#else

#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>

// Each of the two stable sorts is the faster on some lengths of segment.
extern "C" int run(void* scratch, size_t* bytes, const Item* keys_in, Item* keys_out,
                   const Value* values_in, Value* values_out, int64_t count, int by_radix,
                   cudaStream_t stream, const int64_t* offsets, int64_t segments) {
  if (by_radix) {
    return cub::DeviceSegmentedRadixSort::SortPairs(scratch, *bytes, keys_in, keys_out, values_in,
                                                    values_out, int(count), segments, offsets,
                                                    offsets + 1, 0, 8 * sizeof(Item), stream);
  }
  return cub::DeviceSegmentedSort::StableSortPairs(scratch, *bytes, keys_in, keys_out, values_in,
                                                   values_out, count, segments, offsets,
                                                   offsets + 1, stream);
}

#endif
