// CUB's device-wide sort and scan under one of our policies, called as in device.cu.
//
// Needs: Item; Offset, an unsigned type that holds the count; Tuned, as printed by
// Policy.to_cpp(cub=True); and one of WB_DOWNSWEEP, WB_ONESWEEP and WB_SCAN defined. For a sort,
// Value (void for keys alone), ARGSORT, BEGIN_BIT and END_BIT.

extern "C" const char* error_text(int error) { return cudaGetErrorString(cudaError_t(error)); }

using Agent = Tuned::AgentPolicy<Item>;

#ifdef WB_SCAN

struct Hub {
  struct MaxPolicy : cub::ChainedPolicy<500, MaxPolicy, MaxPolicy> {
    using ScanPolicyT = Agent;
  };
};

extern "C" int run(void* scratch, size_t* bytes, const Item* in, Item* out, void*, void*,
                   int64_t count, int, cudaStream_t stream) {
#if CUB_VERSION >= 300000
  using Dispatch = cub::DispatchScan<const Item*, Item*, cuda::std::plus<>, cub::NullType, Offset,
                                     Item, cub::ForceInclusive::No, Hub>;
#else
  using Dispatch =
      cub::DispatchScan<const Item*, Item*, cub::Sum, cub::NullType, Offset, Item, Hub>;
#endif
  return Dispatch::Dispatch(scratch, *bytes, in, out, {}, {}, Offset(count), stream);
}

#else

#include <peers/indices.cuh>

using Payload = std::conditional_t<std::is_void_v<Value>, cub::NullType, Value>;

// Releases of CUB keep the sort's tunings in one or the other.
CUB_NAMESPACE_BEGIN
namespace detail {
namespace radix {}
namespace radix_sort {}
}  // namespace detail
CUB_NAMESPACE_END
using namespace cub::detail::radix;
using namespace cub::detail::radix_sort;

// The kernels that our policy does not shape keep CUB's own tuning.
#if CUB_VERSION >= 200800
using Stock = policy_hub<Item, Payload, Offset>::Policy900;
#else
using Stock = cub::DeviceRadixSortPolicy<Item, Payload, Offset>::MaxPolicy;
#endif

struct Hub {
  struct MaxPolicy : cub::ChainedPolicy<500, MaxPolicy, MaxPolicy> {
    using ScanPolicy = Stock::ScanPolicy;
    // As small as can be, or short inputs would not reach the kernels under test.
    using SingleTilePolicy =
        cub::AgentRadixSortDownsweepPolicy<32, 1, Item, cub::BLOCK_LOAD_DIRECT, cub::LOAD_DEFAULT,
                                           cub::RADIX_RANK_BASIC, cub::BLOCK_SCAN_WARP_SCANS, 2>;
#ifdef WB_ONESWEEP
    static constexpr bool ONESWEEP = true;
    static constexpr int ONESWEEP_RADIX_BITS = Agent::RADIX_BITS;
    using OnesweepPolicy = Agent;
    using HistogramPolicy = cub::AgentRadixSortHistogramPolicy<128, 16, 1, Item, Agent::RADIX_BITS>;
    using ExclusiveSumPolicy = cub::AgentRadixSortExclusiveSumPolicy<256, Agent::RADIX_BITS>;
    using DownsweepPolicy = SingleTilePolicy;  // never launched
#else
    static constexpr bool ONESWEEP = false;
    using OnesweepPolicy = Stock::OnesweepPolicy;  // never launched, like the next two
    using HistogramPolicy = Stock::HistogramPolicy;
    using ExclusiveSumPolicy = Stock::ExclusiveSumPolicy;
    using DownsweepPolicy = Agent;
#endif
    using AltDownsweepPolicy = DownsweepPolicy;
    using UpsweepPolicy = DownsweepPolicy;
    using AltUpsweepPolicy = DownsweepPolicy;
  };
};

extern "C" int run(void* scratch, size_t* bytes, Item* in, Item* out, Payload* values_in,
                   Payload* values_out, int64_t count, int, cudaStream_t stream) {
#if CUB_VERSION >= 300000
  using Dispatch = cub::DispatchRadixSort<cub::SortOrder::Ascending, Item, Payload, Offset,
                                          cub::detail::identity_decomposer_t, Hub>;
#else
  using Dispatch = cub::DispatchRadixSort<false, Item, Payload, Offset, Hub>;
#endif
  cub::DoubleBuffer<Item> keys(in, out);
  cub::DoubleBuffer<Payload> values(values_in, values_out);
  if (scratch) number_values<ARGSORT>(values_in, count, stream);
  return Dispatch::Dispatch(scratch, *bytes, keys, values, Offset(count), BEGIN_BIT, END_BIT,
                            /* is_overwrite_okay = */ false, stream);
}

#endif
