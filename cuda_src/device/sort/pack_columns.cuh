// Packs the bits that vary in several columns into as few words as hold them, for a lexsort:
// measure_column for each column, and then pack_word and a stable sort for each word, lowest first.
//
// Needs: Word, Index, Policy.
#pragma once

#include <block/for_each.cuh>
#include <block/key_range.cuh>
#include <block/reduce.cuh>
#include <device/signature.cuh>
#include <thread/key_order.cuh>

using Shape = wb::BlockShape<Policy::BLOCK_THREADS>;
constexpr int ITEMS = Policy::ITEMS_PER_THREAD, TILE = Shape::THREADS * ITEMS;
using AnyOrder = wb::KeyOrder<uint64_t, false, true>;

// Its type is a run-time value, so that one program serves every mix of columns.
struct Column {
  AnyOrder order;
  const void* keys;
  uint32_t key_bytes, is_floating;
  // The radix key of NaN or NaT, or else that of the type's largest number. It is the first or the
  // last in the order, and far from the others, so it is packed next to their range.
  uint64_t missing;
};

// What a column's radix keys have in common, but for the missing. It starts as zeros.
struct Measured {
  Column column;
  unsigned long long high, inverted_low;  // inverted, so that atomicMax finds both
  unsigned long long ones, zeros;         // the bits that are so in some key
  unsigned long long has_missing;
};

// Numbers a column's keys in their order, in as few bits as their range allows.
struct Code {
  uint64_t low, missing, first, of_missing;
  int shift, width;

  static WB_DEVICE Code of(const Measured& found) {
    const uint64_t varying = found.ones & found.zeros, low = ~found.inverted_low;
    if (low > found.high) return {};  // All are missing.
    const int shift = varying ? __ffsll(varying) - 1 : 0;
    const uint64_t last = (found.high - low >> shift) + found.has_missing;
    const bool starts_missing = found.has_missing && found.column.missing < low;
    return {low,   found.column.missing, starts_missing, starts_missing ? 0 : last,
            shift, 64 - __clzll(last)};
  }
  WB_DEVICE uint64_t operator()(uint64_t key) const {
    return key == missing ? of_missing : first + (key - low >> shift);
  }
};

WB_EXPORT_SIZE(measured, Measured);

template <typename Visit>
WB_DEVICE void for_each(uint64_t remaining, Visit visit) {
  wb::for_each_item<wb::Arrangement::STRIPED, Shape, ITEMS>(int(min(remaining, uint64_t(TILE))),
                                                            visit);
}

template <typename Key, bool FLOATING>
WB_DEVICE void load_as(const Column& column, const uint64_t (&rows)[ITEMS],
                       uint64_t (&keys)[ITEMS]) {
  const auto order = wb::bit_cast<wb::KeyOrder<Key, FLOATING, true>>(column.order);
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) keys[i] = order(static_cast<const Key*>(column.keys)[rows[i]]);
}

// The radix keys in these rows.
WB_DEVICE void load(const Column& column, const uint64_t (&rows)[ITEMS], uint64_t (&keys)[ITEMS]) {
  if (column.is_floating) {
    if (column.key_bytes == 2) return load_as<uint16_t, true>(column, rows, keys);
    if (column.key_bytes == 4) return load_as<uint32_t, true>(column, rows, keys);
    return load_as<uint64_t, true>(column, rows, keys);
  }
  if (column.key_bytes == 1) return load_as<uint8_t, false>(column, rows, keys);
  if (column.key_bytes == 2) return load_as<uint16_t, false>(column, rows, keys);
  if (column.key_bytes == 4) return load_as<uint32_t, false>(column, rows, keys);
  load_as<uint64_t, false>(column, rows, keys);
}

extern "C" __global__ void __launch_bounds__(Shape::THREADS)
    measure_column(const __grid_constant__ Column column, uint64_t count, Measured* measured) {
  auto range = wb::KeyRange<uint64_t>::empty();
  uint64_t ones = 0, zeros = 0;
  bool has_missing = false;
  for (uint64_t begin = uint64_t(blockIdx.x) * TILE; begin < count; begin += gridDim.x * TILE) {
    uint64_t rows[ITEMS] = {}, keys[ITEMS];  // Those past the end read the first row again.
    for_each(count - begin, [&](int i, int index) { rows[i] = begin + index; });
    load(column, rows, keys);
#pragma unroll
    for (const uint64_t key : keys) {
      has_missing |= key == column.missing;
      if (key != column.missing) range.include(key), ones |= key, zeros |= ~key;
    }
  }

  using BlockRange = wb::BlockKeyRange<uint64_t, Shape>;
  using Reduce = wb::BlockReduce<uint64_t, Shape>;
  __shared__ BlockRange::TempStorage ranges;
  __shared__ Reduce::TempStorage unions[2];
  const auto either = [](uint64_t a, uint64_t b) { return a | b; };
  range = BlockRange{ranges}.reduce(range);
  ones = Reduce{unions[0]}.reduce(ones, either);
  zeros = Reduce{unions[1]}.reduce(zeros, either);
  has_missing = __syncthreads_or(has_missing);
  if (threadIdx.x > 0) return;
  if (blockIdx.x == 0) measured->column = column;
  atomicMax(&measured->high, range.high);
  atomicMax(&measured->inverted_low, ~range.low);
  atomicOr(&measured->ones, ones);
  atomicOr(&measured->zeros, zeros);
  if (has_missing) atomicOr(&measured->has_missing, 1);
}

