// The hybrid sort's map from words to buckets. It never falls as the word rises, whatever sample
// it was made from, so a poor sample costs time and nothing else.
#pragma once

#include <block/extent.cuh>
#include <device/sort/sort_data.cuh>

namespace wb {

// A rising, piecewise linear map of the 32-bit numbers onto themselves, in equal cells.
template <int CELL_BITS>
struct Curve {
  static constexpr int CELLS = 1 << CELL_BITS;
  uint32_t cells[CELLS];  // the upper half of where each begins, and below that of its height

  static WB_DEVICE uint32_t cell_of(uint32_t x) { return x >> (32 - CELL_BITS); }

  WB_DEVICE uint32_t operator()(uint32_t x) const {
    const uint32_t cell = cells[cell_of(x)];
    // The height is left in `cell`, as one more step of the 65,536 that climb it.
    return cell + (cell & 0xffff) * (x << CELL_BITS >> 16);
  }
};

// Evens out skewed words. The first curve finds where they are, even among a float's exponents;
// that leaves cells of about equal weight for the second to level.
struct Curves {
  Curve<10> coarse;
  Curve<8> fine;
};

// Where a word lies between two limits, as a 32-bit fraction; words outside count as the limit.
template <typename Word>
struct Window {
  Word low, high;
  Top32<Word> top;

  static WB_DEVICE Window of(Word low, Word high) {
    return {low, high, Top32<Word>::of_range(high - low)};
  }
  WB_DEVICE uint32_t operator()(Word word) const { return top(min(max(word, low), high) - low); }
};

enum class Spread : uint32_t { NO_BUCKETS, LINEAR, CURVED };

// What a key costs, in sixteenths of a onesweep pass, on top of one whose bucket fits the finish.
struct Budget {
  static constexpr uint32_t LARGE = 96;  // at worst, in a bucket too large for the first finish
  uint32_t leftover;                     // in one too large for both
  uint32_t spare;                        // on average, before a plain onesweep is cheaper
};

template <typename Word>
struct BucketMap {
  Spread spread;
  uint32_t scale;          // from a fraction to a bucket
  uint32_t large_buckets;  // how many the first finish has left to the second
  Budget budget;
  Window<Word> window;
  Curves curves;
};

// Maps keys to buckets.
template <typename Order, bool CURVED>
struct BucketOf {
  const Order& order;
  const Window<typename Order::Word> window;
  const uint32_t scale;
  const Curves& curves;

  WB_DEVICE uint32_t operator()(typename Order::Key key) const {
    const uint32_t fraction = window(order(key));
    return __umulhi(CURVED ? curves.fine(curves.coarse(fraction)) : fraction, scale);
  }
};

// Calls visit(bucket_of), unless buckets have been declined. The whole block calls, with
// shared memory for the curves.
template <typename Order, typename Visit>
WB_DEVICE void with_buckets(const BucketMap<typename Order::Word>& map, const Order& order,
                            Curves& shared, Visit visit) {
  if (map.spread == Spread::LINEAR) {
    visit(BucketOf<Order, false>{order, map.window, map.scale, shared});
  } else if (map.spread == Spread::CURVED) {
    for (int i = threadIdx.x; i < shared.coarse.CELLS; i += blockDim.x) {
      shared.coarse.cells[i] = map.curves.coarse.cells[i];
      if (i < shared.fine.CELLS) shared.fine.cells[i] = map.curves.fine.cells[i];
    }
    __syncthreads();
    visit(BucketOf<Order, true>{order, map.window, map.scale, shared});
  }
}

}  // namespace wb
