// Decoupled look-back for one digit: how many keys the segment's earlier tiles have of it.
#pragma once
#ifndef WB_WINDOW
#define WB_WINDOW 4
#endif

#include <agent/schedule.cuh>

namespace wb {

// Each tile publishes its own count early, and the count up to and including itself once known.
// A word also carries the parity of the pass that wrote it, so the table is cleared only once.
template <typename Offset>
class DigitLookBack {
  static constexpr Offset PARITY = Offset(1) << (8 * sizeof(Offset) - 1);
  static constexpr Offset INCLUSIVE = PARITY >> 1;
  static constexpr int WINDOW =
      WB_WINDOW;  // tiles asked at once, since each answer takes a trip to L2

  Offset* const word;  // the tile's own
  const Offset parity;

  __device__ __forceinline__ Offset read(int tiles_back) const {
    return ptx::Relaxed::load(word - tiles_back * RADIX) ^ parity;
  }

 public:
  __device__ __forceinline__ DigitLookBack(Offset* word, int pass)
      : word(word), parity(pass % 2 ? 0 : PARITY) {}

  __device__ __forceinline__ void publish_own(Offset count) const {
    ptx::Relaxed::store(word, count | parity);
  }

  __device__ __forceinline__ void publish_inclusive(Offset count) const {
    ptx::Relaxed::store(word, count | INCLUSIVE | parity);
  }

  // The inclusive count of the tile before, of the `earlier_tiles` that there are. The first of
  // those must publish nothing but its inclusive count.
  __device__ __forceinline__ Offset wait_for_prefix(int earlier_tiles) const {
    Offset prefix = 0;
    for (int back = 1;; back += WINDOW) {
      Offset words[WINDOW];
#pragma unroll
      for (int i = 0; i < WINDOW; ++i) words[i] = read(min(back + i, earlier_tiles));
#pragma unroll
      for (int i = 0; i < WINDOW; ++i) {
        while (words[i] & PARITY) {
          __nanosleep(20);
          words[i] = read(back + i);
        }
        prefix += words[i] & (INCLUSIVE - 1);
        if (words[i] & INCLUSIVE) return prefix;
      }
    }
  }
};

}  // namespace wb
