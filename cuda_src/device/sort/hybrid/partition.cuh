// A level's pass over memory: each block reads its share of the pages, and sends each key to its
// bin.
#pragma once

#include <block/ring_partition.cuh>
#include <block/splitter_search.cuh>
#include <device/sort/hybrid/shares.cuh>
#include <thread/search.cuh>

namespace wb {

template <typename Policy, typename Data, int MAX_BINS, int RING_ITEMS, int LINE, int PAGE>
struct PartitionAgent {
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  using Key = typename Data::Key;
  using Value = typename Data::Value;
  using RadixKey = typename Data::RadixKey;
  using Offset = typename Data::Offset;

  // A larger tile would only overflow the rings.
  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD < 16 ? Policy::ITEMS_PER_THREAD : 16;
  static constexpr bool COUNTS_EQUAL_KEYS = Bucket<Data>::COUNTS_EQUAL_KEYS;

  // Where a task's pages go.
  struct Output {
    const Level<Data>& level;
    const Task task;
    const short* const spans;

    WB_DEVICE Offset locate(uint32_t slot) const {
      return level.template target_slot<PAGE>(task, slot);
    }
    WB_DEVICE Key* keys(uint32_t slot) const { return level.target.keys(locate(slot)); }
    WB_DEVICE Value* values(uint32_t slot) const { return level.target.values(locate(slot)); }
    WB_DEVICE bool counts_only(int bin) const { return COUNTS_EQUAL_KEYS && spans[bin]; }
    WB_DEVICE void opened(uint32_t page, int bin, uint32_t ordinal) const {
      level.tags[level.first_entry(task) + page] = ordinal * MAX_BINS + bin;
    }
  };

  using Tile = PagedTile<Offset, PAGE, Shape, ITEMS>;
  using Shares = ShareFinder<Data, Shape, Tile::SLOTS / PAGE>;
  using Search = BlockSplitterSearch<RadixKey, Shape, MAX_BINS>;
  using Rings = BlockRingPartition<Key, Value, Shape, ITEMS, MAX_BINS, RING_ITEMS, LINE, PAGE,
                                   Data::STABLE, Output>;

  struct TempStorage {
    typename Rings::TempStorage rings;
    typename Search::TempStorage search;
    typename Shares::TempStorage shares;
    short spans[MAX_BINS];  // see find_spans
  };

  TempStorage& storage;
  const Data& data;
  const Level<Data>& level;

  WB_DEVICE void run() {
    const Share& share = Shares{storage.shares, level}.find();  // A copy would spill.
    for (uint32_t index = share.first_segment; index < level.segment_count; ++index) {
      const Bucket<Data> segment = level.segments[index];
      if (segment.first_page >= share.end_page) break;
      const Task task = level.task(index, segment, blockIdx.x, share.first_page, share.end_page);
      if (!task.pages) continue;
      if (Data::STABLE && segment.contents == Contents::EQUAL) {
        copy(task);
      } else {
        split(index, task);
      }
    }
  }

 private:
  // Equal keys need no ranks. They only leave the pool that the next kernels write to.
  WB_DEVICE void copy(Task task) const {
    constexpr int HELD = sizeof(Value) > 4 ? 16 : 24;
    using Copied = PagedTile<Offset, PAGE, Shape, HELD>;
    const auto list = level.template list<PAGE>();
    const Output output{level, task, nullptr};
    const Offset origin = level.positions[task.first_page];
    for (uint32_t number = 0; uint64_t(number) * Copied::SLOTS < uint64_t(task.pages) * PAGE;
         ++number) {
      const IndexedTile tile(Copied(list, task.first_page, task.pages, number), level.positions,
                             origin);
      if constexpr (Bucket<Data>::KEEPS_EQUAL_KEYS) {
        tile.template copy<Key>([&](Offset slot) { return level.source.keys(slot); },
                                [&](uint32_t index) { return output.keys(index); });
      }
      if constexpr (Data::HAS_VALUES) {
        tile.template copy<Value>([&](Offset slot) { return level.source.values(slot); },
                                  [&](uint32_t index) { return output.values(index); });
      }
    }
    const uint32_t last = task.first_page + task.pages - 1;
    const uint32_t count = level.positions[last] - origin + list.last_slot(last) % PAGE + 1;
    const uint32_t pages = ceil_div(count, PAGE);
    for (uint32_t page = Shape::thread(); page < pages; page += Shape::THREADS)
      output.opened(page, 0, page);
    if (Shape::thread() == 0) level.sizes[task.number * level.max_bins] = Size::of(count, pages);
  }

