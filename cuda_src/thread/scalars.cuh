// NumPy's scalar types that C++ lacks, as far as a scan needs them.
#pragma once

#include <thread/storage.cuh>

namespace wb {

// A bool whose byte may be any non-zero value.
struct Truth {
  uint8_t byte;

  Truth() = default;
  template <typename T>
  WB_DEVICE explicit Truth(T value) : byte(value != 0) {}
  WB_DEVICE operator bool() const { return byte != 0; }
};

// A 16-bit float with this many exponent bits. It rounds to the nearest, and ties to even.
template <int EXPONENT_BITS>
struct NarrowFloat {
  static constexpr int DROPPED = 8 + EXPONENT_BITS;  // of a float's fraction bits
  static constexpr uint32_t INFINITE = 0x7fff >> (15 - EXPONENT_BITS) << (15 - EXPONENT_BITS);
  static constexpr uint32_t REBIAS = 128 - (1 << (EXPONENT_BITS - 1));
  uint16_t bits;

  NarrowFloat() = default;

  WB_DEVICE explicit NarrowFloat(float value) {
    const uint32_t all = bit_cast<uint32_t>(value), magnitude = all & 0x7fffffff;
    uint32_t rounded;
    if (magnitude > 0x7f800000) {
      rounded = 0x7fff;
    } else if (magnitude < (REBIAS + 1) << 23) {
      // Adding this number leaves a subnormal's bits, rounded, at the bottom of the sum.
      constexpr uint32_t ALIGNER = (REBIAS + 1 + DROPPED) << 23;
      rounded =
          bit_cast<uint32_t>(bit_cast<float>(magnitude) + bit_cast<float>(+ALIGNER)) - ALIGNER;
    } else {
      const uint32_t half = (1u << (DROPPED - 1)) - 1 + (magnitude >> DROPPED & 1);
      rounded = min((magnitude - (REBIAS << 23) + half) >> DROPPED, +INFINITE);
    }
    bits = (all >> 16 & 0x8000) | rounded;
  }

  WB_DEVICE operator float() const {
    const uint32_t magnitude = bits & 0x7fff;
    const uint32_t special = magnitude >= INFINITE ? 0x7f800000 : 0;
    const uint32_t moved = uint32_t(bits & 0x8000) << 16 | magnitude << DROPPED | special;
    return bit_cast<float>(moved) * bit_cast<float>((127 + REBIAS) << 23);
  }
};

using Float16 = NarrowFloat<5>;
using BFloat16 = NarrowFloat<8>;

// A datetime64 or timedelta64, whose NaT propagates and compares as a NaN does.
struct Time {
  static constexpr int64_t NOT_A_TIME = int64_t(1ull << 63);
  int64_t ticks;

  WB_DEVICE bool both_valid(Time other) const {
    return ticks != NOT_A_TIME && other.ticks != NOT_A_TIME;
  }
  WB_DEVICE Time operator+(Time other) const {
    return {both_valid(other) ? int64_t(uint64_t(ticks) + other.ticks) : NOT_A_TIME};
  }
  WB_DEVICE bool operator<(Time other) const { return both_valid(other) && ticks < other.ticks; }
  WB_DEVICE bool operator>(Time other) const { return other < *this; }
  WB_DEVICE bool operator!=(Time other) const { return !both_valid(other) || ticks != other.ticks; }
};

}  // namespace wb
