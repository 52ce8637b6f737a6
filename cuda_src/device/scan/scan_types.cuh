// The tile agent that the scan's kernels share.
//
// Needs: Policy, Input, Accumulator, Output, Op, EXCLUSIVE.
#pragma once

#include <device/scan/scan_tile.cuh>

using Tile = wb::ScanTileAgent<Policy, Input, Accumulator, Output, Op, EXCLUSIVE>;

// Kernels take the initial value as an Output's bits.
WB_DEVICE Accumulator initial_from(uint64_t bits) {
  return Accumulator(wb::bit_cast<Output>(wb::WidestWord<sizeof(Output)>(bits)));
}
