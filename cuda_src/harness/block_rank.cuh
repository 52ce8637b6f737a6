// Measures BlockRadixRank. One ranking would hide behind the read of its tile, so the block makes
// `rounds` of them, by digits that are `bit_step` apart. With a step of 0 they are all the lowest
// digit, but the compiler cannot know that.
#pragma once

#include <block/radix_rank.cuh>
#include <harness/tiles.cuh>

using Rank = tested::BlockRadixRank<harness::Shape, harness::ITEMS, Policy::RADIX_BITS,
                                    Policy::RANK_ALGORITHM, Policy::DESCENDING,
                                    Policy::SCAN_ALGORITHM, Policy::BANK_SIZE>;
WB_TEMP_STORAGE(block_rank, Rank::TempStorage);

extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    block_rank(const T* input, int* output, uint32_t rare_checksum, int rounds, int bit_step) {
  using namespace harness;
  T keys[ITEMS];
  read_striped(input, keys);
#pragma unroll 1
  for (int round = 0; round < rounds; ++round) {
    int ranks[ITEMS];
    Rank(wb::dynamic_shared<Rank::TempStorage>())
        .rank_keys(keys, ranks, wb::DigitAt<Policy::RADIX_BITS>{round * bit_step});
    sink(ranks, output, rare_checksum);
    __syncthreads();
  }
}
