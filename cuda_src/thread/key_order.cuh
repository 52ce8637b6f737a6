// Maps a key's raw bits to an unsigned word that sorts in the order asked for.
#pragma once

#include <thread/storage.cuh>

namespace wb {

// Key is the unsigned type of the key's size. Signedness, direction and the place of NaN or NaT
// are run-time values, so one kernel serves them all; workbench/sort/order.py works them out.
//
// Without TIES the map is one to one. With it, different keys may share a word: all NaNs, the two
// zeros, all true bools, or keys that agree in the bits being sorted.
template <typename Key_, bool FLOATING, bool TIES_>
struct KeyOrder {
  using Key = Key_;
  using Word = std::conditional_t<sizeof(Key) == 8, uint64_t, uint32_t>;
  static constexpr bool TIES = TIES_;
  static constexpr int BYTES = sizeof(Key);

  uint64_t flip, bias;
  uint64_t first_tied, tied_count, tied_word;  // a run of words that become one
  uint64_t upper_zero;                         // the word of whichever zero would sort second
  uint64_t mask;

  __device__ __forceinline__ Word operator()(Key key) const {
    Word word = Key((unfold_negatives(key) ^ Key(flip)) + Key(bias));
    if constexpr (TIES) {
      const bool tied = word - Word(first_tied) < Word(tied_count);
      if constexpr (FLOATING) word -= word >= Word(upper_zero);
      word = (tied ? Word(tied_word) : word) & Word(mask);
    }
    return word;
  }

  __device__ __forceinline__ Key key_of(Word word) const {
    static_assert(!TIES, "tied keys cannot be told apart by their word");
    return unfold_negatives(Key(word - Word(bias)) ^ Key(flip));
  }

 private:
  // Sign and magnitude to two's complement order, and back again.
  static __device__ __forceinline__ Key unfold_negatives(Key key) {
    constexpr Key MAGNITUDE = Key(~Key(0)) >> 1;
    const Key sign = std::make_signed_t<Key>(key) >> (8 * BYTES - 1);
    return FLOATING ? key ^ (sign & MAGNITUDE) : key;
  }
};

}  // namespace wb
