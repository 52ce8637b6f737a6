#pragma once

#include <block/load.cuh>
#include <block/radix_rank.cuh>
#include <block/store.cuh>

#include "common.cuh"

template <typename Collective>
struct SizeOf {
  using Storage = NoStorage;

  static __device__ void run(Storage&, char*, char* output, int) {
    *reinterpret_cast<int*>(output) = sizeof(typename Collective::TempStorage);
  }
};

// A key that __shared__ would refuse, since it has a constructor.
struct Tagged {
  uint32_t key = 1, tag = 2;
};

// Sorts a tile by the low byte of its keys, with every collective's storage in one static union.
template <typename Shape, RankAlgorithm ALGORITHM>
struct SortInUnion {
  using Storage = NoStorage;
  using Rank = BlockRadixRank<Shape, 8, 4, ALGORITHM>;
  using Load = BlockLoad<Tagged, Shape, 8, LoadAlgorithm::WARP_TRANSPOSE_TIMESLICED>;
  using Exchange = BlockExchange<Tagged, Shape, 8>;
  using Store = BlockStore<Tagged, Shape, 8, StoreAlgorithm::TRANSPOSE>;
  union Shared {
    typename Load::TempStorage load;
    typename Rank::TempStorage rank;
    typename Exchange::TempStorage exchange;
    typename Store::TempStorage store;
    typename BlockScan<Tagged, Shape>::TempStorage scan;
    typename WarpScan<Tagged>::TempStorage warp_scan;
  };
  static_assert(std::is_trivial_v<Shared>);

  static __device__ void run(Storage&, char* input, char* output, int) {
    __shared__ Shared shared;
    constexpr Arrangement RANKED = Rank::ARRANGEMENT;
    Tagged items[8];
    int ranks[8];
    Load(shared.load).load(reinterpret_cast<Tagged*>(input), items);
#pragma unroll 1
    for (int bit = 0; bit < 8; bit += 4) {
      __syncthreads();
      Exchange(shared.exchange).template exchange<Arrangement::BLOCKED, RANKED>(items);
      __syncthreads();
      Rank(shared.rank).rank_keys(items, ranks, [=](Tagged item) { return item.key >> bit & 15; });
      __syncthreads();
      Exchange(shared.exchange).template scatter<Arrangement::BLOCKED>(items, ranks);
    }
    __syncthreads();
    Store(shared.store).store(reinterpret_cast<Tagged*>(output), items);
  }
};
