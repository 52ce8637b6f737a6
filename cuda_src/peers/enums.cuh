// CUB's enumerator for each of ours. Those that CUB lacks are refused before anything is compiled.
#pragma once

#include <block/load.cuh>
#include <block/radix_rank.cuh>
#include <block/scan.cuh>
#include <block/store.cuh>
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_rank.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>
#include <cub/thread/thread_load.cuh>
#include <cub/thread/thread_store.cuh>

namespace peer {

// Both libraries list their enumerators in the same order, with our own ones last.
#define WB_SAME_ORDER(Ours, OUR_LAST, Cubs, CUBS_LAST)           \
  static_assert(int(wb::Ours::OUR_LAST) == int(cub::CUBS_LAST)); \
  __host__ __device__ constexpr cub::Cubs in_cub(wb::Ours ours) { return cub::Cubs(int(ours)); }
WB_SAME_ORDER(LoadModifier, VOLATILE, CacheLoadModifier, LOAD_VOLATILE)
WB_SAME_ORDER(StoreModifier, VOLATILE, CacheStoreModifier, STORE_VOLATILE)
WB_SAME_ORDER(LoadAlgorithm, WARP_TRANSPOSE_TIMESLICED, BlockLoadAlgorithm,
              BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED)
WB_SAME_ORDER(StoreAlgorithm, WARP_TRANSPOSE_TIMESLICED, BlockStoreAlgorithm,
              BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED)
WB_SAME_ORDER(ScanAlgorithm, WARP_SCANS, BlockScanAlgorithm, BLOCK_SCAN_WARP_SCANS)
WB_SAME_ORDER(RankAlgorithm, MATCH_EARLY_COUNTS_ATOMIC_OR, RadixRankAlgorithm,
              RADIX_RANK_MATCH_EARLY_COUNTS_ATOMIC_OR)
#undef WB_SAME_ORDER

}  // namespace peer
