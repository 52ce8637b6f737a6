#pragma once

#include <block/radix_rank.cuh>

#include "common.cuh"

// Ranks `count` keys, a tile a block, by their bits from BEGIN_BIT up; the last block takes the
// guarded path. The output is all the ranks, and then each block's starts.
template <typename Key, typename Shape, int ITEMS, int BEGIN_BIT, int RADIX_BITS,
          RankAlgorithm ALGORITHM, bool DESCENDING, ScanAlgorithm SCAN, BankSize BANK_SIZE>
struct Rank {
  using Collective =
      BlockRadixRank<Shape, ITEMS, RADIX_BITS, ALGORITHM, DESCENDING, SCAN, BANK_SIZE>;
  using Storage = typename Collective::TempStorage;

  static __device__ void run(Storage& storage, char* input, char* output, int count) {
    constexpr int TILE = Shape::THREADS * ITEMS;
    constexpr int DIGITS = 1 << RADIX_BITS;
    constexpr int OWNED = Collective::Owned::PER_THREAD;
    Held<Key, Shape, ITEMS> keys;
    Held<int, Shape, ITEMS> ranks;
    int starts[OWNED];
    const DigitAt<RADIX_BITS> digit_of{BEGIN_BIT};

    keys.read(input);
    if (blockIdx.x + 1 < gridDim.x) {
      Collective(storage).rank_keys(keys.items, ranks.items, digit_of, starts);
    } else {
      const int valid = count - blockIdx.x * TILE;
      Collective(storage).rank_keys(keys.items, ranks.items, digit_of, starts, valid);
    }
    ranks.write(output);

    int* all_starts = reinterpret_cast<int*>(output) + gridDim.x * TILE + blockIdx.x * DIGITS;
    for (int i = 0; i < OWNED; ++i) {
      const int digit = flat_thread() * OWNED + i;
      if (digit < DIGITS) all_starts[digit] = starts[i];
    }
  }
};
