#pragma once

#include <block/scan.cuh>

#include "common.cuh"

// The map x -> scale * x + shift. It has no default constructor.
struct Affine {
  uint32_t scale, shift;

  __host__ __device__ constexpr Affine(uint32_t scale, uint32_t shift)
      : scale(scale), shift(shift) {}
};

// One map and then another: associative, but it does not commute.
struct Then {
  template <typename T>
  static constexpr T IDENTITY = T(1, 0);

  __device__ Affine operator()(Affine a, Affine b) const {
    return {b.scale * a.scale, b.scale * a.shift + b.shift};
  }
};

// Both cases take an initial value from just after their items.

// Fills six rows of 32: the inclusive scan twice, the exclusive scan twice, and two aggregates.
template <typename T, typename Op, int LANES>
struct WarpScans {
  using Storage = typename WarpScan<T, LANES>::TempStorage;

  static __device__ void run(Storage& storage, char* input, char* output, int count) {
    if (flat_thread() >= count) return;
    const T item = reinterpret_cast<T*>(input)[flat_thread()];
    const T initial = reinterpret_cast<T*>(input)[count];
    T* out = reinterpret_cast<T*>(output) + flat_thread();
    const WarpScan<T, LANES> scan(storage);
    out[0] = scan.inclusive_scan(item, Op{});
    out[32] = scan.inclusive_scan(item, Op{}, out[128]);
    out[64] = scan.exclusive_scan(item, initial, Op{});
    out[96] = scan.exclusive_scan(item, initial, Op{}, out[160]);
  }
};

// A prefix callback that holds the scan to its contract: only the first warp may call it, and only
// lane 0's answer is right.
template <typename T, typename Op>
struct FirstLaneOnly {
  RunningPrefix<T, Op> prefix;

  __device__ T operator()(T aggregate) {
    if (flat_thread() >= 32) __trap();
    return flat_thread() == 0 ? prefix(aggregate) : aggregate;
  }
};

// One block scans `count` items, tile by tile, in four ways. Each fills a row with its results,
// and another with the aggregate that each item's thread was given.
template <typename T, typename Op, typename Shape, int ITEMS, ScanAlgorithm ALGORITHM>
struct BlockScans {
  using Scan = BlockScan<T, Shape, ALGORITHM>;
  using Storage = typename Scan::TempStorage;

  static __device__ void run(Storage& storage, char* input, char* output, int count) {
    const T initial = reinterpret_cast<T*>(input)[count];
    RunningPrefix<T, Op> from_identity;
    FirstLaneOnly<T, Op> from_initial{RunningPrefix<T, Op>(initial)};
    Scan scan(storage);

#pragma unroll 1
    for (int first = 0; first < count; first += Shape::THREADS * ITEMS) {
#pragma unroll 1
      for (int way = 0; way < 4; ++way) {
        Held<T, Shape, ITEMS> held;
        auto& items = held.items;
        held.read(input, first);
        const T aggregate = way == 0   ? scan.inclusive_scan(items, Op{})
                            : way == 1 ? scan.exclusive_scan(items, initial, Op{})
                            : way == 2
                                ? scan.inclusive_scan_with_prefix(items, Op{}, from_initial)
                                : scan.exclusive_scan_with_prefix(items, Op{}, from_identity);
        held.write(output, way * count + first);
        for (T& item : items) item = aggregate;
        held.write(output, (4 + way) * count + first);
        __syncthreads();
      }
    }
  }
};
