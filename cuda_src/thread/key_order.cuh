// Maps a key's raw bits to its radix key: an unsigned integer that sorts in the order asked for.
#pragma once

#include <thread/storage.cuh>

namespace wb {

// CUB calls this twiddling. Key is the unsigned type of the key's size. Signedness, direction and
// where NaN or NaT goes are run-time values from Python's key_order, so one kernel serves them all.
//
// -0.0 and +0.0 get one radix key, which leaves the low bits of round numbers alike for both signs.
// With TIES so do all NaNs, all true bools, or keys that agree in the bits being sorted.
template <typename Key_, bool FLOATING, bool TIES_>
struct KeyOrder {
  using Key = Key_;
  using RadixKey = stl::conditional_t<sizeof(Key) == 8, uint64_t, uint32_t>;
  static constexpr bool TIES = TIES_;
  static constexpr int BYTES = sizeof(Key);

  uint64_t flip, bias;
  uint64_t first_tied, tied_count, tied_key;  // a range of radix keys that become one
  uint64_t mask;

  WB_DEVICE RadixKey operator()(Key key) const {
    const RadixKey ordered = Key((Key(flip_negatives(key) - sign_of(key)) ^ Key(flip)) + Key(bias));
    if constexpr (!TIES) return ordered;
    return (ordered - RadixKey(first_tied) < RadixKey(tied_count) ? RadixKey(tied_key) : ordered) &
           RadixKey(mask);
  }

  // A radix key in the same order. Without TIES it keeps the zeros apart, so it can be undone.
  WB_DEVICE RadixKey reversible(Key key) const {
    return TIES ? (*this)(key) : Key((flip_negatives(key) ^ Key(flip)) + reversible_bias());
  }

  WB_DEVICE Key from_reversible(RadixKey ordered) const {
    static_assert(!TIES, "tied keys cannot be told apart by their ordered key");
    return flip_negatives(Key(ordered - reversible_bias()) ^ Key(flip));
  }

 private:
  // All ones for a float that is negative.
  static WB_DEVICE Key sign_of(Key key) {
    return FLOATING ? stl::make_signed_t<Key>(key) >> (8 * BYTES - 1) : 0;
  }

  // Sign and magnitude to ones' complement, and back again.
  static WB_DEVICE Key flip_negatives(Key key) { return key ^ (sign_of(key) & Key(~Key(0)) >> 1); }

  // Makes room for the second zero: one more if ascending, and one less if descending.
  WB_DEVICE Key reversible_bias() const { return bias + (FLOATING ? flip | 1 : 0); }
};

}  // namespace wb
