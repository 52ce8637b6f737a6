// Draws the inputs of sweeps and benchmarks where they are used, since a host is slow at it.
//
// Needs: Item.
#pragma once

#include <math.h>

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
  COLUMN,
  EDGES,
  WORDS,
  SPARSE,
  SAWTOOTH,
  FALLING_RUNS,
  SPLATS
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
  const auto normal = [&](int n) {
    return sqrt(-2 * log(1 - unit(bits(n)))) * cos(2 * M_PI * unit(bits(n + 1)));
  };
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
    case Distribution::NORMAL:
      return FLOATING ? T(normal(0)) : spread(uint64_t(int64_t(normal(0) * 0x1p59)) + (1ull << 63));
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
    case Distribution::COLUMN:
      return column[bits(0) % column_size];
    case Distribution::EDGES: {
      const auto node = [&](int n) {
        return uint64_t(pow(unit(bits(n)), 3) * (BITS == 64 ? 0x1p24 : 0x1p16));
      };
      return T(node(0) << BITS / 2 | node(1));
    }
    case Distribution::WORDS: {
      uint64_t word = 0;  // Letters come in English's order of frequency: a fifth are e.
      for (int n = 0; n < BITS / 8; ++n) {
        word = word << 8 | "etaoinshrdlcumwfgypbvkjxqz"[int(26 * pow(unit(bits(n)), 2))];
      }
      return T(word);
    }
    case Distribution::SPARSE:
      return unit(bits(1)) < 0.7 ? T(0) : spread(bits(0));
    case Distribution::SAWTOOTH:
      return T(i % 100'003 * 4099);
    case Distribution::FALLING_RUNS:
      return T((count - 1 - i) / 32);
    default: {  // a tile of a screen of 120 x 68, above the bits of a depth
      const auto tile = [&](int n, int side) {
        return uint64_t(min(max(int(side * (0.5 + normal(n) / 5)), 0), side - 1));
      };
      return T(tile(0, 68) * 120 + tile(2, 120) << 32 |
               wb::bit_cast<uint32_t>(float(exp(normal(4)))));
    }
  }
}

extern "C" __global__ void generate(Item* items, uint64_t count, uint64_t seed, const Item* column,
                                    uint64_t column_size, Distribution distribution) {
  wb::for_each_in_grid(count, [&](uint64_t i) {
    items[i] = draw(distribution, seed, i, count, column, column_size);
  });
}
