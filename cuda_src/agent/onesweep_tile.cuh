// Moves one tile's items to their places in one pass of a onesweep radix sort.
#pragma once
#ifndef WB_TICKET
#define WB_TICKET 1
#endif
#ifndef WB_HOT
#define WB_HOT 4
#endif
#ifndef WB_EARLY
#define WB_EARLY 0
#endif

#include <agent/digit_look_back.cuh>
#include <block/for_each.cuh>
#include <block/warp_counters.cuh>

namespace wb {

// What all the tiles of a segment share in one step.
template <typename Data>
struct Pass {
  Move<Data> stored_move;
  typename Data::Offset (*look_back)[RADIX];  // from the segment's first tile
  const typename Data::Offset* digit_starts;
  typename Data::Offset count;
  uint64_t base;
  int number;     // of the step in the segment's plan
  uint32_t step;  // the digit to sort by, COPY_STEP or REVERSE_STEP

  __device__ __forceinline__ Move<Data> move() const {
    using ptx::as_global;
    const Move<Data>& m = stored_move;
    return {as_global(m.keys_in),    as_global(m.values_in),   as_global(m.keys_out),
            as_global(m.values_out), as_global(m.indices_out), m.numbers_items,
            m.writes_indices};
  }
};

// The tile is sorted by its digit in shared memory, so that each digit's keys leave as one run.
//
// With the ATOMIC rank, the order of equal digits is checked as the keys leave. Where keys with
// equal words are alike, it is enough that the digits sorted so far never fall; otherwise the keys'
// places in the tile must rise. A tile that fails is done again by ballots, over the same places.
template <typename Policy, typename Data, typename WordOf>
class OnesweepTile {
  using Key = typename Data::Key;
  using Value = typename Data::Value;
  using Offset = typename Data::Offset;
  using Word = decltype(std::declval<WordOf>()(Key()));

  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  using Counters = WarpCounters<Shape, DIGIT_BITS, Policy::SCAN_ALGORITHM>;
  using Owned = OwnedDigits<Shape, DIGIT_BITS>;
  using PerDigit = typename Counters::PerDigit;

  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD;
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr bool ATOMIC = Policy::RANK_ALGORITHM == RankAlgorithm::ATOMIC;
  static constexpr bool MASKS =
      Policy::RANK_ALGORITHM == RankAlgorithm::MATCH_EARLY_COUNTS_ATOMIC_OR;
  static constexpr int LAG = 3;

  struct Storage {
    union {
      Key keys[TILE];
      Value values[Data::HAS_VALUES ? TILE : 1];
    };
    uint16_t sources[Data::STABLE ? TILE : 1];  // where in the tile each sorted key came from
    Offset shifts[RADIX];                       // from a place in the tile to one in the segment
    typename Counters::TempStorage counters;
    uint32_t masks[Shape::WARPS][MASKS ? RADIX : 1];
    uint32_t commonest;
    volatile Key zero;
  };

  Storage& storage;
  const WordOf& word_of;
  const Pass<Data>& pass;

  const uint32_t tile;  // of the segment
  const Offset begin = Offset(tile) * TILE;
  const Word base = pass.base;
  const int shift = 8 * sizeof(Word) - DIGIT_BITS * (pass.step + 1);

 public:
  struct TempStorage : Uninitialized<Storage> {};

  __device__ __forceinline__ OnesweepTile(TempStorage& temp, const WordOf& word_of,
                                          const Pass<Data>& pass, uint32_t tile)
      : storage(temp.alias()),

        word_of(word_of),
        pass(pass),

        tile(tile) {}

  // The whole block calls, with a __syncthreads() before the storage is used again. `nearly_done`
  // is called once, when the tile has nothing more to wait for.
  template <typename Hook>
  __device__ __forceinline__ void run(Hook nearly_done) {
    const int valid = min(Offset(TILE), pass.count - begin);
    if (valid == TILE && attempt<ATOMIC>(FullTile{}, true, nearly_done)) return;
    attempt<false>(valid, valid < TILE, nearly_done);
  }

