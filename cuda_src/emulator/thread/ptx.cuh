// The host twin of thread/ptx.cuh, which it hides by coming first on the include path.
#pragma once

#include <thread/modifiers.cuh>

namespace wb::ptx {

// The host has no cache operators, but a misaligned word faults here as it does on the GPU.
struct AlignedAccess {
  template <typename Word>
  static __forceinline__ Word load(const Word* address) {
    return *checked(address);
  }

  template <typename Word>
  static __forceinline__ void store(Word* address, Word word) {
    *checked(address) = word;
  }

  template <typename Word>
  static __forceinline__ Word* checked(Word* address) {
    if (reinterpret_cast<uintptr_t>(address) % sizeof(Word)) emulator::fault("misaligned address");
    return address;
  }
};

template <LoadModifier>
using CacheLoad = AlignedAccess;
template <StoreModifier>
using CacheStore = AlignedAccess;
using Relaxed = AlignedAccess;

inline void sleep(unsigned nanoseconds) { __nanosleep(nanoseconds); }
inline int lane_id() { return emulator::lane; }
inline uint32_t lanes_before() { return (1u << emulator::lane) - 1; }
inline uint32_t lanes_sharing_bit(uint32_t word, uint32_t bit) {
  return __match_any_sync(~0u, word & bit);
}
template <typename T>
inline T add_earlier(T item, int distance, uint32_t mask, int width) {
  const T earlier = __shfl_up_sync(mask, item, distance, width);
  return emulator::lane % width < distance ? item : earlier + item;
}
inline void add_if(bool condition, uint32_t& sum, uint32_t addend) { sum += condition * addend; }
inline void wait_for_earlier_grid() {}
inline void prefetch(const void*) {}
template <typename T>
inline T* as_global(T* pointer) {
  return pointer;
}
inline void* dynamic_shared_bytes() { return emulator::dynamic_shared.begin; }

}  // namespace wb::ptx