  WB_DEVICE void split(uint32_t index, Task task) {
    const auto tile = [&](uint32_t number) {
      return Tile(level.template list<PAGE>(), task.first_page, task.pages, number);
    };
    // The next tile's items, and the list's entries for the one after, are always on their way.
    Key next_keys[ITEMS];
    Value next_values[ITEMS] = {};
    auto next_rows = tile(0).rows();
    Tile upcoming = tile(1);
    load(next_rows, next_keys, next_values);

    const Split<RadixKey> split = level.splits[index];
    const Search search(storage.search, level.splitters + index * level.max_bins,
                        split.is_even ? 1 : split.bins);
    const bool has_heavy_key = find_spans(index, split);
    const Output output{level, task, storage.spans};
    Rings rings(storage.rings, split.bins, output,
                Data::STABLE && has_heavy_key ? storage.spans : nullptr);

    // The thread's way through a heavy key's bins, in 256ths. A warp's lanes are far apart.
    const uint32_t turn = 8 * Shape::lane() + Shape::warp() % 8;
    const uint32_t tiles = ceil_div(uint64_t(task.pages) * PAGE, Tile::SLOTS);
    for (uint32_t number = 0; number < tiles; ++number) {
      const auto rows = next_rows;
      Key keys[ITEMS];
      Value values[ITEMS];
      RadixKey ordered[ITEMS];
      uint32_t bins[ITEMS];
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) keys[i] = next_keys[i], values[i] = next_values[i];
      next_rows = upcoming.rows();
      load(next_rows, next_keys, next_values);
      upcoming = tile(number + 2);

#pragma unroll
      for (int i = 0; i < ITEMS; ++i) ordered[i] = data.order.reversible(keys[i]);
      if (split.is_even) {
#pragma unroll
        for (int i = 0; i < ITEMS; ++i) bins[i] = split.even(ordered[i]);
      } else {
        search.find_bins(ordered, bins);
      }
      if (!Data::STABLE && has_heavy_key) {
#pragma unroll
        for (uint32_t& bin : bins) bin += storage.spans[bin] * turn / 256;
      }
      if constexpr (Data::ARGSORT) {
        if (numbers_values())
          rows.for_each(rows.first_slot, [&](int i, Offset slot) { values[i] = slot; });
      }
      rings.push(keys, values, bins, rows.held);
    }
    rings.finish();

    for (int bin = Shape::thread(); bin < split.bins; bin += Shape::THREADS) {
      const uint32_t count = rings.count(bin),
                     pages = output.counts_only(bin) ? 0 : ceil_div(count, PAGE);
      level.sizes[task.number * level.max_bins + bin] = Size::of(count, pages);
    }
    __syncthreads();
  }

  WB_DEVICE void load(const typename Tile::Rows& rows, Key (&keys)[ITEMS],
                      Value (&values)[ITEMS]) const {
    auto slots = rows.slots();
    slots.load(keys, [&](Offset slot) { return level.source.keys(slot); });
    if constexpr (Data::HAS_VALUES) {
      if (numbers_values()) slots.held = 0;
      slots.load(values, [&](Offset slot) { return level.source.values(slot); });
    }
  }

  // An argsort's first level has no values to read.
  WB_DEVICE bool numbers_values() const { return Data::ARGSORT && !level.source_list; }

  // A heavy key has several bins, of which the search finds the first. Returns whether any key has.
  // - A stable sort gives that bin the others' rings: `spans` are as BlockRingPartition describes.
  // - Otherwise lanes spread the key over its bins, since atomics on one counter serialise. A span
  // is
  //   then the number of bins that are left for the key, or 0 for a bin of mixed keys.
  WB_DEVICE bool find_spans(uint32_t index, const Split<RadixKey>& split) const {
    const RadixKey* const splitters = level.splitters + index * level.max_bins;
    bool has_several = false;
    for (int bin = Shape::thread(); bin < split.bins; bin += Shape::THREADS) {
      int span = Data::STABLE;
      if (level.holds_one_key(index, split, bin)) {
        const RadixKey key = splitters[bin];
        const int first = partition_point(0, bin, [&](int b) { return splitters[b] < key; });
        const int end =
            partition_point<int>(bin, split.bins, [&](int b) { return splitters[b] == key; });
        if (!Data::STABLE) {
          span = end - bin;
        } else if (level.holds_one_key(index, split, first)) {
          span = bin == first ? end - bin : first - bin;
        }
      }
      storage.spans[bin] = span;
      has_several |= span > 1;
    }
    return __syncthreads_or(has_several);
  }
};

}  // namespace wb
