// What the launches of a TWOSWEEP sort hand on to each other.
#pragma once

#include <device/sort/onesweep/plan.cuh>
#include <warp/reduce.cuh>

namespace wb {

constexpr int LANE_DIGITS = RADIX / WARP_THREADS;

// The bits that any lane has. The whole warp calls.
WB_DEVICE uint32_t warp_or(uint32_t bits) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(ALL_LANES, bits);
#else
  return warp_reduce(bits, [](uint32_t a, uint32_t b) { return a | b; });
#endif
}

WB_DEVICE uint64_t warp_or(uint64_t bits) {
  return uint64_t(warp_or(uint32_t(bits >> 32))) << 32 | warp_or(uint32_t(bits));
}

// What the first count finds out about a tile's radix keys.
template <typename RadixKey>
struct Survey {
  enum Disorder : uint32_t { NOT_ASCENDING = 1, NOT_DESCENDING = 2 };

  RadixKey low = ~RadixKey(0), high = 0;
  RadixKey varying = 0;   // the bits in which some key differs from the next
  RadixKey disorder = 0;  // as wide as the rest, so that no padding is copied

  static WB_DEVICE Survey of(RadixKey key, RadixKey next) {
    return {key, key, key ^ next, next < key ? NOT_ASCENDING : next > key ? NOT_DESCENDING : 0u};
  }

  WB_DEVICE Survey operator|(Survey other) const {
    return {min(low, other.low), max(high, other.high), varying | other.varying,
            disorder | other.disorder};
  }

  // Gives every thread the union of all theirs. The whole block calls.
  template <typename Shape>
  WB_DEVICE Survey across_block(Survey (&storage)[Shape::WARPS]) const {
    const Survey own_warp = across_warp();
    if (Shape::lane() == 0) storage[Shape::warp()] = own_warp;
    __syncthreads();
    return storage[Shape::lane() % Shape::WARPS].across_warp();
  }

  // Field by field, since from sm_80 on each word takes one instruction.
  WB_DEVICE Survey across_warp() const {
    return {~warp_reduce(~low, Max{}), warp_reduce(high, Max{}), warp_or(varying),
            warp_or(disorder)};
  }
};

// The host launches both kernels for every digit. Those of a digit that needs no pass end at once.
template <typename Data>
struct Sweep {
  using RadixKey = typename Data::RadixKey;

  struct TileTable {
    Vector<uint16_t, LANE_DIGITS> counts[WARP_THREADS];  // as a warp reads them
    Survey<RadixKey> survey;
  };

  struct Plan {
    RadixKey base;    // subtracted from every radix key: see DigitSpan
    RadixKey passes;  // a bit for each digit to sort by, and none if the keys are in some order

    static WB_DEVICE Plan of(Survey<RadixKey> row) {
      if (row.disorder != (row.NOT_ASCENDING | row.NOT_DESCENDING)) return {};
      const DigitSpan span = DigitSpan::of(row.low, row.high);
      Plan plan{RadixKey(span.base)};
      for (int digit = 0; digit < span.digits; ++digit) {
        plan.passes |= uint32_t((row.varying >> digit * DIGIT_BITS) % RADIX != 0) << digit;
      }
      return plan;
    }

    WB_DEVICE bool sorts_by(uint32_t digit) const { return passes >> digit & 1; }
    WB_DEVICE uint32_t passes_after(uint32_t digit) const {
      return __popc(uint32_t(passes) >> digit + 1);
    }

    // The passes alternate between two buffers, so that the last one writes OUTPUT.
    WB_DEVICE Buffer target(uint32_t digit) const {
      return passes_after(digit) % 2 ? Buffer::ALTERNATE : Buffer::OUTPUT;
    }
    WB_DEVICE Buffer source(uint32_t digit) const {
      return passes & (1u << digit) - 1 ? other_than(target(digit)) : Buffer::INPUT;
    }
  };

  TileTable* tables;       // by block
  Plan* plans;             // by row; the first scatter makes them
  uint32_t length, tiles;  // of a row
  uint32_t digit, first_digit;

  WB_DEVICE bool is_first() const { return digit == first_digit; }
  WB_DEVICE uint32_t row() const { return blockIdx.x / tiles; }
  WB_DEVICE uint32_t tile() const { return blockIdx.x % tiles; }
  WB_DEVICE uint64_t row_begin() const { return uint64_t(row()) * length; }
};

}  // namespace wb
