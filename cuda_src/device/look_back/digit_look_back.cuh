// Decoupled look-back for one digit: how many keys of it the tiles taken so far have.
#pragma once

#include <thread/ptx.cuh>

namespace wb {

// Each tile publishes its own count early, and the count up to and including itself once known.
// A word also carries the parity of the pass that wrote it, so the table is cleared only once.
template <typename Offset, int RADIX>
class DigitLookBack {
  static constexpr Offset PARITY = Offset(1) << (8 * sizeof(Offset) - 1);
  static constexpr Offset INCLUSIVE = PARITY >> 1;
  static constexpr int WINDOW = 4;  // tiles asked at once, since each answer takes a trip to L2

  Offset* const word;  // the tile's own
  const int earlier_tiles;
  const Offset parity;

  WB_DEVICE Offset read(int tiles_back) const {
    return ptx::Relaxed::load(word - tiles_back * RADIX) ^ parity;
  }

  WB_DEVICE Offset wait_for_prefix() const {
    Offset prefix = 0;
    for (int back = 1;; back += WINDOW) {
      Offset words[WINDOW];
#pragma unroll
      for (int i = 0; i < WINDOW; ++i) words[i] = read(min(back + i, earlier_tiles));
#pragma unroll
      for (int i = 0; i < WINDOW; ++i) {
        while (words[i] & PARITY) {
          ptx::sleep(20);
          words[i] = read(back + i);
        }
        prefix += words[i] & (INCLUSIVE - 1);
        if (words[i] & INCLUSIVE) return prefix;
      }
    }
  }

 public:
  WB_DEVICE DigitLookBack(Offset* word, uint32_t earlier_tiles, int pass)
      : word(word), earlier_tiles(earlier_tiles), parity(pass % 2 ? 0 : PARITY) {}

  WB_DEVICE void publish_own(Offset count) const {
    ptx::Relaxed::store(word, count | (earlier_tiles ? 0 : INCLUSIVE) | parity);
  }

  // Adds the earlier tiles' counts to the tile's own, and publishes and returns the sum.
  WB_DEVICE Offset find_inclusive(Offset count) const {
    if (earlier_tiles == 0) return count;
    count += wait_for_prefix();
    ptx::Relaxed::store(word, count | INCLUSIVE | parity);
    return count;
  }
};

}  // namespace wb
