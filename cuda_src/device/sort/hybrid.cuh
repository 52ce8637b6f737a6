// The HYBRID sort, after Stehle and Jacobsen (2017): sample, count_buckets, partition, find_bounds,
// finish and finish_large. Then the kernels of onesweep.cuh sort the leftovers, the buckets too
// large for shared memory, or else everything if the sample or the census rejected buckets.
//
// Needs: those of onesweep.cuh; Policy and PARTITION_BLOCKS; BUCKET_DIGITS, SamplePolicy,
// BUCKET_HISTOGRAM_BYTES, CENSUS_COUNTERS, FinishPolicy, FINISH_BLOCKS, LargeFinishPolicy,
// LARGE_FINISH_BLOCKS.
#pragma once

#include <device/sort/hybrid/census.cuh>
#include <device/sort/hybrid/finish.cuh>
#include <device/sort/hybrid/sample.cuh>
#include <device/sort/onesweep.cuh>

using Map = wb::BucketMap<Data::RadixKey>;
using BucketSchedule = wb::Schedule<Offset, BUCKET_DIGITS, TILE_OF<Policy>>;
using AnyBucketOf = wb::BucketOf<Data::Order, false>;
using Census = wb::Census<CENSUS_COUNTERS>;

WB_EXPORT_SIZE(map, Map);
WB_EXPORT_SIZE(bucket_segment, BucketSchedule::Entry);

// Where `partition` ends. An argsort's finish cannot work in place, and in the other sorts the
// first pass must not write OUTPUT, which may be their input.
constexpr wb::Buffer BUCKET_BUFFER =
    Data::ARGSORT || BUCKET_DIGITS % 2 ? wb::Buffer::ALTERNATE : wb::Buffer::OUTPUT;

// An agent's storage is the same for either kind of map.
template <typename Agent>
struct WithCurves {
  typename Agent::TempStorage agent;
  wb::Curves curves;

  template <typename Twin>
  WB_DEVICE typename Twin::TempStorage& storage_of() {
    static_assert(sizeof(typename Twin::TempStorage) == sizeof(agent));
    return reinterpret_cast<typename Twin::TempStorage&>(agent);
  }
};

// Readies the onesweep for the buckets that will be left over, or else for the whole input.
WB_DEVICE void open_leftovers(const KeySchedule& leftovers, bool buckets, uint64_t count,
                              wb::Buffer source) {
  if (threadIdx.x == 0) leftovers.reset(buckets ? 0 : leftovers.capacity + 1, 0);
  leftovers.open(leftovers.capacity, 0, count, 0, buckets ? BUCKET_BUFFER : source);
}

using Sample = wb::SampleAgent<Data, wb::BlockShape<SamplePolicy::BLOCK_THREADS>,
                               SamplePolicy::ITEMS_PER_THREAD>;
WB_DYNAMIC_SHARED(sample, Sample::TempStorage);
extern "C" __global__ void __launch_bounds__(SamplePolicy::BLOCK_THREADS)
    sample(const __grid_constant__ Data data, BucketSchedule schedule, KeySchedule leftovers,
           Census census, Map* map, uint64_t count, wb::BucketChoice terms, wb::Buffer source) {
  const bool buckets =
      Sample{wb::dynamic_shared<Sample::TempStorage>()}.run(data, count, terms, *map);
  if (threadIdx.x == 0) schedule.reset(buckets, 0);
  schedule.open(0, 0, count, 0, source);
  open_leftovers(leftovers, buckets, count, source);
  if (buckets) census.clear();
}

template <typename BucketOf>
using BucketHistogram = Histogram<Policy, BucketOf, BUCKET_DIGITS, BUCKET_HISTOGRAM_BYTES>;
using CensusAgent = wb::CensusAgent<wb::BlockShape<HISTOGRAM_THREADS>, CENSUS_COUNTERS,
                                    TILE_OF<FinishPolicy>, TILE_OF<LargeFinishPolicy>>;
