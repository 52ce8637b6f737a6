// One level of the sample sort: it splits each of its segments into buckets, which are the next
// level's segments. The first level has one segment, the whole input.
#pragma once

#include <block/key_range.cuh>
#include <device/sort/hybrid/pages.cuh>

namespace wb {

enum class Contents : uint64_t {
  MIXED,
  EQUAL,     // All its keys are equal, so it needs no sorting.
  OVERSIZE,  // part of a bucket that is too large for shared memory, and is left to the onesweep
};

// A range of keys, whose items lie in listed pages. It has no padding, which a sanitizer would see
// being read and never written: hence the 64 bits of `key` and `contents`.
template <typename Data>
struct Bucket {
  // Keys that are known to be equal are written from `key` at the end, unless they may differ in
  // bits that the order ignores. If they have no values either, they are only counted, and have no
  // pages.
  static constexpr bool KEEPS_EQUAL_KEYS = Data::Order::TIES && Data::WRITES_KEYS;
  static constexpr bool COUNTS_EQUAL_KEYS = !Data::STABLE;

  typename Data::Offset begin, count;  // in the sorted output
  uint32_t first_page, pages;          // in its level's list
  uint64_t key;                        // the radix key, if EQUAL
  Contents contents;
};

// Bins of equal width, for keys that are spread evenly. They balance better than splitters from a
// sample, and cost one multiplication.
template <typename RadixKey>
struct EvenBins {
  RadixKey low, span;
  uint32_t shift, scale;

  static WB_DEVICE EvenBins over(KeyRange<RadixKey> range, uint32_t bins) {
    const uint64_t span = range.high - range.low;
    const uint32_t shift = 32 - __clz(uint32_t(span >> 32));
    const uint64_t scale = (uint64_t(bins) << 32) / ((span >> shift) + 1);
    return {range.low, RadixKey(span), shift, uint32_t(min(scale, uint64_t(~0u)))};
  }
  WB_DEVICE uint32_t operator()(RadixKey key) const {
    const RadixKey offset = min(max(key, low) - low, span);
    return __umulhi(sizeof(RadixKey) > 4 ? offset >> shift : offset, scale);
  }
};

// How one segment is split.
template <typename RadixKey>
struct Split {
  EvenBins<RadixKey> even;
  uint32_t bins;
  uint32_t is_even;  // Otherwise it has splitters.
};

// Items and pages in one word, so that one sum counts both: up to 2^36 items and 2^28 pages.
struct Size {
  static constexpr int PAGES_SHIFT = 36;
  static WB_DEVICE uint64_t of(uint64_t items, uint64_t pages) {
    return pages << PAGES_SHIFT | items;
  }
  static WB_DEVICE uint64_t items(uint64_t size) { return size % (1ull << PAGES_SHIFT); }
  static WB_DEVICE uint32_t pages(uint64_t size) { return size >> PAGES_SHIFT; }
};

// The blocks of the partition take consecutive shares of the source list, whatever the segments'
// sizes. A task is the part of a segment in one block's share.
struct Task {
  // The segment's plus the block's. Along the list one of them always grows, so it is unique.
  uint32_t number;
  uint32_t first_page, pages;
};

template <typename Data>
struct Level {
  using Offset = typename Data::Offset;
  using RadixKey = typename Data::RadixKey;

  PagePool<Data> source, target;
  const Offset* source_list;  // null at the first level, whose source is the input
  Offset* target_list;
  // By entry of the latest list: where in the output the page's items would be if copied. Before
  // the last level, only EQUAL buckets have them.
  Offset* positions;
  uint32_t* shares;  // by block: its first page
  Bucket<Data>* segments;
  Split<RadixKey>* splits;  // by segment
  RadixKey* splitters;      // by segment and bin
  uint64_t* sizes;          // by task and bin, each a Size
  uint32_t* tags;           // by task and page: the page's ordinal * MAX_BINS + its bin
  Offset count;             // of the whole input
  Offset bucket_items;      // the size to aim for
  uint32_t oversampling;    // the fewest samples for each bin
  uint32_t segment_count, max_bins, blocks;
  uint32_t source_pages;  // the most that the source list can have
  uint32_t spare_pages;   // that a task may need beyond those it reads

  template <int PAGE>
  WB_DEVICE PageList<Offset, PAGE> list() const {
    return {source_list, count};
  }

  // For a block whose share is from `first_page` up to `end_page`.
  static WB_DEVICE Task task(uint32_t index, const Bucket<Data>& segment, uint32_t block,
                             uint32_t first_page, uint32_t end_page) {
    const uint32_t first = max(segment.first_page, first_page);
    const uint32_t end = min(segment.first_page + segment.pages, end_page);
    return {index + block, first, max(end, first) - first};
  }

  // Where a task's part of `tags` and of the target list starts.
  WB_DEVICE uint32_t first_entry(Task task) const {
    return task.first_page + task.number * spare_pages;
  }

  // Turns a task's own slot numbers, which start at 0, into those of `target`. Its spare pages come
  // first, and then those with the numbers of the pages that it reads. So a sort in place
  // overwrites only input that the same block has read already. `own` may wrap below zero; the sum
  // does not.
  template <int PAGE>
  WB_DEVICE Offset target_slot(Task task, uint32_t slot) const {
    const Offset spare = Offset(source_pages + task.number * spare_pages) * PAGE;
    const Offset own = (Offset(task.first_page) - spare_pages) * PAGE;
    return (slot < spare_pages * PAGE ? spare : own) + slot;
  }

  // Whether a bin lies between splitters that leave room for only one key.
  WB_DEVICE bool holds_one_key(uint32_t index, const Split<RadixKey>& split, uint32_t bin) const {
    if (split.is_even) return false;
    const RadixKey* const own = splitters + index * max_bins;
    return bin ? own[bin] - own[bin - 1] <= 1 : own[0] == 0;
  }
};

}  // namespace wb
