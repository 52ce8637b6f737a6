// CUB's device-wide sort and scan behind a C interface, as peers for benchmarks.
//
// Needs: Item. For the sort, Value (void for keys alone), ARGSORT, BEGIN_BIT and END_BIT. For the
// scan, WB_SCAN defined, and Output, Op and EXCLUSIVE. As in CUB, a call with no scratch only says
// how much it needs. CUB tunes by the width of its item count, so `wide` chooses between int64_t
// and int.

extern "C" const char* error_text(int error) { return cudaGetErrorString(cudaError_t(error)); }

#ifdef WB_SCAN

#include <cub/device/device_scan.cuh>

// CUB accumulates in the type that its operator returns.
struct Combine {
  __device__ Output operator()(Output a, Output b) const { return Op{}(a, b); }
};

template <typename Out, typename Count>
int scan_into(void* scratch, size_t& bytes, const Item* in, Out* out, Count n,
              cudaStream_t stream) {
  // CUB has tunings for its own sum, which another operator would miss.
  constexpr bool PLAIN_SUM = std::is_same_v<Op, wb::Sum> && std::is_same_v<Item, Out>;
  using Scan = cub::DeviceScan;
  if constexpr (PLAIN_SUM && EXCLUSIVE) {
    return Scan::ExclusiveSum(scratch, bytes, in, out, n, stream);
  } else if constexpr (PLAIN_SUM) {
    return Scan::InclusiveSum(scratch, bytes, in, out, n, stream);
  } else if constexpr (EXCLUSIVE) {
    return Scan::ExclusiveScan(scratch, bytes, in, out, Combine{}, Op::IDENTITY<Out>, n, stream);
  } else {
    return Scan::InclusiveScan(scratch, bytes, in, out, Combine{}, n, stream);
  }
}

extern "C" int run(void* scratch, size_t* bytes, const Item* in, Output* out, void*, void*,
                   int64_t count, int wide, cudaStream_t stream) {
  const auto scan = [&](auto n) { return scan_into(scratch, *bytes, in, out, n, stream); };
  return wide ? scan(count) : scan(int(count));
}

#else

#include <cub/device/device_radix_sort.cuh>
#include <peers/indices.cuh>

template <typename V, typename Count>
int sort(void* scratch, size_t& bytes, const Item* keys_in, Item* keys_out, V* values_in,
         V* values_out, Count count, cudaStream_t stream) {
  if constexpr (std::is_void_v<V>) {
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys_in, keys_out, count, BEGIN_BIT,
                                          END_BIT, stream);
  } else {
    if (scratch) number_values<ARGSORT>(values_in, count, stream);
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys_in, keys_out, values_in, values_out,
                                           count, BEGIN_BIT, END_BIT, stream);
  }
}

extern "C" int run(void* scratch, size_t* bytes, const Item* keys_in, Item* keys_out,
                   Value* values_in, Value* values_out, int64_t count, int wide,
                   cudaStream_t stream) {
  const auto sort_with = [&](auto n) {
    return sort(scratch, *bytes, keys_in, keys_out, values_in, values_out, n, stream);
  };
  return wide ? sort_with(count) : sort_with(int(count));
}

#endif
