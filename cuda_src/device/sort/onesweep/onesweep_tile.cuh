// Moves one tile's items to their places in one pass of a onesweep radix sort.
#pragma once

#include <block/for_each.cuh>
#include <block/rank_warps.cuh>
#include <device/look_back/digit_look_back.cuh>
#include <device/sort/onesweep/schedule.cuh>
#include <thread/packed.cuh>

namespace wb {

// The tile is sorted by its digit in shared memory, so that each digit's keys leave as one run.
//
// With the ATOMIC rank, the order of equal digits is checked as the keys leave. Where keys with
// equal words are alike, it is enough that the digits sorted so far never fall; otherwise the keys'
// places in the tile must rise. A tile that fails is done again by ballots, over the same places.
//
// A pass takes the tiles from last to first, so that the slow, partial one is not what it ends on.
template <typename Policy, typename Data, typename WordOf, int DIGITS>
struct OnesweepTile {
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

  // A key's note is the top of its sorted digits: as much as the check needs. A bucket takes long
  // to find, so its note is kept. It goes into the key's tag, as its place in the tile does.
  static constexpr int NOTE_BITS = Data::STABLE ? DIGIT_BITS : 2 * DIGIT_BITS;
  static constexpr bool KEEPS_NOTES =
      !std::is_same_v<WordOf, typename Data::Order> && (Data::STABLE || DIGITS <= 2);
  static constexpr bool TAGGED = Data::STABLE || KEEPS_NOTES;
  using Tag = std::conditional_t<Data::STABLE, uint32_t, uint16_t>;

  struct Held {
    Key keys[ITEMS] = {};
    Packed<ITEMS, NOTE_BITS> notes;
  };

  struct TempStorage {
    union {
      Key keys[TILE];
      Value values[Data::HAS_VALUES ? TILE : 1];
    };
    Tag tags[TAGGED ? TILE : 1];
    Offset shifts[RADIX];  // from a place in the tile to one in the segment
    typename Counters::TempStorage counters;
    uint32_t masks[Shape::WARPS][MASKS ? RADIX : 1];
    uint32_t commonest;
    volatile Key zero;
  };

  TempStorage& storage;
  const WordOf& word_of;
  const Pass<Data>& pass;

  const uint32_t turn;  // how many of the segment's tiles come after this one
  const Offset begin = Offset(pass.tiles - 1 - turn) * TILE;
  const Word base = pass.base;
  const int shift = 8 * sizeof(Word) - DIGIT_BITS * (pass.step + 1);

  // The whole block calls, with a __syncthreads() before the storage is used again. `nearly_done`
  // is called once, when the tile has nothing more to wait for.
  template <typename Hook>
  WB_DEVICE void run(Hook nearly_done) {
    const int valid = min(Offset(TILE), pass.count - begin);
    if (Data::HAS_VALUES && !pass.stored_move.numbers_items) {
      prefetch_items<Shape, TILE>(pass.move().values_in + begin, valid);
    }
    if (valid == TILE && attempt<ATOMIC>(FullTile{}, true, nearly_done)) return;
    attempt<false>(valid, valid < TILE, nearly_done);
  }

 private:
  template <typename Valid, typename Visit>
  static WB_DEVICE void for_each(Valid valid, Visit visit) {
    for_each_item<Arrangement::WARP_STRIPED, Shape, ITEMS>(valid, visit);
  }

  // The digits that are sorted once this pass is done, at the top of a word.
  WB_DEVICE Word sorted_digits(Key key) const { return (word_of(key) - base) << shift; }

  WB_DEVICE uint32_t note_of(Key key) const {
    return sorted_digits(key) >> (8 * sizeof(Word) - NOTE_BITS);
  }

  static WB_DEVICE uint32_t digit_in(uint32_t note) { return note >> (NOTE_BITS - DIGIT_BITS); }

  WB_DEVICE uint32_t note_again(const Held& held, int i, Key zero) const {
    return KEEPS_NOTES ? held.notes[i] : note_of(held.keys[i] ^ zero);
  }

  // Returns whether the tile's items have reached their places.
  template <bool BY_ATOMICS, typename Valid, typename Hook>
  WB_DEVICE bool attempt(Valid valid, bool is_first_attempt, Hook nearly_done) {
    Counters counters(storage.counters);
    const Key* const keys_in = pass.move().keys_in + begin;
    Held held;
    for_each(valid, [&](int i, int index) { held.keys[i] = keys_in[index]; });
    counters.clear();
    if (Shape::thread() == 0) storage.commonest = RADIX, storage.zero = 0;
    for_each(valid, [&](int i, int) {
      const uint32_t note = note_of(held.keys[i]);
      if constexpr (KEEPS_NOTES) held.notes.set(i, note);
      counters.count(digit_in(note));
    });

    PerDigit counts, starts;
    counters.total(counts);
    Owned::for_each([&](int i, int digit) {
      if (is_first_attempt) look_back(digit).publish_own(counts[i]);
      if (BY_ATOMICS && counts[i] > TILE / 4) atomicMin(&storage.commonest, uint32_t(digit));
    });
#pragma unroll
    for (int i = 0; i < Owned::PER_THREAD; ++i) starts[i] = counts[i];
    counters.scan(starts);
    __syncthreads();

    if constexpr (!BY_ATOMICS) {
      place_in_order(counters, held, valid);
    } else if (storage.commonest < RADIX) {
      place_around(storage.commonest, counters, held);
    } else {
      place(held, [&](uint32_t digit) { return counters.claim_unordered(digit); });
    }

    Value values[ITEMS] = {};
    if constexpr (Data::HAS_VALUES) {
      const Move<Data> move = pass.move();
      for_each(valid, [&](int i, int index) { values[i] = move.load_value(begin + index); });
    }
    if (is_first_attempt) find_shifts(counts, starts);
    __syncthreads();

    if (!Data::HAS_VALUES && is_first_attempt) nearly_done();
    const bool misordered = store_keys<BY_ATOMICS>(valid);
    if (__syncthreads_or(misordered)) return false;
    if constexpr (Data::HAS_VALUES) {
      nearly_done();
      store_values(values, valid);
      __syncthreads();
    }
    return true;
  }

