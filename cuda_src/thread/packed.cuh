// Small numbers that share registers.
#pragma once

#include <thread/storage.cuh>

namespace wb {

// COUNT numbers of BITS each. Each is set at most once, and indexed by a constant.
template <int COUNT, int BITS>
class Packed {
  static constexpr int PER_WORD = 32 / BITS;
  uint32_t words[ceil_div(COUNT, PER_WORD)] = {};

 public:
  WB_DEVICE void set(int i, uint32_t number) {
    words[i / PER_WORD] += number << (i % PER_WORD * BITS);
    asm("" : "+r"(words[i / PER_WORD]));  // Stops nvcc from keeping an unpacked copy too.
  }

  WB_DEVICE uint32_t operator[](int i) const {
    return words[i / PER_WORD] >> (i % PER_WORD * BITS) & ((1 << BITS) - 1);
  }
};

}  // namespace wb
