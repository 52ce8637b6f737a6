// The hybrid sort's map from keys to buckets: an estimate of the keys' cumulative distribution. It
// is monotonic whatever sample it was made from, so a poor sample costs only time.
#pragma once

#include <block/key_range.cuh>
#include <device/sort/sort_data.cuh>

namespace wb {

// A monotonic, piecewise linear function from 32 bits to 32 bits, over cells of equal width.
template <int CELL_BITS>
struct Curve {
  static constexpr int CELLS = 1 << CELL_BITS;
  uint32_t cells[CELLS];  // start << 16 | height, both in units of 2^16

  static WB_DEVICE uint32_t cell_of(uint32_t x) { return x >> (32 - CELL_BITS); }

  WB_DEVICE uint32_t operator()(uint32_t x) const {
    const uint32_t cell = cells[cell_of(x)];
    // Interpolates by the top 16 bits of x's offset in its cell. `cell` is not masked, so this adds
    // height * (offset + 1), which still cannot pass the next cell's start.
    return cell + (cell & 0xffff) * (x << CELL_BITS >> 16);
  }
};

// For skewed keys, fine(coarse(x)) is about uniform. The coarse curve stretches the ranges that
// hold keys, such as a few of a float's exponents, and the fine one evens out what is left.
struct Curves {
  Curve<10> coarse;
  Curve<8> fine;
};

// Clamps a radix key to [low, high], and gives its offset there as a 32-bit fraction.
template <typename RadixKey>
struct Clamp {
  RadixKey low, high;
  Normalizer<RadixKey> normalize;

  static WB_DEVICE Clamp of(RadixKey low, RadixKey high) {
    return {low, high, Normalizer<RadixKey>::for_span(high - low)};
  }
  WB_DEVICE uint32_t operator()(RadixKey key) const {
    return normalize(min(max(key, low), high) - low);
  }
};

enum class MapKind : uint32_t { NO_BUCKETS, LINEAR, CURVED };

// The extra cost of a key in an oversized bucket, in the units of BucketChoice in sample.cuh.
struct Budget {
  static constexpr uint32_t LARGE_COST = 96;  // in finish_large; an estimate of the worst case
  uint32_t leftover_cost;                     // in a bucket too large for that too
  uint32_t slack;  // the mean extra cost at which a plain onesweep becomes cheaper
};

template <typename RadixKey>
struct BucketMap {
  MapKind kind;
  uint32_t scale;          // from a fraction to a bucket
  uint32_t large_buckets;  // how many `finish` has left to `finish_large`
  Budget budget;
  Clamp<RadixKey> clamp;
  Curves curves;
};

// Maps keys to buckets.
template <typename Order, bool CURVED>
struct BucketOf {
  const Order& order;
  const Clamp<typename Order::RadixKey> clamp;
  const uint32_t scale;
  const Curves& curves;

  WB_DEVICE uint32_t operator()(typename Order::Key key) const {
    const uint32_t fraction = clamp(order(key));
    return __umulhi(CURVED ? curves.fine(curves.coarse(fraction)) : fraction, scale);
  }
};

// Calls visit(bucket_of), unless the map is NO_BUCKETS. The whole block calls, with
// shared memory for the curves.
template <typename Order, typename Visit>
WB_DEVICE void with_buckets(const BucketMap<typename Order::RadixKey>& map, const Order& order,
                            Curves& shared, Visit visit) {
  if (map.kind == MapKind::LINEAR) {
    visit(BucketOf<Order, false>{order, map.clamp, map.scale, shared});
  } else if (map.kind == MapKind::CURVED) {
    for (int i = threadIdx.x; i < shared.coarse.CELLS; i += blockDim.x) {
      shared.coarse.cells[i] = map.curves.coarse.cells[i];
      if (i < shared.fine.CELLS) shared.fine.cells[i] = map.curves.fine.cells[i];
    }
    __syncthreads();
    visit(BucketOf<Order, true>{order, map.clamp, map.scale, shared});
  }
}

}  // namespace wb