struct CountStorage : WithCurves<BucketHistogram<AnyBucketOf>> {
  CensusAgent::TempStorage census;
};
WB_DYNAMIC_SHARED(count_buckets, CountStorage);
extern "C" __global__ void __launch_bounds__(HISTOGRAM_THREADS)
    count_buckets(const __grid_constant__ Data data,
                  const __grid_constant__ BucketSchedule schedule,
                  const __grid_constant__ KeySchedule leftovers,
                  const __grid_constant__ Census census, Map* map, uint64_t count,
                  wb::Buffer source) {
  auto& storage = wb::dynamic_shared<CountStorage>();
  wb::with_buckets(*map, data.order, storage.curves, [&](auto bucket_of) {
    using Agent = BucketHistogram<decltype(bucket_of)>;
    CensusAgent sizes(storage.census, census);
    Agent{storage.storage_of<Agent>(), data, bucket_of, schedule}.run(
        BUCKET_BUFFER, [&](uint32_t bucket) { sizes.count(bucket); });
    if (sizes.flush() && sizes.exceeds(map->budget, count)) {
      if (threadIdx.x == 0) map->kind = wb::MapKind::NO_BUCKETS;
      open_leftovers(leftovers, false, count, source);
    }
  });
}

using PartitionStorage = WithCurves<wb::OnesweepAgent<Policy, Data, AnyBucketOf, BUCKET_DIGITS>>;
WB_DYNAMIC_SHARED(partition, PartitionStorage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS, PARTITION_BLOCKS)
    partition(const __grid_constant__ Data data, const __grid_constant__ BucketSchedule schedule,
              const Map* map) {
  auto& storage = wb::dynamic_shared<PartitionStorage>();
  wb::with_buckets(*map, data.order, storage.curves, [&](auto bucket_of) {
    using Agent = wb::OnesweepAgent<Policy, Data, decltype(bucket_of), BUCKET_DIGITS>;
    Agent{storage.storage_of<Agent>(), data, bucket_of, schedule}.run(BUCKET_BUFFER, false);
  });
}

// A thread for each bucket, and one for the end.
extern "C" __global__ void find_bounds(const __grid_constant__ Data data, const Map* map,
                                       Offset* bounds, uint64_t count, uint32_t buckets) {
  __shared__ wb::Curves curves;
  const uint32_t bucket = blockIdx.x * blockDim.x + threadIdx.x;
  const Key* const keys = data.keys(BUCKET_BUFFER, 0);
  wb::with_buckets(*map, data.order, curves, [&](auto bucket_of) {
    if (bucket > buckets) return;
    bounds[bucket] = wb::partition_point<Offset>(
        0, count, [&](Offset i) { return bucket_of(keys[i]) < bucket; });
  });
}

// Bucket b lies from bounds[b] to bounds[b + 1]. One that is too large is listed: in `large` if
// finish_large can take it, and else among the leftovers.
using Finish = wb::FinishAgent<FinishPolicy, Data>;
WB_DYNAMIC_SHARED(finish, Finish::TempStorage);
extern "C" __global__ void __launch_bounds__(FinishPolicy::BLOCK_THREADS, FINISH_BLOCKS)
    finish(const __grid_constant__ Data data, Map* map, const Offset* bounds, uint32_t* large,
           uint32_t buckets, const __grid_constant__ KeySchedule leftovers) {
  __shared__ uint64_t listing;
  if (map->kind == wb::MapKind::NO_BUCKETS) return;
  const auto bounds_of = [&](uint32_t bucket) { return bounds + bucket; };
  const auto list = [&](uint32_t bucket, Offset begin, Offset count) {
    if (count > TILE_OF<LargeFinishPolicy>) {
      leftovers.append(begin, count, BUCKET_BUFFER, listing);
    } else if (threadIdx.x == 0) {
      large[atomicAdd(&map->large_buckets, 1)] = bucket;
    }
  };
  Finish{wb::dynamic_shared<Finish::TempStorage>(), data}.run(BUCKET_BUFFER, buckets, bounds_of,
                                                              list);
}

using LargeFinish = wb::FinishAgent<LargeFinishPolicy, Data>;
WB_DYNAMIC_SHARED(finish_large, LargeFinish::TempStorage);
extern "C" __global__ void __launch_bounds__(LargeFinishPolicy::BLOCK_THREADS, LARGE_FINISH_BLOCKS)
    finish_large(const __grid_constant__ Data data, const Map* map, const Offset* bounds,
                 const uint32_t* large) {
  const auto bounds_of = [&](uint32_t i) { return bounds + large[i]; };
  LargeFinish{wb::dynamic_shared<LargeFinish::TempStorage>(), data}.run(
      BUCKET_BUFFER, map->large_buckets, bounds_of, [](auto...) {});
}
