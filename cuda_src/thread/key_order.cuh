// Maps a key's raw bits to an unsigned word that sorts in the order asked for.
#pragma once

#include <thread/storage.cuh>

namespace wb {

// Key is the unsigned type of the key's size. Signedness, direction and the place of NaN or NaT
// are run-time values, so one kernel serves them all; operations/sort/order.py works them out.
//
// A float's two zeros share a word, which leaves the low bits of round numbers alike for both
// signs. With TIES so do all NaNs, all true bools, or keys that agree in the bits being sorted.
template <typename Key_, bool FLOATING, bool TIES_>
struct KeyOrder {
  using Key = Key_;
  using Word = stl::conditional_t<sizeof(Key) == 8, uint64_t, uint32_t>;
  static constexpr bool TIES = TIES_;
  static constexpr int BYTES = sizeof(Key);

  uint64_t flip, bias;
  uint64_t first_tied, tied_count, tied_word;  // a run of words that become one
  uint64_t mask;

  WB_DEVICE Word operator()(Key key) const {
    const Word word = Key((Key(unfold_negatives(key) - sign_of(key)) ^ Key(flip)) + Key(bias));
    if constexpr (!TIES) return word;
    return (word - Word(first_tied) < Word(tied_count) ? Word(tied_word) : word) & Word(mask);
  }

  // A word in the same order. Without TIES it keeps the zeros apart, so that key_of can undo it.
  WB_DEVICE Word reversible(Key key) const {
    return TIES ? (*this)(key) : Key((unfold_negatives(key) ^ Key(flip)) + reversible_bias());
  }

  WB_DEVICE Key key_of(Word word) const {
    static_assert(!TIES, "tied keys cannot be told apart by their word");
    return unfold_negatives(Key(word - reversible_bias()) ^ Key(flip));
  }

 private:
  // All ones for a float that is negative.
  static WB_DEVICE Key sign_of(Key key) {
    return FLOATING ? stl::make_signed_t<Key>(key) >> (8 * BYTES - 1) : 0;
  }

  // Sign and magnitude to ones' complement, and back again.
  static WB_DEVICE Key unfold_negatives(Key key) {
    return key ^ (sign_of(key) & Key(~Key(0)) >> 1);
  }

  // One more, or descending one less, makes room for the second zero.
  WB_DEVICE Key reversible_bias() const { return bias + (FLOATING ? flip | 1 : 0); }
};

}  // namespace wb
