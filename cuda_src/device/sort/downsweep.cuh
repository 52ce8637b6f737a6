// One pass of the downsweep sort: upsweep, scan_spine, then downsweep.
//
// Needs: those of sort_types.cuh; Policy, SpinePolicy.
#pragma once

#include <device/look_back/scan_look_back.cuh>
#include <device/scan/scan_tile.cuh>
#include <device/signature.cuh>
#include <device/sort/downsweep_agent.cuh>
#include <device/sort/sort_types.cuh>

using Run = wb::BlockRun<Policy>;
using Digit = wb::OrderedDigit<Data::Order, Policy::RADIX_BITS>;

struct PassParams {
  uint64_t* spine;
  wb::EvenShare shares;
  int begin_bit;
  wb::Buffer from, to;
  uint32_t is_last;
};

using Upsweep = wb::UpsweepAgent<Policy, Data>;
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    upsweep(const __grid_constant__ Data data, PassParams terms) {
  __shared__ Upsweep::TempStorage storage;
  const Run run(terms.spine, terms.shares);
  Upsweep{storage}.run(data.keys(terms.from, run.row_begin), run,
                       Digit{data.order, {terms.begin_bit}});
}

// A block for each tile of the spine, the table of counts. `tickets` and `states` start as zeros.
using SpineScan = wb::ScanTileAgent<SpinePolicy, uint64_t, uint64_t, uint64_t, wb::Sum, true>;
WB_EXPORT_SIZE(tile_state, wb::TileState<uint64_t>);
extern "C" __global__ void __launch_bounds__(SpinePolicy::BLOCK_THREADS)
    scan_spine(uint64_t* spine, uint64_t count, uint32_t* tickets,
               wb::TileState<uint64_t>* states) {
  __shared__ SpineScan::TempStorage storage;
  __shared__ uint32_t ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(tickets, 1);
  __syncthreads();
  wb::LookBackPrefix<uint64_t, wb::Sum> prefix{states, ticket, 0};
  SpineScan{storage}.run(spine, spine, uint64_t(prefix.tile) * SpineScan::TILE, count, prefix);
}

using Downsweep = wb::DownsweepAgent<Policy, Data>;
WB_DYNAMIC_SHARED(downsweep, Downsweep::TempStorage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    downsweep(const __grid_constant__ Data data, PassParams terms) {
  const Run run(terms.spine, terms.shares);
  Downsweep{wb::dynamic_shared<Downsweep::TempStorage>()}.run(
      wb::Move<Data>::of(data, run.row_begin, terms.from, terms.to, terms.is_last), run,
      Digit{data.order, {terms.begin_bit}});
}