// Think of each row as one long number, with the first column in its lowest bits. Calls
// visit(column, code, place) for each column that has bits in word `number` of that. `place` is
// where the column's lowest bit goes, counted from that of the word.
template <typename Visit>
WB_DEVICE void for_each_column(const Measured* measured, int columns, int number, Visit visit) {
  constexpr int BITS = 8 * sizeof(Word);
  for (int c = 0, place = -number * BITS; c < columns && place < BITS; ++c) {
    const Code code = Code::of(measured[c]);
    if (code.width && place + code.width > 0) visit(measured[c].column, code, place);
    place += code.width;
  }
}

struct Packing {
  const Measured* measured;
  int columns, number;
  uint64_t count;
  Index* indices;  // the order that the earlier words' sorts have left
  Word *words, *staged;
};

WB_DEVICE int columns_in_word(const Packing& job) {
  int found = 0;
  for_each_column(job.measured, job.columns, job.number, [&](auto...) { ++found; });
  return found;
}

WB_DEVICE void pack(const Packing& job, const uint64_t (&rows)[ITEMS], Word (&packed)[ITEMS]) {
  const auto add = [&](const Column& column, const Code& code, int place) {
    uint64_t keys[ITEMS];
    load(column, rows, keys);
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) packed[i] |= code(keys[i]) >> max(-place, 0) << max(place, 0);
  };
  for_each_column(job.measured, job.columns, job.number, add);
}

// A read in sorted order costs several in the rows' own. So a later word that has more than one
// column is packed in the rows' own order first, and then gathered once.
extern "C" __global__ void __launch_bounds__(Shape::THREADS)
    stage_word(const __grid_constant__ Packing job) {
  if (columns_in_word(job) <= 1) return;
  for (uint64_t begin = uint64_t(blockIdx.x) * TILE; begin < job.count; begin += gridDim.x * TILE) {
    uint64_t rows[ITEMS] = {};
    Word packed[ITEMS] = {};
    for_each(job.count - begin, [&](int i, int index) { rows[i] = begin + index; });
    pack(job, rows, packed);
    for_each(job.count - begin, [&](int i, int index) { job.staged[begin + index] = packed[i]; });
  }
}

// Writes the word for the rows in the order of `indices`. Word 0 finds them in their own order, and
// writes that to `indices` unless it is null. A word that no column reaches is zero, and so takes
// its sort one read. There is a block for each tile.
extern "C" __global__ void __launch_bounds__(Shape::THREADS)
    pack_word(const __grid_constant__ Packing job) {
  const uint64_t begin = uint64_t(blockIdx.x) * TILE, remaining = job.count - begin;
  const int columns = job.number ? columns_in_word(job) : 0;
  uint64_t rows[ITEMS] = {};
  Word packed[ITEMS] = {};
  for_each(remaining, [&](int i, int index) {
    rows[i] = columns ? job.indices[begin + index] : begin + index;
  });
  if (columns > 1) {
    for_each(remaining, [&](int i, int) { packed[i] = job.staged[rows[i]]; });
  } else {
    pack(job, rows, packed);
  }
  for_each(remaining, [&](int i, int index) {
    job.words[begin + index] = packed[i];
    if (job.indices && job.number == 0) job.indices[begin + index] = begin + index;
  });
}

// There is a block for each tile.
extern "C" __global__ void __launch_bounds__(Shape::THREADS)
    widen_indices(const Index* indices, uint64_t* wide, uint64_t count) {
  const uint64_t begin = uint64_t(blockIdx.x) * TILE;
  Index own[ITEMS] = {};
  for_each(count - begin, [&](int i, int index) { own[i] = indices[begin + index]; });
  for_each(count - begin, [&](int i, int index) { wide[begin + index] = own[i]; });
}
