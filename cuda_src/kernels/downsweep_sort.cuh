// One pass of the downsweep sort: upsweep, scan_spine, then downsweep.
//
// Needs: those of sort_types.cuh; Policy, SpinePolicy.
#pragma once

#include <agent/downsweep.cuh>
#include <agent/scan_tile.cuh>
#include <kernels/sort_types.cuh>

using Run = wb::BlockRun<1 << Policy::RADIX_BITS>;
using Digit = wb::OrderedDigit<Data::Order, Policy::RADIX_BITS>;

struct PassTerms {
  uint64_t* spine;
  uint64_t length, block_items;
  int begin_bit;
  wb::Place from, to;
  uint32_t is_last;
};

using Upsweep = wb::UpsweepAgent<Policy, Data>;
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    upsweep(const __grid_constant__ Data data, PassTerms pass) {
  __shared__ Upsweep::TempStorage storage;
  const Run run(pass.spine, pass.length, pass.block_items);
  Upsweep(storage).run(data.keys(pass.from, run.row_begin), run,
                       Digit{data.order, {pass.begin_bit}});
}

// One block.
using SpineScan = wb::ScanTileAgent<SpinePolicy, uint64_t, uint64_t, uint64_t, wb::Sum, true>;
extern "C" __global__ void __launch_bounds__(SpinePolicy::BLOCK_THREADS)
    scan_spine(uint64_t* spine, uint64_t count) {
  __shared__ SpineScan::TempStorage storage;
  wb::RunningPrefix<uint64_t, wb::Sum> prefix;
  for (uint64_t begin = 0; begin < count; begin += SpineScan::TILE) {
    SpineScan(storage).run(spine, spine, begin, count, prefix);
    __syncthreads();
  }
}

using Downsweep = wb::DownsweepAgent<Policy, Data>;
WB_DYNAMIC_SHARED(downsweep, Downsweep::TempStorage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    downsweep(const __grid_constant__ Data data, PassTerms pass) {
  const Run run(pass.spine, pass.length, pass.block_items);
  Downsweep(wb::dynamic_shared<Downsweep::TempStorage>())
      .run(wb::Move<Data>::of(data, run.row_begin, pass.from, pass.to, pass.is_last), run,
           Digit{data.order, {pass.begin_bit}});
}
