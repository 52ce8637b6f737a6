// Packs the bits that vary in several columns into as few words as hold them, for a lexsort:
// measure_column for each column, and then pack_word and a stable sort for each word, lowest first.
// Between those, a wide column may get collect_distinct, a sort of its dictionary, and
// rank_distinct.
//
// Needs: Word, Index, Policy.
#pragma once

#include <block/for_each.cuh>
#include <block/key_range.cuh>
#include <block/reduce.cuh>
#include <device/grid.cuh>
#include <device/signature.cuh>
#include <device/sort/dictionary.cuh>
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
  wb::Dictionary dictionary;  // of its keys' offsets in their range, plus 1
};

// What a column's radix keys have in common, but for the missing. It starts as zeros.
struct Measured {
  Column column;
  unsigned long long high, inverted_low;  // inverted, so that atomicMax finds both
  unsigned long long ones, zeros;         // the bits that are so in some key
  unsigned long long has_missing;
  unsigned long long distinct, is_ranked;  // in its dictionary
};

// Numbers a column's keys in their order, in as few bits as their range or their dictionary allows.
struct Code {
  uint64_t low, missing;       // radix keys
  uint64_t first, of_missing;  // the numbers that those two get
  int shift, width;
  const wb::Dictionary* dictionary;

  static WB_DEVICE Code of(const Measured& found) {
    const uint64_t varying = found.ones & found.zeros, low = ~found.inverted_low;
    if (low > found.high) return {};  // All are missing.
    Code code{low, found.column.missing};
    code.shift = varying ? __ffsll(varying) - 1 : 0;
    code.dictionary = found.is_ranked ? &found.column.dictionary : nullptr;
    const uint64_t span = found.is_ranked ? found.distinct - 1 : found.high - low >> code.shift;
    code.first = found.has_missing && code.missing < low;
    code.of_missing = code.first ? 0 : span + 1;
    code.width = 64 - __clzll(span + found.has_missing);
    return code;
  }

  WB_DEVICE void encode(uint64_t (&keys)[ITEMS]) const {
    const auto each = [&](auto number) {
#pragma unroll
      for (uint64_t& key : keys) key = key == missing ? of_missing : first + number(key - low);
    };
    if (!dictionary) return each([&](uint64_t offset) { return offset >> shift; });
    each([table = *dictionary](uint64_t offset) { return table.rank(offset + 1); });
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

// Fills the dictionary of column `number`, unless the columns fit in one word already. It gives up
// once the dictionary is half full.
extern "C" __global__ void __launch_bounds__(Shape::THREADS)
    collect_distinct(Measured* measured, int columns, int number, uint64_t count) {
  int bits = 0;
  for (int c = 0; c < columns; ++c) bits += Code::of(measured[c]).width;
  const Code code = Code::of(measured[number]);
  const Column& column = measured[number].column;
  const wb::Dictionary dictionary = column.dictionary;
  if (bits <= 8 * sizeof(Word) || code.width <= dictionary.bits) return;

  // Reads of one address in L2 serialise, so a block passes over the keys that it has just seen.
  constexpr int SEEN_BITS = 11;
  __shared__ unsigned long long seen[1 << SEEN_BITS];
  for (int i = threadIdx.x; i < 1 << SEEN_BITS; i += Shape::THREADS) seen[i] = 0;
  auto* const distinct = &measured[number].distinct;
  for (uint64_t begin = uint64_t(blockIdx.x) * TILE; begin < count; begin += gridDim.x * TILE) {
    const bool is_full = threadIdx.x == 0 && atomicAdd(distinct, 0) > dictionary.size() / 2;
    uint64_t rows[ITEMS] = {}, keys[ITEMS], at_home[ITEMS];
    for_each(count - begin, [&](int i, int index) { rows[i] = begin + index; });
    load(column, rows, keys);
    if (__syncthreads_or(is_full)) return;
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const bool is_missing = keys[i] == code.missing;
      at_home[i] = keys[i] += 1 - code.low;  // A key that counts as there is not inserted.
      if (!is_missing && atomicExch(seen + dictionary.hash(keys[i], SEEN_BITS), keys[i]) != keys[i])
        at_home[i] = dictionary.read(dictionary.home(keys[i]));
    }
    uint32_t added = 0;
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      if (at_home[i] != keys[i] && added < dictionary.size()) added += dictionary.insert(keys[i]);
    }
    added = wb::warp_reduce(added, wb::Sum{});
    if (added && Shape::lane() == 0) atomicAdd(distinct, added);
  }
}

// `order` is the argsort of the dictionary's slots, so the empty ones come first.
extern "C" __global__ void rank_distinct(Measured* measured, const uint32_t* order) {
  const wb::Dictionary dictionary = measured->column.dictionary;
  const uint64_t distinct = measured->distinct;
  if (!distinct || distinct > dictionary.size() / 2) return;
  wb::for_each_in_grid(distinct, [&](uint64_t rank) {
    dictionary.ranks[order[dictionary.size() - distinct + rank]] = rank;
    if (rank == 0) measured->is_ranked = true;
  });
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
    code.encode(keys);
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) packed[i] |= keys[i] >> max(-place, 0) << max(place, 0);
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
