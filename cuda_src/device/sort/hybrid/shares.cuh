// Divides a level's pages among the blocks of its partition, so that they all take as long.
#pragma once

#include <block/scan.cuh>
#include <device/sort/hybrid/level.cuh>

namespace wb {

struct Share {
  uint32_t first_segment, first_page, end_page;
};

// Every block works out its own share from the same costs, so none waits for another.
template <typename Data, typename Shape, int TILE_PAGES>
struct ShareFinder {
  using Scan = BlockScan<uint64_t, Shape, ScanAlgorithm::WARP_SCANS>;

  // The relative times of a page, measured on an H100.
  static constexpr int EVEN_COST = 8, SEARCH_COST = Data::STABLE ? 9 : 11;
  static constexpr int COPY_COST = Bucket<Data>::KEEPS_EQUAL_KEYS ? 7 : 4;

  struct TempStorage {
    typename Scan::TempStorage scan;
    Share share;
  };

  TempStorage& storage;
  const Level<Data>& level;

  // The whole block calls. It also records where the share starts, for the listing.
  WB_DEVICE const Share& find() {
    const uint32_t own = ceil_div(level.segment_count, Shape::THREADS);
    const uint32_t first = Shape::thread() * own, end = min(first + own, level.segment_count);
    uint64_t before[] = {0};
    for (uint32_t index = first; index < end; ++index) before[0] += cost(index);
    if (Shape::thread() == 0) storage.share = {level.segment_count, ~0u, ~0u};
    const uint64_t total = Scan(storage.scan).exclusive_scan(before, 0, Sum{});
    __syncthreads();

    // At least a page's cost, since the listing expects a task from every block within a segment.
    const uint64_t each = max(ceil_div(total, gridDim.x), uint64_t(SEARCH_COST));
    for (uint32_t index = first; index < end; before[0] += cost(index++)) {
      const auto find_page = [&](uint32_t block, uint32_t& page) {
        const uint64_t spent = block * each - before[0];  // It wraps if the segment starts later.
        if (spent >= cost(index)) return false;
        page = level.segments[index].first_page +
               (max(spent, task_cost()) - task_cost()) / page_cost(index);
        return true;
      };
      if (find_page(blockIdx.x, storage.share.first_page)) storage.share.first_segment = index;
      find_page(blockIdx.x + 1, storage.share.end_page);
    }
    __syncthreads();
    if (Shape::thread() == 0) level.shares[blockIdx.x] = blockIdx.x ? storage.share.first_page : 0;
    return storage.share;
  }

 private:
  // A segment that starts within a share is one more task for its block: about a tile's time.
  WB_DEVICE uint64_t task_cost() const { return level.source_list ? EVEN_COST * TILE_PAGES : 0; }

  WB_DEVICE uint32_t page_cost(uint32_t index) const {
    if (level.segments[index].contents == Contents::EQUAL) return COPY_COST;
    return level.splits[index].is_even ? EVEN_COST : SEARCH_COST;
  }

  WB_DEVICE uint64_t cost(uint32_t index) const {
    const uint64_t pages = level.segments[index].pages;
    return (pages ? task_cost() : 0) + pages * page_cost(index);
  }
};

}  // namespace wb
