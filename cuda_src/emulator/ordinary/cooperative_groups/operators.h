// The operators of reduce and the scans. `less` and `greater` give an item, and not a bool.
#pragma once

#include <cooperative_groups.h>

namespace cooperative_groups {

#define WB_OPERATOR(name, result)                   \
  template <typename T>                             \
  struct name {                                     \
    T operator()(T a, T b) const { return result; } \
  };
WB_OPERATOR(plus, a + b)
WB_OPERATOR(less, b < a ? b : a)
WB_OPERATOR(greater, a < b ? b : a)
WB_OPERATOR(bit_and, a& b)
WB_OPERATOR(bit_or, a | b)
WB_OPERATOR(bit_xor, a ^ b)
#undef WB_OPERATOR

}  // namespace cooperative_groups
