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
};

// What a column's radix keys have in common. It starts as zeros.
struct Measured {
  Column column;
  unsigned long long high, inverted_low;  // inverted, so that atomicMax finds both
  unsigned long long varying;             // the bits in which some key differs from the first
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
  uint64_t first_row[ITEMS] = {}, keys[ITEMS];
  load(column, first_row, keys);
  const uint64_t first_key = keys[0];
  auto range = wb::KeyRange<uint64_t>::empty();
  uint64_t varying = 0;
  for (uint64_t begin = uint64_t(blockIdx.x) * TILE; begin < count; begin += gridDim.x * TILE) {
    uint64_t rows[ITEMS] = {};  // Those past the end read the first row again.
    for_each(count - begin, [&](int i, int index) { rows[i] = begin + index; });
    load(column, rows, keys);
#pragma unroll
    for (const uint64_t key : keys) range.include(key), varying |= key ^ first_key;
  }

  using BlockRange = wb::BlockKeyRange<uint64_t, Shape>;
  using Reduce = wb::BlockReduce<uint64_t, Shape>;
  __shared__ BlockRange::TempStorage ranges;
  __shared__ Reduce::TempStorage unions;
  range = BlockRange{ranges}.reduce(range);
  varying = Reduce{unions}.reduce(varying, [](uint64_t a, uint64_t b) { return a | b; });
  if (threadIdx.x > 0) return;
  if (blockIdx.x == 0) measured->column = column;
  atomicMax(&measured->high, range.high);
  atomicMax(&measured->inverted_low, ~range.low);
  atomicOr(&measured->varying, varying);
}

// Think of each row as one long number, with the first column in its lowest bits. This writes word
// `number` of it, for the rows in the order of `indices`. Word 0 finds them in their own order, and
// writes that to `indices` unless it is null. A word that no column reaches is zero, and so takes
// its sort one read. There is a block for each tile.
extern "C" __global__ void __launch_bounds__(Shape::THREADS)
    pack_word(const Measured* measured, int columns, int number, uint64_t count, Index* indices,
              Word* words) {
  constexpr int BITS = 8 * sizeof(Word);
  const uint64_t begin = uint64_t(blockIdx.x) * TILE;
  Word packed[ITEMS] = {};
  // `place` is where the column's lowest bit goes, counted from that of this word.
  for (int c = 0, place = -number * BITS; c < columns && place < BITS; ++c) {
    if (!measured[c].varying) continue;
    const uint64_t low = ~measured[c].inverted_low;
    const int shift = __ffsll(measured[c].varying) - 1;
    const int width = 64 - __clzll(measured[c].high - low >> shift);
    if (place + width > 0) {
      uint64_t rows[ITEMS] = {}, keys[ITEMS];
      for_each(count - begin, [&](int i, int index) {
        rows[i] = number ? indices[begin + index] : begin + index;
      });
      load(measured[c].column, rows, keys);
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        packed[i] |= keys[i] - low >> shift + max(-place, 0) << max(place, 0);
      }
    }
    place += width;
  }
  for_each(count - begin, [&](int i, int index) {
    words[begin + index] = packed[i];
    if (indices && number == 0) indices[begin + index] = begin + index;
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
