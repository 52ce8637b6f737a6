// A counter for each warp and digit: what the match ranks and the atomic rank are made of.
#pragma once

#include <block/digits.cuh>
#include <block/scan.cuh>
#include <warp/match.cuh>

namespace wb {

// A tile is ranked in three steps. Each warp counts its keys' digits. The block turns the counts
// into the place where each warp's keys of each digit begin. Each warp then goes through its keys
// again in the same order, and claims their places.
template <typename Shape, int RADIX_BITS, ScanAlgorithm SCAN_ALGORITHM>
class WarpCounters {
  static_assert(Shape::WHOLE_WARPS, "the match and atomic ranks need whole warps");
  using Owned = OwnedDigits<Shape, RADIX_BITS>;
  using Scan = BlockScan<int, Shape, SCAN_ALGORITHM>;

  struct Storage {
    int counters[Shape::WARPS][Owned::DIGITS];
    typename Scan::TempStorage scan;
  };
  Storage& storage;
  int* const own = storage.counters[Shape::warp()];

 public:
  struct TempStorage : Uninitialized<Storage> {};
  using PerDigit = int[Owned::PER_THREAD];

  WB_DEVICE explicit WarpCounters(TempStorage& temp) : storage(temp.alias()) {}

  // The calling warp's counter.
  WB_DEVICE int operator[](uint32_t digit) const { return own[digit]; }

  WB_DEVICE void clear() {
#pragma unroll
    for (int first = 0; first < Owned::DIGITS; first += WARP_THREADS) {
      if (first + Shape::lane() < Owned::DIGITS) own[first + Shape::lane()] = 0;
    }
    __syncwarp();
  }

  WB_DEVICE void count(uint32_t digit) { atomicAdd(&own[digit], 1); }

  // Gives the tile's count of each digit that the caller owns. The whole block calls.
  WB_DEVICE void total(PerDigit& counts) {
    __syncthreads();
#pragma unroll
    for (int& count : counts) count = 0;
    Owned::for_each([&](int i, int digit) {
#pragma unroll
      for (int warp = 0; warp < Shape::WARPS; ++warp) counts[i] += storage.counters[warp][digit];
    });
  }

  // Turns the counters into places, and `digits` from total()'s counts into each digit's first
  // place. The whole block calls, and must pass a barrier before it claims.
  WB_DEVICE void scan(PerDigit& digits) {
    Scan(storage.scan).exclusive_scan(digits, 0, Sum{});
    Owned::for_each([&](int i, int digit) {
      int place = digits[i];
#pragma unroll
      for (int warp = 0; warp < Shape::WARPS; ++warp) {
        const int count = storage.counters[warp][digit];
        storage.counters[warp][digit] = place;
        place += count;
      }
    });
  }

  // The next place for `digit`, in lane order among `peers`, the lanes that hold the same digit.
  WB_DEVICE int claim_in_order(uint32_t digit, uint32_t peers) {
    const int first = own[digit];
    const int peers_before = __popc(peers & ptx::lanes_before());
    __syncwarp();
    if (peers_before == 0) own[digit] = first + __popc(peers);
    __syncwarp();
    return first + peers_before;
  }

  // The next place for `digit`. The hardware has only been seen to serve equal digits in lane
  // order, but does not promise to, so a caller that needs the order must check it.
  WB_DEVICE int claim_unordered(uint32_t digit) { return atomicAdd(&own[digit], 1); }
};

}  // namespace wb
