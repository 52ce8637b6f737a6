// Decoupled look-back (Merrill and Garland, 2016) over the tiles' counts of one digit.
#pragma once

#include <thread/ptx.cuh>

namespace wb {

// A tile's status is a count and two flags, in a table of RADIX columns. The tile publishes its own
// count (the aggregate) early, and the INCLUSIVE prefix once that is known. The PARITY flag
// alternates from pass to pass, so a stale status reads as not ready and one clearing serves all.
template <typename Offset, int RADIX>
struct DigitLookBack {
  static constexpr Offset PARITY = Offset(1) << (8 * sizeof(Offset) - 1);
  static constexpr Offset INCLUSIVE = PARITY >> 1;
  static constexpr int WINDOW = 4;  // tiles read at once, to overlap the latencies of L2

  Offset* const status;  // the tile's own
  const int earlier_tiles;
  const int pass;
  const Offset parity = pass % 2 ? 0 : PARITY;

  WB_DEVICE Offset read(int tiles_back) const {
    return ptx::Relaxed::load(status - tiles_back * RADIX) ^ parity;
  }

  WB_DEVICE Offset wait_for_prefix() const {
    Offset prefix = 0;
    for (int back = 1;; back += WINDOW) {
      Offset statuses[WINDOW];
#pragma unroll
      for (int i = 0; i < WINDOW; ++i) statuses[i] = read(min(back + i, earlier_tiles));
#pragma unroll
      for (int i = 0; i < WINDOW; ++i) {
        while (statuses[i] & PARITY) {
          ptx::sleep(20);
          statuses[i] = read(back + i);
        }
        prefix += statuses[i] & (INCLUSIVE - 1);
        if (statuses[i] & INCLUSIVE) return prefix;
      }
    }
  }

  WB_DEVICE void publish_aggregate(Offset count) const {
    ptx::Relaxed::store(status, count | (earlier_tiles ? 0 : INCLUSIVE) | parity);
  }

  // Adds the earlier tiles' counts to the tile's own, and publishes and returns the sum.
  WB_DEVICE Offset find_inclusive(Offset count) const {
    if (earlier_tiles == 0) return count;
    count += wait_for_prefix();
    ptx::Relaxed::store(status, count | INCLUSIVE | parity);
    return count;
  }
};

}  // namespace wb
