// A counter for each warp and digit: what the match ranks and the atomic rank are made of.
#pragma once

#include <block/digits.cuh>
#include <block/scan.cuh>
#include <warp/match.cuh>

namespace wb {

// A tile is ranked in three steps. Each warp counts its keys' digits. The block scans the counts,
// which gives the first rank of each warp's keys of each digit. Each warp then goes through its
// keys again in the same order, and takes the next rank from each one's counter.
template <typename Shape, int RADIX_BITS, ScanAlgorithm SCAN_ALGORITHM>
struct WarpCounters {
  static_assert(Shape::WHOLE_WARPS, "the match and atomic ranks need whole warps");
  using Owned = OwnedDigits<Shape, RADIX_BITS>;
  using PerDigit = int[Owned::PER_THREAD];
  using Scan = BlockScan<int, Shape, SCAN_ALGORITHM>;

  struct TempStorage {
    int counters[Shape::WARPS][Owned::DIGITS];
    typename Scan::TempStorage scan;
  };
  TempStorage& storage;
  int* const own = storage.counters[Shape::warp()];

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

  // Turns the counters into first ranks, and `starts` from total()'s counts into each digit's first
  // rank. The whole block calls, and must pass a barrier before it takes a rank.
  WB_DEVICE void scan(PerDigit& starts) {
    Scan(storage.scan).exclusive_scan(starts, 0, Sum{});
    Owned::for_each([&](int i, int digit) {
      int rank = starts[i];
#pragma unroll
      for (int warp = 0; warp < Shape::WARPS; ++warp) {
        const int count = storage.counters[warp][digit];
        storage.counters[warp][digit] = rank;
        rank += count;
      }
    });
  }

  // Takes a rank for `digit`, in lane order among `peers`, the lanes that hold the same digit.
  WB_DEVICE int next_rank(uint32_t digit, uint32_t peers) {
    const int first = own[digit];
    const int peers_before = __popc(peers & ptx::lanes_before());
    __syncwarp();
    if (peers_before == 0) own[digit] = first + __popc(peers);
    __syncwarp();
    return first + peers_before;
  }

  // The same by atomicAdd. The hardware has been seen to serve peers in lane order, but CUDA does
  // not promise it, so a caller that needs stable ranks must check them.
  WB_DEVICE int next_rank_atomic(uint32_t digit) { return atomicAdd(&own[digit], 1); }
};

}  // namespace wb
