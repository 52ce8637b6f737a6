// The BLOCK sort: one kernel, for rows that fit in shared memory.
//
// Needs: those of sort_types.cuh; Policy.
#pragma once

#include <device/sort/row_sort_agent.cuh>
#include <device/sort/sort_types.cuh>

using RowSort = wb::RowSortAgent<Policy, Data>;

WB_DYNAMIC_SHARED(sort_rows, RowSort::TempStorage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    sort_rows(const __grid_constant__ Data data, uint64_t rows, int length) {
  RowSort{wb::dynamic_shared<RowSort::TempStorage>(), data}.run(rows, length);
}
