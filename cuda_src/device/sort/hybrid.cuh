// The HYBRID sort, a sample sort. Each level is sample, partition and list_pages. Then finish_large
// and finish sort the buckets, and the kernels of onesweep.cuh sort any that are too large for
// them, or everything if the first sample shows that to be faster.
//
// Needs: those of onesweep.cuh; Policy, SamplePolicy, FinishPolicy, LargeFinishPolicy; MAX_BINS,
// RING_ITEMS, LINE, PAGE; FINISH_BLOCKS and LARGE_FINISH_BLOCKS on each SM.
#pragma once

#include <device/sort/hybrid/finish.cuh>
#include <device/sort/hybrid/listing.cuh>
#include <device/sort/hybrid/partition.cuh>
#include <device/sort/hybrid/sampling.cuh>
#include <device/sort/onesweep.cuh>

using SortLevel = wb::Level<Data>;
using SortBucket = wb::Bucket<Data>;
using Work = wb::WorkList<Data>;
using Sampling = wb::SamplingAgent<SamplePolicy, Data, MAX_BINS, PAGE>;
using Partition = wb::PartitionAgent<Policy, Data, MAX_BINS, RING_ITEMS, LINE, PAGE>;
using Listing = wb::ListingAgent<Data, MAX_BINS, PAGE>;
using Finish = wb::FinishAgent<FinishPolicy, Data, PAGE>;
using LargeFinish = wb::FinishAgent<LargeFinishPolicy, Data, PAGE>;
using WorkWriter = wb::WorkListWriter<Data, Listing::Shape, MAX_BINS, Finish, LargeFinish>;

WB_EXPORT_SIZE(bucket, SortBucket);
WB_EXPORT_SIZE(split, wb::Split<Data::RadixKey>);

// A block for each segment. The first level also starts the lists that later kernels add to. If it
// declines to split, its segment is empty, and those kernels find nothing to do.
WB_DYNAMIC_SHARED(sample, Sampling::TempStorage);
extern "C" __global__ void __launch_bounds__(SamplePolicy::BLOCK_THREADS)
    sample(const __grid_constant__ Data data, const __grid_constant__ SortLevel level, Work work,
           KeySchedule schedule, wb::Buffer source, bool may_decline) {
  wb::ptx::wait_for_earlier_grid();
  const bool is_first = !level.source_list;
  const SortBucket segment =
      is_first ? SortBucket{0, level.count, 0, level.source_pages} : level.segments[blockIdx.x];
  const bool splits = Sampling{wb::dynamic_shared<Sampling::TempStorage>(), data, level}.run(
      blockIdx.x, segment, is_first && may_decline);
  if (!is_first) return;
  if (threadIdx.x == 0) {
    level.segments[0] = splits ? segment : SortBucket{};
    if (!splits) level.splits[0] = {};
    work.counts[0] = work.counts[1] = 0;
    schedule.reset(splits ? 0 : schedule.capacity + 1, 0);
  }
  if (!splits) schedule.open(schedule.capacity, 0, level.count, 0, source);
}

WB_DYNAMIC_SHARED(partition, Partition::TempStorage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS, 1)
    partition(const __grid_constant__ Data data, const __grid_constant__ SortLevel level) {
  wb::ptx::wait_for_earlier_grid();
  Partition{wb::dynamic_shared<Partition::TempStorage>(), data, level}.run();
}

// The buckets go to `next_segments`, or at the last level, where that is null, to the finish.
extern "C" __global__ void __launch_bounds__(Listing::Shape::THREADS)
    list_pages(const __grid_constant__ SortLevel level, SortBucket* next_segments,
               const __grid_constant__ Work work) {
  wb::ptx::wait_for_earlier_grid();
  __shared__ union {
    Listing::TempStorage listing;
    WorkWriter::TempStorage writing;
  } storage;
  Listing{storage.listing, level, !next_segments}.run([&](uint32_t index, SortBucket bucket) {
    if (!next_segments) return WorkWriter{storage.writing, work}.add(bucket);
    if (threadIdx.x < level.max_bins) next_segments[index * level.max_bins + threadIdx.x] = bucket;
  });
}

// `finish` copies the buckets that do not fit here to the output, where the onesweep sorts them.
WB_DYNAMIC_SHARED(finish_large, LargeFinish::TempStorage);
extern "C" __global__ void __launch_bounds__(LargeFinishPolicy::BLOCK_THREADS, LARGE_FINISH_BLOCKS)
    finish_large(const __grid_constant__ Data data, const __grid_constant__ Work work,
                 const __grid_constant__ KeySchedule schedule) {
  wb::ptx::wait_for_earlier_grid();
  __shared__ uint64_t reserved;
  LargeFinish agent{wb::dynamic_shared<LargeFinish::TempStorage>(), data, work};
  for (uint32_t i = blockIdx.x; i < work.counts[1]; i += gridDim.x) {
    const SortBucket bucket = work.large[i];
    if (agent.fits(bucket)) {
      agent.sort(bucket);
    } else {
      schedule.append(bucket.begin, bucket.count, wb::Buffer::OUTPUT, reserved);
    }
    __syncthreads();
  }
}

// It needs nothing from finish_large, which has already waited for the kernels before that. So it
// waits last, and runs beside it: a few large buckets would otherwise leave most of the GPU idle.
WB_DYNAMIC_SHARED(finish, Finish::TempStorage);
extern "C" __global__ void __launch_bounds__(FinishPolicy::BLOCK_THREADS, FINISH_BLOCKS)
    finish(const __grid_constant__ Data data, const __grid_constant__ Work work) {
  __threadfence();  // A wait would have dropped what this SM's L1 holds from earlier kernels.
  Finish agent{wb::dynamic_shared<Finish::TempStorage>(), data, work};
  for (uint32_t i = blockIdx.x; i < work.counts[0]; i += gridDim.x) {
    const SortBucket piece = work.pieces[i];
    piece.contents == wb::Contents::MIXED ? agent.sort(piece) : agent.copy(piece);
    __syncthreads();
  }
  if (blockIdx.x == gridDim.x - 1) wb::ptx::wait_for_earlier_grid();
}
