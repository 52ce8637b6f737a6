// What a comparison sort in shared memory moves: an unsigned key, and the index that it came from.
#pragma once

#include <thread/storage.cuh>

namespace wb {

// With INDEXED, equal keys order by their index. That makes any sort of them stable.
template <typename Key, bool INDEXED>
struct SortItem {
  using Bits = stl::conditional_t<!INDEXED, Key, uint64_t>;
  static constexpr int SHIFT = INDEXED ? 32 : 0;
  Bits bits;

  static WB_DEVICE SortItem of(Key key, uint32_t index) {
    return {Bits(key) << SHIFT | (INDEXED ? index : 0)};
  }
  static WB_DEVICE SortItem largest() { return {~Bits(0)}; }

  WB_DEVICE Key key() const { return bits >> SHIFT; }
  WB_DEVICE uint32_t index() const { return uint32_t(bits); }
  WB_DEVICE bool operator<(SortItem other) const { return bits < other.bits; }
};

// In three parts, since a 64-bit member would pad it to 16 bytes.
template <>
struct SortItem<uint64_t, true> {
  uint32_t source, low, high;

  static WB_DEVICE SortItem of(uint64_t key, uint32_t index) {
    return {index, uint32_t(key), uint32_t(key >> 32)};
  }
  static WB_DEVICE SortItem largest() { return {~0u, ~0u, ~0u}; }

  WB_DEVICE uint64_t key() const { return uint64_t(high) << 32 | low; }
  WB_DEVICE uint32_t index() const { return source; }
  WB_DEVICE bool operator<(SortItem other) const {
#ifdef __CUDACC_RTC__  // It has 128-bit integers only if asked for them.
    return key() != other.key() ? key() < other.key() : source < other.source;
#else
    return (__uint128_t(key()) << 32 | source) < (__uint128_t(other.key()) << 32 | other.source);
#endif
  }
};

}  // namespace wb
