// The work list of a onesweep. It lives on the device, so the host never waits to learn it.
//
// A segment is a range of items that is sorted by itself: the whole array, a row, or a bucket too
// large for shared memory. Segments are cut into tiles, which are numbered through the whole list.
// Each segment has a plan: the steps, each a pass over its items, that will sort it.
#pragma once

#include <block/shape.cuh>
#include <device/sort/sort_data.cuh>

namespace wb {

constexpr int DIGIT_BITS = 8;
constexpr int RADIX = 1 << DIGIT_BITS;

// A step is the number of the digit to sort by, or one of these.
constexpr uint8_t COPY_STEP = 0xfd, REVERSE_STEP = 0xfe;

struct SegmentHeader {
  uint64_t begin, count;
  uint32_t first_tile, tiles;
  Buffer source;

  // What the histogram found.
  uint32_t tiles_counted;
  unsigned long long high, inverted_low;  // radix keys; inverted, so atomicMax finds both
  uint32_t not_ascending, not_descending;

  // The plan made from that, and how far it has come.
  uint32_t tiles_moved;
  uint64_t base;  // subtracted from every radix key
  uint8_t step_count;
  uint8_t steps[10];
};

template <typename Offset, int DIGITS>
struct Segment : SegmentHeader {
  Offset digit_ends[DIGITS][RADIX];  // the histograms, then their inclusive sums
};

struct Progress {
  unsigned long long size;  // segments << 32 | tiles, so that one atomicAdd reserves both
  uint32_t longest_plan;
  uint32_t next_ticket;
};

// `segments` has `capacity` entries, and one more for the whole array, which needs no
// `segment_of_tile`. A size above the capacity selects that one.
template <typename Offset, int DIGITS, int TILE>
struct Schedule {
  using Entry = Segment<Offset, DIGITS>;

  Progress* progress;
  Entry* segments;
  uint32_t* segment_of_tile;
  Offset (*look_back)[RADIX];  // by tile
  uint64_t capacity;

  static WB_DEVICE uint32_t tiles_for(uint64_t count) { return ceil_div(count, TILE); }

  // Starts a list of this many segments and tiles. One thread calls.
  WB_DEVICE void reset(uint64_t segment_count, uint32_t tiles) const {
    *progress = {segment_count << 32 | tiles, 0, 0};
  }

  // Sets up entry `index` of the table. The whole block calls.
  __device__ void open(uint64_t index, uint64_t begin, uint64_t count, uint32_t first_tile,
                       Buffer source) const {
    Entry& segment = segments[index];
    const uint32_t tiles = tiles_for(count);
    SegmentHeader& header = segment;
    if (threadIdx.x == 0) header = {begin, count, first_tile, tiles, source};
    for (int i = threadIdx.x; i < DIGITS * RADIX; i += blockDim.x) {
      segment.digit_ends[i / RADIX][i % RADIX] = 0;
    }
    for (uint32_t i = threadIdx.x; index < capacity && i < tiles; i += blockDim.x) {
      segment_of_tile[first_tile + i] = index;
    }
  }

  // Adds a segment to the list. The whole block calls, with a variable in shared memory.
  __device__ void append(uint64_t begin, uint64_t count, Buffer source, uint64_t& shared) const {
    if (threadIdx.x == 0) shared = atomicAdd(&progress->size, 1ull << 32 | tiles_for(count));
    __syncthreads();
    if (shared >> 32 < capacity) open(shared >> 32, begin, count, uint32_t(shared), source);
  }

  // The finished list.
  struct Tiles {
    uint32_t whole, count;
  };

  WB_DEVICE Tiles tiles() const {
    const uint64_t size = progress->size;
    const bool whole = size >> 32 > capacity;
    return {whole, whole ? segments[capacity].tiles : uint32_t(size)};
  }

  WB_DEVICE Entry& segment_of(Tiles list, uint32_t tile) const {
    return segments[list.whole ? capacity : segment_of_tile[tile]];
  }
};

// What all the tiles of a segment share in one step of its plan.
template <typename Data>
struct Pass {
  Move<Data> generic_move;
  typename Data::Offset (*look_back)[RADIX];  // from the segment's first tile
  const typename Data::Offset* digit_ends;
  typename Data::Offset count;
  uint32_t tiles;
  uint64_t base;
  int number;     // of the step in the segment's plan
  uint32_t step;  // the digit to sort by, or COPY_STEP or one after it

  // The pointers were read from shared memory, so nvcc must be told that they are global.
  WB_DEVICE Move<Data> move() const {
    using ptx::as_global;
    const Move<Data>& m = generic_move;
    return {as_global(m.keys_in),     as_global(m.values_in),
            as_global(m.keys_out),    as_global(m.values_out),
            as_global(m.indices_out), m.generates_indices,
            m.writes_indices,         m.first_index};
  }
};

}  // namespace wb
