// Digits of keys, and how a block's threads divide the work that is done once per digit.
#pragma once

#include <block/shape.cuh>

namespace wb {

// Takes BITS bits of an unsigned key, from `begin_bit` up.
template <int BITS>
struct DigitAt {
  int begin_bit;

  template <typename Key>
  WB_DEVICE uint32_t operator()(Key key) const {
    return uint32_t(key >> begin_bit) & ((1u << BITS) - 1);
  }
};

// Each thread owns PER_THREAD consecutive digits; in a large block the last threads own none.
template <typename Shape, int RADIX_BITS>
struct OwnedDigits {
  static constexpr int DIGITS = 1 << RADIX_BITS;
  static constexpr int PER_THREAD = ceil_div(DIGITS, Shape::THREADS);

  // Calls visit(i, digit) for the caller's i-th digit.
  template <typename Visit>
  static WB_DEVICE void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < PER_THREAD; ++i) {
      const int digit = Shape::thread() * PER_THREAD + i;
      if (DIGITS % Shape::THREADS == 0 || digit < DIGITS) visit(i, digit);
    }
  }
};

}  // namespace wb
