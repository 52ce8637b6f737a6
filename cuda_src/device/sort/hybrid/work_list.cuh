// The buckets that the last level leaves for the finish.
#pragma once

#include <block/scan.cuh>
#include <device/sort/hybrid/level.cuh>
#include <thread/search.cuh>

namespace wb {

// A piece is what one block of the finish takes: a bucket that fits its tile, or a tile's worth of
// one that is only to be copied or filled in. Buckets that need a larger tile, or more, are
// `large`.
template <typename Data>
struct WorkList {
  using Offset = typename Data::Offset;

  const typename Data::Key* keys;  // the pool that the buckets' pages are in
  const typename Data::Value* values;
  const Offset *entries, *positions;  // as in the last Level
  Bucket<Data>*pieces, *large;
  uint32_t* counts;  // of the pieces, and of the large buckets
};

// Adds a segment's buckets to the list. Finish and LargeFinish are the two FinishAgents.
template <typename Data, typename Shape, int MAX_BINS, typename Finish, typename LargeFinish>
struct WorkListWriter {
  using Scan = BlockScan<uint32_t, Shape, ScanAlgorithm::WARP_SCANS>;

  struct TempStorage {
    Bucket<Data> buckets[MAX_BINS];
    uint32_t starts[MAX_BINS];
    typename Scan::TempStorage scan;
    uint32_t first;
  };

  TempStorage& storage;
  const WorkList<Data>& work;

  // The whole block calls, each thread with a bucket. Those from MAX_BINS on are empty.
  WB_DEVICE void add(Bucket<Data> bucket) {
    uint32_t pieces[] = {bucket.count > 0};
    if (bucket.contents == Contents::MIXED && !Finish::fits(bucket)) {
      work.large[atomicAdd(work.counts + 1, 1)] = bucket;
      pieces[0] = 0;
      if (!LargeFinish::fits(bucket)) bucket.contents = Contents::OVERSIZE;
    }
    if (bucket.contents != Contents::MIXED) {
      pieces[0] = bucket.pages ? ceil_div(bucket.pages, Finish::PAGES)
                               : ceil_div(bucket.count, Finish::SLOTS);
    }
    const uint32_t total = Scan(storage.scan).exclusive_scan(pieces, 0, Sum{});
    if (Shape::thread() < MAX_BINS) {
      storage.buckets[Shape::thread()] = bucket;
      storage.starts[Shape::thread()] = pieces[0];
    }
    if (Shape::thread() == 0) storage.first = atomicAdd(work.counts, total);
    __syncthreads();

    for (uint32_t i = Shape::thread(); i < total; i += Shape::THREADS) {
      const int bin =
          partition_point(1, MAX_BINS, [&](int b) { return storage.starts[b] <= i; }) - 1;
      work.pieces[storage.first + i] = piece_of(storage.buckets[bin], i - storage.starts[bin]);
    }
  }

 private:
  static WB_DEVICE Bucket<Data> piece_of(Bucket<Data> bucket, uint32_t number) {
    using Offset = typename Data::Offset;
    if (bucket.pages) {
      bucket.first_page += number * Finish::PAGES;
      bucket.pages = min(bucket.pages - number * Finish::PAGES, uint32_t(Finish::PAGES));
    } else {
      bucket.begin += Offset(number) * Finish::SLOTS;
      bucket.count = min(bucket.count - Offset(number) * Finish::SLOTS, Offset(Finish::SLOTS));
    }
    return bucket;
  }
};

}  // namespace wb
