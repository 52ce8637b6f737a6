// What all the tiles of a segment share in one step of its plan.
#pragma once

#include <device/sort/onesweep/schedule.cuh>

namespace wb {

template <typename Data>
struct Pass {
  Move<Data> stored_move;
  typename Data::Offset (*look_back)[RADIX];  // from the segment's first tile
  const typename Data::Offset* digit_ends;
  typename Data::Offset count;
  uint32_t tiles;
  uint64_t base;
  int number;     // of the step in the segment's plan
  uint32_t step;  // the digit to sort by, or COPY_STEP or one after it

  WB_DEVICE Move<Data> move() const {
    using ptx::as_global;
    const Move<Data>& m = stored_move;
    return {as_global(m.keys_in),    as_global(m.values_in),   as_global(m.keys_out),
            as_global(m.values_out), as_global(m.indices_out), m.numbers_items,
            m.writes_indices};
  }
};

}  // namespace wb
