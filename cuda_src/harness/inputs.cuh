// Draws the inputs of sweeps and benchmarks where they are used, since a host is slow at it.
//
// Needs: Item.
#pragma once

#include <device/grid.cuh>

// In the order of the names in workbench/subjects/inputs.py.
enum class Distribution {
  UNIFORM,
  AND3,
  AND5,
  NORMAL,
  BELOW_SIZE,
  ZIPF,
  SORTED,
  REVERSED,
  EQUAL,
  COLUMN
};

// The finaliser of SplitMix64 over a counter.
WB_DEVICE uint64_t random_bits(uint64_t seed, uint64_t index, int draw) {
  uint64_t z = (seed << 48) + (index * 8 + draw + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

template <typename T>
__device__ T draw(Distribution distribution, uint64_t seed, uint64_t i, uint64_t count,
                  const T* column, uint64_t column_size) {
  constexpr bool FLOATING = std::is_floating_point_v<T>, SIGNED = std::is_signed_v<T>;
  constexpr int BITS = 8 * sizeof(T);
  const auto bits = [&](int n) { return random_bits(seed, i, n); };
  const auto unit = [](uint64_t word) { return double(word >> 11) * 0x1p-53; };
  // Monotonic in `word`: floats from 0 to 1, and integers over their whole range.
  const auto spread = [&](uint64_t word) {
    return FLOATING ? T(unit(word)) : T((word ^ uint64_t(SIGNED) << 63) >> (64 - BITS));
  };
  const auto ranked = [&](uint64_t rank) {
    const uint64_t gap = ~uint64_t(0) / count;
    return spread(rank * gap + bits(0) % gap);
  };
  const auto sparse = [&](int draws) {
    uint64_t word = bits(0);
    for (int n = 1; n < draws; ++n) word &= bits(n);
    return wb::bit_cast<T>(wb::WidestWord<sizeof(T)>(word));
  };

  switch (distribution) {
    case Distribution::UNIFORM:
      return spread(bits(0));
    case Distribution::AND3:
      return sparse(3);
    case Distribution::AND5:
      return sparse(5);
    case Distribution::NORMAL: {
      const double normal = sqrt(-2 * log(1 - unit(bits(0)))) * cos(2 * M_PI * unit(bits(1)));
      return FLOATING ? T(normal) : spread(uint64_t(int64_t(normal * 0x1p59)) + (1ull << 63));
    }
    case Distribution::BELOW_SIZE:
      return T(bits(0) % count);
    case Distribution::ZIPF:  // k, from 1 to the size, with a chance close to 1 / k
      return T(uint64_t(pow(double(count), unit(bits(0)))));
    case Distribution::SORTED:
      return ranked(i);
    case Distribution::REVERSED:
      return ranked(count - 1 - i);
    case Distribution::EQUAL:
      return spread(random_bits(seed, 0, 0));
    default:
      return column[bits(0) % column_size];
  }
}

extern "C" __global__ void generate(Item* items, uint64_t count, uint64_t seed, const Item* column,
                                    uint64_t column_size, Distribution distribution) {
  wb::for_each_in_grid(count, [&](uint64_t i) {
    items[i] = draw(distribution, seed, i, count, column, column_size);
  });
}
