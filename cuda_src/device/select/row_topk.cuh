// The top-k of rows that are many or short, with a block for each.
//
// Needs: those of selection.cuh; BLOCKS on each SM.
#pragma once

#include <device/select/selection.cuh>

WB_DYNAMIC_SHARED(select_keys, Select::TempStorage);
extern "C" __global__ void __launch_bounds__(Shape::THREADS, BLOCKS)
    select_keys(const __grid_constant__ Selection job, wb::BlockSampling sampling) {
  wb::ptx::wait_for_earlier_grid();
  auto& storage = wb::dynamic_shared<Select::TempStorage>();
  Select{storage, int(job.k)}.select(job.row_keys(blockIdx.x), job.length, sampling,
                                     [&](Key key, uint32_t i) { return job.item_of(key, i); });
  job.write(blockIdx.x, 0, storage.items, job.k);
}
