// The ONESWEEP sort: list_rows, count_digits, then onesweep.
//
// Needs: those of sort_types.cuh; KeyPolicy, KEY_BLOCKS, HISTOGRAM_THREADS, HISTOGRAM_BYTES.
#pragma once

#include <device/signature.cuh>
#include <device/sort/onesweep/agent.cuh>
#include <device/sort/onesweep/histogram.cuh>
#include <device/sort/sort_types.cuh>

constexpr int KEY_TILE = KeyPolicy::BLOCK_THREADS * KeyPolicy::ITEMS_PER_THREAD;
using KeySchedule = wb::Schedule<Offset, sizeof(Key), KEY_TILE>;
using KeyHistogram =
    wb::HistogramAgent<Data, KEY_TILE, wb::BlockShape<HISTOGRAM_THREADS>, HISTOGRAM_BYTES>;
using KeyOnesweep = wb::OnesweepAgent<KeyPolicy, Data>;

WB_EXPORT_SIZE(progress, wb::Progress);
WB_EXPORT_SIZE(key_segment, KeySchedule::Entry);

// Makes each row a segment of the schedule, with a block for each.
extern "C" __global__ void list_rows(KeySchedule schedule, uint64_t length, wb::Buffer source) {
  wb::ptx::wait_for_earlier_grid();
  const uint32_t tiles = schedule.tiles_for(length);
  if (blockIdx.x == 0 && threadIdx.x == 0) schedule.reset(gridDim.x, gridDim.x * tiles);
  schedule.open(blockIdx.x, blockIdx.x * length, length, blockIdx.x * tiles, source);
}

WB_DYNAMIC_SHARED(count_digits, KeyHistogram::TempStorage);
extern "C" __global__ void __launch_bounds__(HISTOGRAM_THREADS)
    count_digits(const __grid_constant__ Data data, const __grid_constant__ KeySchedule schedule) {
  wb::ptx::wait_for_earlier_grid();
  auto& storage = wb::dynamic_shared<KeyHistogram::TempStorage>();
  KeyHistogram{storage, data, schedule}.run();
}

WB_DYNAMIC_SHARED(onesweep, KeyOnesweep::TempStorage);
extern "C" __global__ void __launch_bounds__(KeyPolicy::BLOCK_THREADS, KEY_BLOCKS)
    onesweep(const __grid_constant__ Data data, const __grid_constant__ KeySchedule schedule) {
  wb::ptx::wait_for_earlier_grid();
  auto& storage = wb::dynamic_shared<KeyOnesweep::TempStorage>();
  KeyOnesweep{storage, data, schedule}.run();
}
