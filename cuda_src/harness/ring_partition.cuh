// Measures BlockRingPartition: one pass over the keys, in which each block takes consecutive tiles
// and fills pages of its own.
//
// Needs: Policy, T, RING_ITEMS, PAGE.
#pragma once

#include <block/ring_partition.cuh>
#include <block/splitter_search.cuh>
#include <device/signature.cuh>

using Shape = wb::BlockShape<Policy::BLOCK_THREADS>;
constexpr int ITEMS = Policy::ITEMS_PER_THREAD, BINS = 1 << Policy::RADIX_BITS;

struct Pages {
  T* pool;
  uint32_t* tags;  // by page: its ordinal * BINS + its bin

  __device__ T* keys(uint32_t slot) const { return pool + slot; }
  __device__ bool counts_only(int) const { return false; }
  __device__ void opened(uint32_t page, int bin, uint32_t ordinal) const {
    tags[page] = ordinal * BINS + bin;
  }
};

using Search = wb::BlockSplitterSearch<T, Shape, BINS>;
using Rings = wb::BlockRingPartition<T, wb::NullType, Shape, ITEMS, BINS, RING_ITEMS,
                                     Policy::LINE_ITEMS, PAGE, Policy::STABLE_RANKS, Pages>;
struct Storage {
  Rings::TempStorage rings;
  Search::TempStorage search;
};

// `pool`, `tags` and `counts` have a part for each block.
WB_DYNAMIC_SHARED(ring_partition, Storage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    ring_partition(const T* input, const T* splitters, uint32_t tiles, uint32_t block_tiles,
                   uint32_t block_pages, T* pool, uint32_t* tags, uint32_t* counts) {
  auto& storage = wb::dynamic_shared<Storage>();
  const uint64_t first_page = uint64_t(blockIdx.x) * block_pages;
  const Pages pages{pool + first_page * PAGE, tags + first_page};
  const Search search(storage.search, splitters, Policy::BY_SPLITTERS ? BINS : 1);
  Rings rings(storage.rings, BINS, pages);

  // The next tile's keys are always on their way.
  T next[ITEMS];
  const auto load = [&](uint64_t tile) {
    wb::for_each_item<wb::Arrangement::WARP_STRIPED, Shape, ITEMS>(
        wb::FullTile{},
        [&](int i, int index) { next[i] = input[tile * Shape::THREADS * ITEMS + index]; });
  };
  const uint32_t first = blockIdx.x * block_tiles, end = min(first + block_tiles, tiles);
  load(first);
  for (uint32_t tile = first; tile < end; ++tile) {
    T keys[ITEMS];
    uint32_t bins[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      keys[i] = next[i];
      bins[i] = keys[i] >> 8 * sizeof(T) - Policy::RADIX_BITS;
    }
    if (tile + 1 < end) load(tile + 1);
    if (Policy::BY_SPLITTERS) search.find_bins(keys, bins);
    rings.push(keys, {}, bins);
  }
  rings.finish();
  for (int bin = threadIdx.x; bin < BINS; bin += Shape::THREADS) {
    counts[blockIdx.x * BINS + bin] = rings.count(bin);
  }
}
