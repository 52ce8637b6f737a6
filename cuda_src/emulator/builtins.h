// CUDA's keywords and built-in functions for a host compiler, on top of the scheduler.
#pragma once

#include <string.h>

#include <type_traits>

#include "observer.h"

#define __host__
#define __device__
#define __global__
#define __constant__
#define __grid_constant__
#define __shared__ thread_local  // See segment_of() in scheduler.cpp.
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

constexpr int warpSize = 32;

// Of floats, a NaN loses to a number.
template <typename A, typename B>
inline std::common_type_t<A, B> min(A a, B b) {
  return b < a || a != a ? b : a;
}
template <typename A, typename B>
inline std::common_type_t<A, B> max(A a, B b) {
  return a < b || a != a ? b : a;
}

inline int __popc(unsigned word) { return __builtin_popcount(word); }
inline int __popcll(unsigned long long word) { return __builtin_popcountll(word); }
inline int __ffs(int word) { return __builtin_ffs(word); }
inline int __ffsll(long long word) { return __builtin_ffsll(word); }
inline int __clz(int word) { return word ? __builtin_clz(word) : 32; }
inline int __clzll(long long word) { return word ? __builtin_clzll(word) : 64; }
inline unsigned __brev(unsigned word) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; ++bit) reversed |= (word >> bit & 1) << (31 - bit);
  return reversed;
}
inline unsigned __umulhi(unsigned a, unsigned b) { return uint64_t(a) * b >> 32; }
inline uint64_t __umul64hi(uint64_t a, uint64_t b) { return __uint128_t(a) * b >> 64; }
inline long long clock64() { return wb::emulator::launch_time; }

template <typename T>
inline T __ldg(const T* address) {
  return *address;
}

inline void __threadfence() { wb::emulator::observe_fence(true); }
inline void __threadfence_block() { wb::emulator::observe_fence(false); }
inline void __nanosleep(unsigned) { wb::emulator::pause(); }
inline void __trap() { wb::emulator::fault("the kernel trapped"); }

inline int __syncthreads_count(int vote) {
  wb::emulator::observe_barrier();
  return wb::emulator::barrier(vote);
}
inline void __syncthreads() { __syncthreads_count(false); }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) != 0; }
inline int __syncthreads_and(int vote) { return __syncthreads_count(!vote) == 0; }

namespace wb::emulator {

inline const uint64_t* meet(unsigned mask, uint64_t word, bool orders_memory = false) {
  observe_gather(mask, orders_memory);
  return gather(mask, word);
}

// The lanes of `mask` that gave `wanted`.
inline unsigned lanes_giving(unsigned mask, uint64_t word, uint64_t wanted) {
  const uint64_t* words = meet(mask, word);
  unsigned lanes = 0;
  for (int i = 0; i < 32; ++i) lanes |= unsigned(words[i] == wanted) << i;
  return lanes & mask;
}

// The item of lane `source`, which counts from the start of the caller's group of `width`, or its
// own where that is past the group's end.
template <typename T>
inline T shuffle(unsigned mask, T item, int source, int width) {
  const int from = source >= width ? lane : lane - lane % width + source;
  uint64_t words[(sizeof(T) + 7) / 8] = {};
  memcpy(words, &item, sizeof(T));
  for (uint64_t& word : words) word = meet(mask, word)[from];
  memcpy(&item, words, sizeof(T));
  return item;
}

// An atomic on an int wraps, so here it must not overflow.
template <typename T>
inline auto widened(T item) {
  return std::conditional_t<std::is_integral_v<T>, uint64_t, T>(item);
}

// Fibers are never preempted, so this is atomic.
template <typename T, typename Change>
inline T update(T* address, Change change) {
  begin_atomic(address, sizeof(T));
  const T old = *address;
  const T changed = change(old);
  *address = changed;
  end_atomic();
  if (!__builtin_memcmp(&old, &changed, sizeof(T))) poll(address);  // It may be trying a lock.
  return old;
}

}  // namespace wb::emulator

inline void __syncwarp(unsigned mask = ~0u) { wb::emulator::meet(mask, 0, true); }
inline unsigned __ballot_sync(unsigned mask, int vote) {
  return wb::emulator::lanes_giving(mask, vote != 0, 1);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
template <typename T>
inline unsigned __match_any_sync(unsigned mask, T item) {
  uint64_t word = 0;
  memcpy(&word, &item, sizeof(T));
  return wb::emulator::lanes_giving(mask, word, word);
}

#define WB_SHUFFLE(name, source)                                 \
  template <typename T>                                          \
  inline T name(unsigned mask, T item, int n, int width = 32) {  \
    [[maybe_unused]] const int own = wb::emulator::lane % width; \
    return wb::emulator::shuffle(mask, item, source, width);     \
  }
WB_SHUFFLE(__shfl_sync, n&(width - 1))
WB_SHUFFLE(__shfl_up_sync, (n & 31) > own ? own : own - (n & 31))
WB_SHUFFLE(__shfl_down_sync, own + (n & 31))
WB_SHUFFLE(__shfl_xor_sync, (wb::emulator::lane ^ (n & 31)) - (wb::emulator::lane - own))
#undef WB_SHUFFLE

#define WB_ATOMIC(name, result)                                          \
  template <typename T>                                                  \
  inline T name(T* address, std::common_type_t<T> value) {               \
    return wb::emulator::update(address, [=](T old) { return result; }); \
  }
WB_ATOMIC(atomicAdd, wb::emulator::widened(old) + value)
WB_ATOMIC(atomicSub, wb::emulator::widened(old) - value)
WB_ATOMIC(atomicAnd, old& value)
WB_ATOMIC(atomicOr, old | value)
WB_ATOMIC(atomicXor, old ^ value)
WB_ATOMIC(atomicMin, min(old, value))
WB_ATOMIC(atomicMax, max(old, value))
WB_ATOMIC(atomicExch, value)
#undef WB_ATOMIC

template <typename T>
inline T atomicCAS(T* address, std::common_type_t<T> expected, std::common_type_t<T> value) {
  return wb::emulator::update(address, [=](T old) { return old == expected ? value : old; });
}
