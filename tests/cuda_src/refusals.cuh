// Choices that cannot work. Each must stop the compiler with its reason.
#include <block/load.cuh>
#include <block/radix_rank.cuh>

#include "common.cuh"

using PartWarp = BlockShape<48>;

template <typename Load, int ITEMS, typename Iterator>
__device__ void load(Iterator input) {
  int items[ITEMS];
  Load(dynamic_shared<typename Load::TempStorage>()).load(input, items);
}

__device__ void refused(const int* input) {
  load<BlockLoad<int, PartWarp, 2, LoadAlgorithm::WARP_TRANSPOSE_TIMESLICED>, 2>(input);
  load<BlockLoad<int, PartWarp, 3, LoadAlgorithm::VECTORIZE>, 3>(input);
  load<BlockLoad<int, PartWarp, 2, LoadAlgorithm::VECTORIZE>, 2>(Bounded<int>{input, 96});
  thread_store<StoreModifier::CG>(input, 1);
}

BlockShape<32, 33> too_many_threads;
BlockScan<int, PartWarp, ScanAlgorithm::WARP_SCANS>::TempStorage warp_scans;
BlockRadixRank<PartWarp, 1, 4, RankAlgorithm::MATCH, false, ScanAlgorithm::RAKING>::TempStorage
    match;
BlockRadixRank<BlockShape<1024>, 64, 1, RankAlgorithm::BASIC>::TempStorage too_many_keys;
