// The warp-level functions that builtins.h leaves out.
#pragma once

#include <builtins.h>

// Inlined, so that each call in the source has an address of its own.
__attribute__((always_inline)) inline unsigned __activemask() { return wb::emulator::converge(); }

template <typename T>
inline unsigned __match_all_sync(unsigned mask, T item, int* all_alike) {
  *all_alike = __match_any_sync(mask, item) == __ballot_sync(mask, true);
  return *all_alike ? mask : 0;
}
inline int __uni_sync(unsigned mask, int vote) {
  int all_alike;
  return __match_all_sync(mask, vote != 0, &all_alike), all_alike;
}

namespace wb::emulator {

template <typename T, typename Combine>
inline T reduce_lanes(unsigned mask, T item, Combine combine) {
  const unsigned others = __ballot_sync(mask, true) & ~(1u << lane);
  const uint64_t* words = meet(mask, item);
  for (int i = 0; i < 32; ++i) {
    if (others >> i & 1) item = combine(item, T(words[i]));
  }
  return item;
}

}  // namespace wb::emulator

#define WB_REDUCE(name, T, result)                                                  \
  inline T __reduce_##name##_sync(unsigned mask, T item) {                          \
    return wb::emulator::reduce_lanes(mask, item, [](T a, T b) { return result; }); \
  }
WB_REDUCE(add, int, unsigned(a) + b)
WB_REDUCE(min, int, min(a, b))
WB_REDUCE(max, int, max(a, b))
WB_REDUCE(add, unsigned, a + b)
WB_REDUCE(min, unsigned, min(a, b))
WB_REDUCE(max, unsigned, max(a, b))
WB_REDUCE(and, unsigned, a& b)
WB_REDUCE(or, unsigned, a | b)
WB_REDUCE(xor, unsigned, a ^ b)
#undef WB_REDUCE
