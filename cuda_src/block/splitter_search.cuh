// Finds each key's bin among sorted splitters: the classification step of a sample sort.
#pragma once

#include <block/shape.cuh>

namespace wb {

// A key's bin is the number of splitters below it, so bin b has the keys above splitter b - 1, up
// to and including splitter b. Key is an unsigned integer.
//
// The splitters are kept as a binary tree, level by level (Sanders and Winkel, "Super Scalar Sample
// Sort"). Every key takes the same number of steps, with no branch. A level's nodes are neighbours
// in shared memory, so the first six levels have no bank conflicts.
template <typename Key, typename Shape, int MAX_BINS>
class BlockSplitterSearch {
  static_assert(MAX_BINS > 1 && (MAX_BINS & MAX_BINS - 1) == 0, "MAX_BINS is a power of two");
  static constexpr int MAX_LEVELS = bit_width(MAX_BINS - 1);

 public:
  struct TempStorage {
    // Level k starts at 2^k, and bit j of a node's place in it is the turn taken at level j. With
    // the turns in this order a step is a load, a comparison and an addition of a constant.
    Key nodes[MAX_BINS];
  };

  // Takes `bins - 1` ascending splitters, for 1 to MAX_BINS bins. All threads call together, with a
  // __syncthreads() before any of them searches.
  WB_DEVICE BlockSplitterSearch(TempStorage& storage, const Key* splitters, int bins)
      : storage(storage), levels(32 - __clz(bins - 1)) {
    for (int node = 1 + Shape::thread(); node < 1 << levels; node += Shape::THREADS) {
      const int rank = (__brev(node) >> 32 - levels) - 1;  // among the splitters
      storage.nodes[node] = rank < bins - 1 ? splitters[rank] : Key(~Key(0));
    }
  }

  // Any thread may call, at any time.
  template <int ITEMS>
  WB_DEVICE void find_bins(const Key (&keys)[ITEMS], uint32_t (&bins)[ITEMS]) const {
#pragma unroll
    for (uint32_t& turns : bins) turns = 0;  // in bytes, until the end
#pragma unroll
    for (int level = 0; level < MAX_LEVELS; ++level) {
      if (level == levels) break;
      const char* const nodes = reinterpret_cast<const char*>(storage.nodes + (1 << level));
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        const Key splitter = *reinterpret_cast<const Key*>(nodes + bins[i]);
        ptx::add_if(keys[i] > splitter, bins[i], sizeof(Key) << level);
      }
    }
#pragma unroll
    for (uint32_t& turns : bins)
      turns = __brev(turns) >> min(33 - bit_width(sizeof(Key)) - levels, 31);
  }

 private:
  TempStorage& storage;
  const int levels;
};

}  // namespace wb