 private:
  template <typename Valid, typename Visit>
  static __device__ __forceinline__ void for_each(Valid valid, Visit visit) {
    for_each_item<Arrangement::WARP_STRIPED, Shape, ITEMS>(valid, visit);
  }

  // The digits that are sorted once this pass is done, at the top of a word.
  __device__ __forceinline__ Word sorted_digits(Key key) const {
    return (word_of(key) - base) << shift;
  }

  __device__ __forceinline__ uint32_t digit_of(Key key) const {
    return sorted_digits(key) >> (8 * sizeof(Word) - DIGIT_BITS);
  }

  // Returns whether the tile's items have reached their places.
  template <bool BY_ATOMICS, typename Valid, typename Hook>
  __device__ __forceinline__ bool attempt(Valid valid, bool is_first_attempt, Hook nearly_done) {
    Counters counters(storage.counters);
    const Key* const keys_in = pass.move().keys_in + begin;
    Key keys[ITEMS] = {};
    for_each(valid, [&](int i, int index) { keys[i] = keys_in[index]; });
    counters.clear();
    if (Shape::thread() == 0) storage.commonest = RADIX, storage.zero = 0;
    for_each(valid, [&](int i, int) { counters.count(digit_of(keys[i])); });

    PerDigit counts, starts;
    counters.total(counts);
    Owned::for_each([&](int i, int digit) {
      if (is_first_attempt && tile > 0) look_back(digit).publish_own(counts[i]);
      if (BY_ATOMICS && counts[i] > TILE / WB_HOT) atomicMin(&storage.commonest, uint32_t(digit));
    });
#pragma unroll
    for (int i = 0; i < Owned::PER_THREAD; ++i) starts[i] = counts[i];
    counters.scan(starts);
    if (is_first_attempt && WB_EARLY) find_shifts(counts, starts);
    __syncthreads();

    if constexpr (!BY_ATOMICS) {
      place_in_order(counters, keys, valid);
    } else if (storage.commonest < RADIX) {
      place_around(storage.commonest, counters, keys);
    } else {
      place(keys, [&](uint32_t digit) { return counters.claim_unordered(digit); });
    }

    Value values[ITEMS] = {};
    if constexpr (Data::HAS_VALUES) {
      const Move<Data> move = pass.move();
      for_each(valid, [&](int i, int index) { values[i] = move.load_value(begin + index); });
    }
    if (is_first_attempt && !WB_EARLY) find_shifts(counts, starts);
    __syncthreads();

    uint32_t digits[ceil_div(ITEMS, 4)] = {};  // a byte each
    if (WB_TICKET && !Data::HAS_VALUES && is_first_attempt) nearly_done();
    const bool misordered = store_keys<BY_ATOMICS>(digits, valid);
    if (!WB_TICKET && !Data::HAS_VALUES && is_first_attempt) nearly_done();
    if (__syncthreads_or(misordered)) return false;
    if constexpr (Data::HAS_VALUES) {
      if (WB_TICKET) nearly_done();
      store_values(values, digits, valid);
      if (!WB_TICKET) nearly_done();
      __syncthreads();
    }
    return true;
  }

  // Mixed into a key, it makes the compiler find the digit again. It would otherwise hold every
  // digit from the count on, in as many registers as the keys take.
  __device__ __forceinline__ Key unknown_zero() const { return storage.zero; }

  __device__ __forceinline__ void put(Key key, int index, int rank) {
    storage.keys[rank] = key;
    if constexpr (Data::STABLE) storage.sources[rank] = index;
  }

  template <typename Claim>
  __device__ __forceinline__ void place(const Key (&keys)[ITEMS], Claim claim) {
    // A key is put a few claims after its own, so that their latencies overlap.
    int ranks[ITEMS];
    const Key zero = unknown_zero();
    for_each(FullTile{}, [&](int i, int index) {
      ranks[i] = claim(digit_of(keys[i] ^ zero));
      __syncwarp();
#pragma unroll
      for (int lag = LAG; lag >= (i == ITEMS - 1 ? 0 : LAG); --lag) {
        if (i >= lag) put(keys[i - lag], index - lag * WARP_THREADS, ranks[i - lag]);
      }
    });
  }

