// The ONESWEEP sort: list_rows, count_digits, then onesweep.
//
// Needs: those of sort_types.cuh; KeyPolicy, KEY_BLOCKS, HISTOGRAM_THREADS, HISTOGRAM_BYTES.
#pragma once

#include <device/signature.cuh>
#include <device/sort/onesweep/agent.cuh>
#include <device/sort/onesweep/histogram.cuh>
#include <device/sort/sort_types.cuh>

template <typename PassPolicy>
constexpr int TILE_OF = PassPolicy::BLOCK_THREADS * PassPolicy::ITEMS_PER_THREAD;

template <typename PassPolicy, typename KeyMap, int DIGITS, int BYTES>
using Histogram = wb::HistogramAgent<Data, KeyMap, DIGITS, TILE_OF<PassPolicy>,
                                     wb::BlockShape<HISTOGRAM_THREADS>, BYTES>;

using KeySchedule = wb::Schedule<Offset, sizeof(Key), TILE_OF<KeyPolicy>>;
using KeyHistogram = Histogram<KeyPolicy, Data::Order, sizeof(Key), HISTOGRAM_BYTES>;
using KeyOnesweep = wb::OnesweepAgent<KeyPolicy, Data, Data::Order, sizeof(Key)>;

WB_EXPORT_SIZE(progress, wb::Progress);
WB_EXPORT_SIZE(key_segment, KeySchedule::Entry);

// Makes each row a segment of the schedule, with a block for each.
extern "C" __global__ void list_rows(KeySchedule schedule, uint64_t length, wb::Buffer source) {
  const uint32_t tiles = schedule.tiles_for(length);
  if (blockIdx.x == 0 && threadIdx.x == 0) schedule.reset(gridDim.x, gridDim.x * tiles);
  schedule.open(blockIdx.x, blockIdx.x * length, length, blockIdx.x * tiles, source);
}

WB_DYNAMIC_SHARED(count_digits, KeyHistogram::TempStorage);
extern "C" __global__ void __launch_bounds__(HISTOGRAM_THREADS)
    count_digits(const __grid_constant__ Data data, const __grid_constant__ KeySchedule schedule) {
  auto& storage = wb::dynamic_shared<KeyHistogram::TempStorage>();
  KeyHistogram{storage, data, data.order, schedule}.run(wb::Buffer::OUTPUT, [](auto) {});
}

WB_DYNAMIC_SHARED(onesweep, KeyOnesweep::TempStorage);
extern "C" __global__ void __launch_bounds__(KeyPolicy::BLOCK_THREADS, KEY_BLOCKS)
    onesweep(const __grid_constant__ Data data, const __grid_constant__ KeySchedule schedule) {
  auto& storage = wb::dynamic_shared<KeyOnesweep::TempStorage>();
  KeyOnesweep{storage, data, data.order, schedule}.run(wb::Buffer::OUTPUT, true);
}
