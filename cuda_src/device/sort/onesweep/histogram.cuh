// Reads a schedule's keys once, for a histogram of every digit, their range, and whether they are
// sorted already. The last block to finish a segment makes its plan.
#pragma once

#include <block/for_each.cuh>
#include <block/key_range.cuh>
#include <device/grid.cuh>
#include <device/sort/onesweep/plan.cuh>

namespace wb {

// Not std::clamp, whose header would add a tenth of a second to every compile.
constexpr int clamped(int n, int least, int most) {
  return n < least ? least : n > most ? most : n;
}

// Each counter is privatised by lane, in as many copies as fit in COUNTER_BYTES: with 32 there are
// no bank conflicts.
template <typename Data, int TILE, typename Shape, int COUNTER_BYTES>
struct HistogramAgent {
  using Key = typename Data::Key;
  using Offset = typename Data::Offset;
  using RadixKey = typename Data::RadixKey;
  static constexpr int DIGITS = sizeof(Key);
  using List = Schedule<Offset, DIGITS, TILE>;
  using BlockRange = BlockKeyRange<RadixKey, Shape>;

  // 64 bytes in flight for each thread keep the memory busy, where the registers hold them.
  static constexpr int WIDE_ITEMS = Data::Order::TIES && sizeof(Offset) == 8 ? 6 : 8;
  static constexpr int ITEMS =
      clamped(ceil_div(TILE, Shape::THREADS), 1, sizeof(Key) == 8 ? WIDE_ITEMS : 16);
  static constexpr int BATCH = Shape::THREADS * ITEMS;
  static constexpr int COLUMNS = clamped(COUNTER_BYTES / (4 * RADIX * DIGITS), 1, WARP_THREADS);

  struct TempStorage {
    uint32_t counters[DIGITS * RADIX][COLUMNS];
    typename BlockRange::TempStorage block_range;
    bool varies[DIGITS];
  };

  TempStorage& storage;
  const Data& data;
  const List& schedule;
  KeyRange<RadixKey> range;
  bool not_ascending, not_descending;

  // Each block takes an equal run of the tiles.
  WB_DEVICE void run() {
    const auto tiles = schedule.tiles();
    const uint32_t last = uint64_t(tiles.count) * (blockIdx.x + 1) / gridDim.x;
    for (uint32_t tile = uint64_t(tiles.count) * blockIdx.x / gridDim.x; tile < last;) {
      auto& segment = schedule.segment_of(tiles, tile);
      const uint32_t end = min(last, segment.first_tile + segment.tiles);
      clear(tile, end);
      count(segment, Offset(tile - segment.first_tile) * TILE,
            min(Offset(end - segment.first_tile) * TILE, Offset(segment.count)));
      if (flush(segment, end - tile)) {
        plan_segment<Shape, Data::ARGSORT>(segment, *schedule.progress, storage.varies);
      }
      tile = end;
    }
  }

 private:
  WB_DEVICE void clear(uint32_t first_tile, uint32_t end_tile) {
    for (uint32_t i = Shape::thread(); i < (end_tile - first_tile) * RADIX; i += Shape::THREADS) {
      schedule.look_back[first_tile + i / RADIX][i % RADIX] = 0;
    }
    for (int i = Shape::thread(); i < DIGITS * RADIX * COLUMNS; i += Shape::THREADS) {
      storage.counters[i / COLUMNS][i % COLUMNS] = 0;
    }
    range = KeyRange<RadixKey>::empty();
    not_ascending = not_descending = false;
    __syncthreads();
  }

  WB_DEVICE void count(const SegmentHeader& segment, Offset begin, Offset end) {
    const Key* const keys = data.keys(segment.source, segment.begin);
    const Offset last = segment.count - 1;
    for (; begin + BATCH <= end; begin += BATCH) {
      count_batch(keys + begin, FullTile{}, last - begin);
    }
    if (begin < end) count_batch(keys + begin, int(end - begin), last - begin);
  }

  // `last` is the position of the segment's last key, which has no next one to be compared with.
  template <typename Valid>
  WB_DEVICE void count_batch(const Key* keys, Valid valid, Offset last) {
    Key items[ITEMS] = {};
    for_each(valid, [&](int i, int index) { items[i] = keys[index]; });
    for_each(valid, [&](int i, int) {
      const RadixKey mapped = data.order(items[i]);
      range.include(mapped);
#pragma unroll
      for (int digit = 0; digit < DIGITS; ++digit) {
        const uint32_t value = uint32_t(mapped >> (digit * DIGIT_BITS)) % RADIX;
        atomicAdd(&storage.counters[digit * RADIX + value][Shape::lane() % COLUMNS], 1);
      }
    });

    // Most inputs are seen to be out of order in a warp's first batch.
    if (not_ascending && not_descending) return;
    const int last_read = min(last, Offset(BATCH));
    for_each(valid, [&](int i, int index) {
      const RadixKey own = data.order(items[i]), next = data.order(keys[min(index + 1, last_read)]);
      not_ascending |= next < own;
      not_descending |= next > own;
    });
    not_ascending = __any_sync(ALL_LANES, not_ascending);
    not_descending = __any_sync(ALL_LANES, not_descending);
  }

  template <typename Valid, typename Visit>
  static WB_DEVICE void for_each(Valid valid, Visit visit) {
    for_each_item<Arrangement::STRIPED, Shape, ITEMS>(valid, visit);
  }

  // Adds the block's findings to the segment's, and returns whether those are now complete.
  WB_DEVICE bool flush(typename List::Entry& segment, uint32_t tiles) {
    range = BlockRange{storage.block_range}.reduce(range);
    not_ascending = __syncthreads_or(not_ascending);
    not_descending = __syncthreads_or(not_descending);
    for (int i = Shape::thread(); i < DIGITS * RADIX; i += Shape::THREADS) {
      uint32_t total = 0;
#pragma unroll
      for (int column = 0; column < COLUMNS; ++column) {
        total += storage.counters[i][unsigned(column + i * COLUMNS / WARP_THREADS) % COLUMNS];
      }
      using Atomic = std::conditional_t<sizeof(Offset) == 8, unsigned long long, unsigned>;
      if (total) atomicAdd((Atomic*)&segment.digit_ends[i / RADIX][i % RADIX], Atomic(total));
    }
    if (Shape::thread() == 0) {
      atomicMax(&segment.high, (unsigned long long)range.high);
      atomicMax(&segment.inverted_low, ~(unsigned long long)range.low);
      if (not_ascending) atomicOr(&segment.not_ascending, 1);
      if (not_descending) atomicOr(&segment.not_descending, 1);
    }
    return completes_work(segment.tiles_counted, tiles, segment.tiles);
  }
};

}  // namespace wb