  // Lanes that hit one counter are served one at a time, so a common digit is placed by a ballot.
  __device__ __forceinline__ void place_around(uint32_t common, Counters& counters,
                                               const Key (&keys)[ITEMS]) {
    int next = counters[common];
    place(keys, [&](uint32_t digit) {
      const uint32_t peers = __ballot_sync(ALL_LANES, digit == common);
      int rank = next + __popc(peers & ptx::lanes_before());
      next += __popc(peers);
      if (digit != common) rank = counters.claim_unordered(digit);
      return rank;
    });
  }

  template <typename Valid>
  __device__ __forceinline__ void place_in_order(Counters& counters, const Key (&keys)[ITEMS],
                                                 Valid valid) {
    const Key zero = unknown_zero();
    uint32_t* const masks = storage.masks[Shape::warp()];
    if constexpr (MASKS) {
      for (int digit = Shape::lane(); digit < RADIX; digit += WARP_THREADS) masks[digit] = 0;
      __syncwarp();
    }
    for_each(FullTile{}, [&](int i, int index) {
      if (!is_valid(index - Shape::lane(), valid)) return;
      // Lanes past the end come last in the tile, so the places that they take are nobody's.
      const bool is_key = is_valid(index, valid);
      const uint32_t digit = is_key ? digit_of(keys[i] ^ zero) : RADIX - 1;
      const int rank = counters.claim_in_order(
          digit, MASKS ? match_by_atomic_or(digit, masks) : match_by_ballots<DIGIT_BITS>(digit));
      if (is_key) put(keys[i], index, rank);
    });
  }

  __device__ __forceinline__ DigitLookBack<Offset> look_back(int digit) const {
    return {&pass.look_back[tile][digit], pass.number};
  }

  __device__ __forceinline__ void find_shifts(const PerDigit& counts, const PerDigit& starts) {
    Owned::for_each([&](int i, int digit) {
      const Offset before =
          tile == 0 ? pass.digit_starts[digit] : look_back(digit).wait_for_prefix(tile);
      look_back(digit).publish_inclusive(before + counts[i]);
      storage.shifts[digit] = before - starts[i];
    });
  }

  // What must not fall from one sorted key to the next.
  __device__ __forceinline__ auto order_token(Key key, int index) const {
    if constexpr (Data::STABLE) {
      return digit_of(key) << 16 | storage.sources[index];
    } else {
      return sorted_digits(key);
    }
  }

  // Returns whether the caller saw keys out of order.
  template <bool CHECKED, typename Valid>
  __device__ __forceinline__ bool store_keys(uint32_t (&digits)[ceil_div(ITEMS, 4)], Valid valid) {
    Key* const keys_out = pass.move().keys_out;
    const bool writes_keys = pass.move().writes_keys();
    const int before_warp = max(Shape::warp() * WARP_THREADS * ITEMS - 1, 0);
    auto previous_row = order_token(storage.keys[before_warp], before_warp);
    bool misordered = false;
    for_each(valid, [&](int i, int index) {
      const Key key = storage.keys[index];
      const uint32_t digit = digit_of(key);
      if (writes_keys) keys_out[Offset(storage.shifts[digit] + index)] = key;
      digits[i / 4] |= digit << (i % 4 * 8);
      if constexpr (CHECKED) {
        const auto token = order_token(key, index);
        const bool is_last_lane = Shape::lane() == WARP_THREADS - 1;
        misordered |= token < shuffle(is_last_lane ? previous_row : token, Shape::lane() - 1);
        previous_row = token;
      }
    });
    return misordered;
  }

  template <typename Valid>
  __device__ __forceinline__ void store_values(const Value (&values)[ITEMS],
                                               const uint32_t (&digits)[ceil_div(ITEMS, 4)],
                                               Valid valid) {
    for_each(valid, [&](int i, int index) { storage.values[index] = values[i]; });
    __syncthreads();
    const Move<Data> move = pass.move();
    for_each(valid, [&](int i, int index) {
      const uint32_t digit = digits[i / 4] >> (i % 4 * 8) & 0xff;
      move.store_value(storage.shifts[digit] + index, storage.values[storage.sources[index]]);
    });
  }
};

}  // namespace wb
