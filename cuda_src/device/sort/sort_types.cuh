// The SortData that the sort's kernels share.
//
// Needs: Key, Value, Index, Offset, FLOATING, TIES, WRITES_KEYS, RAGGED.
#pragma once

#include <device/sort/sort_data.cuh>

using Data =
    wb::SortData<wb::KeyOrder<Key, FLOATING, TIES>, Value, Index, Offset, WRITES_KEYS, RAGGED>;