  // Mixed into a key, it makes the compiler find the digit again. It would otherwise hold every
  // digit from the count on, in as many registers as the keys take.
  WB_DEVICE Key unknown_zero() const { return storage.zero; }

  WB_DEVICE void put(Key key, uint32_t note, int index, int rank) {
    storage.keys[rank] = key;
    if constexpr (TAGGED) storage.tags[rank] = Data::STABLE ? note << 24 | index : note;
  }

  template <typename Claim>
  WB_DEVICE void place(const Held& held, Claim claim) {
    // A key is put a few claims after its own, so that their latencies overlap.
    int ranks[ITEMS];
    uint32_t notes[ITEMS];
    const Key zero = unknown_zero();
    for_each(FullTile{}, [&](int i, int index) {
      notes[i] = note_again(held, i, zero);
      ranks[i] = claim(digit_in(notes[i]));
      __syncwarp();
#pragma unroll
      for (int lag = LAG; lag >= (i == ITEMS - 1 ? 0 : LAG); --lag) {
        const int j = i - lag;
        if (j >= 0) put(held.keys[j], notes[j], index - lag * WARP_THREADS, ranks[j]);
      }
    });
  }

  // Lanes that hit one counter are served one at a time, so a common digit is placed by a ballot.
  WB_DEVICE void place_around(uint32_t common, Counters& counters, const Held& held) {
    int next = counters[common];
    place(held, [&](uint32_t digit) {
      const uint32_t peers = __ballot_sync(ALL_LANES, digit == common);
      int rank = next + __popc(peers & ptx::lanes_before());
      next += __popc(peers);
      if (digit != common) rank = counters.claim_unordered(digit);
      return rank;
    });
  }

  template <typename Valid>
  WB_DEVICE void place_in_order(Counters& counters, const Held& held, Valid valid) {
    const Key zero = unknown_zero();
    auto& masks = storage.masks[Shape::warp()];
    if constexpr (MASKS) clear_match_masks(masks, Shape::lane());
    for_each(FullTile{}, [&](int i, int index) {
      if (!is_valid(index - Shape::lane(), valid)) return;
      // Lanes past the end come last in the tile, so the places that they take are nobody's.
      const bool is_key = is_valid(index, valid);
      const uint32_t note = note_again(held, i, zero), digit = is_key ? digit_in(note) : RADIX - 1;
      const int rank = counters.claim_in_order(
          digit, MASKS ? match_by_atomic_or(digit, masks) : match_by_ballots<DIGIT_BITS>(digit));
      if (is_key) put(held.keys[i], note, index, rank);
    });
  }

  WB_DEVICE DigitLookBack<Offset, RADIX> look_back(int digit) const {
    return {&pass.look_back[turn][digit], turn, pass.number};
  }

  WB_DEVICE void find_shifts(const PerDigit& counts, const PerDigit& starts) {
    Owned::for_each([&](int i, int digit) {
      const Offset end = pass.digit_ends[digit];
      storage.shifts[digit] = end - look_back(digit).find_inclusive(counts[i]) - starts[i];
    });
  }

  // What must not fall from one sorted key to the next. Its top byte is the digit.
  WB_DEVICE auto order_token(Key key, int index) const {
    if constexpr (TAGGED) {
      return storage.tags[index];
    } else {
      return sorted_digits(key);
    }
  }

  template <typename Token>
  WB_DEVICE Offset destination(Token token, int index) const {
    return storage.shifts[token >> (8 * sizeof(Token) - DIGIT_BITS)] + index;
  }

  // Returns whether the caller saw keys out of order.
  template <bool CHECKED, typename Valid>
  WB_DEVICE bool store_keys(Valid valid) {
    Key* const keys_out = pass.move().keys_out;
    const bool writes_keys = pass.move().writes_keys();
    const int before_warp = max(Shape::warp() * WARP_THREADS * ITEMS - 1, 0);
    std::conditional_t<TAGGED, uint32_t, Word> previous_row =
        order_token(storage.keys[before_warp], before_warp);
    bool misordered = false;
    for_each(valid, [&](int, int index) {
      const Key key = storage.keys[index];
      const auto token = order_token(key, index);
      if (writes_keys) keys_out[destination(token, index)] = key;
      if constexpr (CHECKED) {
        const bool is_last_lane = Shape::lane() == WARP_THREADS - 1;
        misordered |= token < shuffle(is_last_lane ? previous_row : token, Shape::lane() - 1);
        previous_row = token;
      }
    });
    return misordered;
  }

  template <typename Valid>
  WB_DEVICE void store_values(const Value (&values)[ITEMS], Valid valid) {
    for_each(valid, [&](int i, int index) { storage.values[index] = values[i]; });
    __syncthreads();
    pass.move().with_values_out([&](auto* values_out) {
      for_each(valid, [&](int, int index) {
        const Tag tag = storage.tags[index];
        values_out[destination(tag, index)] = storage.values[tag & 0xffff];
      });
    });
  }
};

}  // namespace wb
