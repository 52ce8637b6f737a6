// Instantiates each algorithm of each collective, for a compiler that is only to compile them.
#pragma once

#include <block/load.cuh>
#include <block/proxy_sort.cuh>
#include <block/radix_rank.cuh>
#include <block/reduce.cuh>
#include <block/ring_partition.cuh>
#include <block/splitter_search.cuh>
#include <block/store.cuh>

#include "scan_cases.cuh"

using Shape = BlockShape<64>;

template <typename Collective, typename... Arguments>
__device__ Collective made(Arguments... arguments) {
  return Collective{dynamic_shared<typename Collective::TempStorage>(), arguments...};
}

template <int...>
struct Enumerators {};

template <typename T, typename Op, int... I>
__device__ void use_all(T* data, int count, Enumerators<I...>) {
  Held<T, Shape, 4> held;
  (made<BlockLoad<T, Shape, 4, LoadAlgorithm(I), LoadModifier(I)>>().load(data, held.items), ...);
  RunningPrefix<T, Op> prefix;
  (made<BlockScan<T, Shape, ScanAlgorithm(I % 3)>>().inclusive_scan_with_prefix(held.items, Op{},
                                                                                prefix),
   ...);
  (made<BlockStore<T, Shape, 4, StoreAlgorithm(I % 6), StoreModifier((I + 2) % 6)>>().store(
       data + I * count, held.items),
   ...);
}

template <int... I>
__device__ void rank_all(int* data, Enumerators<I...>) {
  Held<int, Shape, 4> keys, ranks;
  keys.read(reinterpret_cast<char*>(data));
  ((made<BlockRadixRank<Shape, 4, 4, RankAlgorithm(I)>>().rank_keys(keys.items, ranks.items,
                                                                    DigitAt<4>{I}),
    ranks.write(reinterpret_cast<char*>(data), I * 256)),
   ...);
}

struct FirstItem {
  template <typename Visit>
  __device__ void operator()(Visit visit) const {
    visit(0, 0);
  }
};

struct Pages {
  uint64_t* pool;
  __device__ uint64_t* keys(uint32_t slot) const { return pool + slot; }
  __device__ int* values(uint32_t slot) const { return reinterpret_cast<int*>(pool) + slot; }
  __device__ bool counts_only(int bin) const { return bin == 3; }
  __device__ void opened(uint32_t, int, uint32_t) const {}
};

template <bool STABLE>
__device__ void partition(const uint64_t (&keys)[3], const Pages& pages) {
  uint32_t bins[3];
  made<BlockSplitterSearch<uint64_t, Shape, 8>>(pages.pool, 7).find_bins(keys, bins);
  using Rings = BlockRingPartition<uint64_t, int, Shape, 3, 8, 512, 16, 64, STABLE, Pages>;
  Rings rings(dynamic_shared<typename Rings::TempStorage>(), 7, pages);
  rings.push(keys, {1, 2, 3}, bins);
  rings.finish();
}

extern "C" __global__ void every_algorithm(void* data, int count) {
  const Enumerators<0, 1, 2, 3, 4, 5, 6> loads;
  use_all<int, Sum>(static_cast<int*>(data), count, loads);
  use_all<double, Min>(static_cast<double*>(data), count, loads);
  use_all<uint16_t, Product>(static_cast<uint16_t*>(data), count, loads);
  use_all<Affine, Then>(static_cast<Affine*>(data), count, loads);
  rank_all(static_cast<int*>(data), Enumerators<0, 1, 2, 3, 4, 5>{});

  auto* const wide = static_cast<uint64_t*>(data) + flat_thread();
  const uint64_t keys[3] = {wide[0], wide[64], wide[128]};
  partition<false>(keys, {wide});
  partition<true>(keys, {wide});
  auto sort = made<BlockProxySort<uint64_t, true, Shape, 3>>(KeyRange<uint64_t>{0, ~0ull});
  if (sort.try_sort(keys, 7, count, FirstItem{}, FirstItem{})) {
    *wide = made<BlockReduce<uint32_t, Shape>>().reduce(sort(flat_thread()).index(), Max{});
  }
}
