// All of the library's inline PTX. emulator/thread/ptx.cuh is its twin for the host.
#pragma once

#include <thread/modifiers.cuh>

namespace wb::ptx {

// CacheLoad<MODIFIER>::load and CacheStore<MODIFIER>::store move one word of 1 to 16 bytes.
template <LoadModifier>
struct CacheLoad;
template <StoreModifier>
struct CacheStore;

// PTX has no 8-bit registers, so a byte travels in a 16-bit one.
#define WB_LOAD_WORD(Word, Register, instruction, constraint)                                \
  static __device__ __forceinline__ Word load(const Word* address) {                         \
    Register word;                                                                           \
    asm volatile(instruction " %0, [%1];" : "=" constraint(word) : "l"(address) : "memory"); \
    return Word(word);                                                                       \
  }
#define WB_STORE_WORD(Word, Register, instruction, constraint)                                    \
  static __device__ __forceinline__ void store(Word* address, Word word) {                        \
    asm volatile(instruction " [%0], %1;" ::"l"(address), constraint(Register(word)) : "memory"); \
  }

#define WB_CACHE_LOAD(MODIFIER, instruction)                                \
  template <>                                                               \
  struct CacheLoad<LoadModifier::MODIFIER> {                                \
    WB_LOAD_WORD(uint8_t, uint16_t, instruction ".u8", "h")                 \
    WB_LOAD_WORD(uint16_t, uint16_t, instruction ".u16", "h")               \
    WB_LOAD_WORD(uint32_t, uint32_t, instruction ".u32", "r")               \
    WB_LOAD_WORD(uint64_t, uint64_t, instruction ".u64", "l")               \
    static __device__ __forceinline__ uint4 load(const uint4* address) {    \
      uint4 word;                                                           \
      asm volatile(instruction ".v4.u32 {%0, %1, %2, %3}, [%4];"            \
                   : "=r"(word.x), "=r"(word.y), "=r"(word.z), "=r"(word.w) \
                   : "l"(address)                                           \
                   : "memory");                                             \
      return word;                                                          \
    }                                                                       \
  }
#define WB_CACHE_STORE(MODIFIER, instruction)                                                 \
  template <>                                                                                 \
  struct CacheStore<StoreModifier::MODIFIER> {                                                \
    WB_STORE_WORD(uint8_t, uint16_t, instruction ".u8", "h")                                  \
    WB_STORE_WORD(uint16_t, uint16_t, instruction ".u16", "h")                                \
    WB_STORE_WORD(uint32_t, uint32_t, instruction ".u32", "r")                                \
    WB_STORE_WORD(uint64_t, uint64_t, instruction ".u64", "l")                                \
    static __device__ __forceinline__ void store(uint4* address, uint4 word) {                \
      asm volatile(instruction ".v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(word.x), \
                   "r"(word.y), "r"(word.z), "r"(word.w)                                      \
                   : "memory");                                                               \
    }                                                                                         \
  }

WB_CACHE_LOAD(CA, "ld.global.ca");
WB_CACHE_LOAD(CG, "ld.global.cg");
WB_CACHE_LOAD(CS, "ld.global.cs");
WB_CACHE_LOAD(CV, "ld.global.cv");
WB_CACHE_LOAD(LDG, "ld.global.nc");
WB_CACHE_LOAD(VOLATILE, "ld.volatile");

WB_CACHE_STORE(WB, "st.global.wb");
WB_CACHE_STORE(CG, "st.global.cg");
WB_CACHE_STORE(CS, "st.global.cs");
WB_CACHE_STORE(WT, "st.global.wt");
WB_CACHE_STORE(VOLATILE, "st.volatile");

// Words that blocks pass to each other while they run: never torn, and never read stale from L1.
struct Relaxed {
  WB_LOAD_WORD(uint32_t, uint32_t, "ld.relaxed.gpu.global.u32", "r")
  WB_LOAD_WORD(uint64_t, uint64_t, "ld.relaxed.gpu.global.u64", "l")
  WB_STORE_WORD(uint32_t, uint32_t, "st.relaxed.gpu.global.u32", "r")
  WB_STORE_WORD(uint64_t, uint64_t, "st.relaxed.gpu.global.u64", "l")
};

#undef WB_LOAD_WORD
#undef WB_STORE_WORD
#undef WB_CACHE_LOAD
#undef WB_CACHE_STORE

__device__ __forceinline__ int lane_id() {
  int lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// A mask of the lanes before the caller's.
__device__ __forceinline__ uint32_t lanes_before() {
  uint32_t mask;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(mask));
  return mask;
}

// Starts to bring the line that holds `address` into L2.
__device__ __forceinline__ void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Says that a pointer of unknown origin is to global memory, whose accesses cannot alias shared ones.
template <typename T>
__device__ __forceinline__ T* as_global(T* pointer) {
  size_t address;
  asm("cvta.to.global.u64 %0, %1;" : "=l"(address) : "l"(pointer));
  return static_cast<T*>(__cvta_global_to_generic(address));
}

// The block's dynamic shared memory.
__device__ __forceinline__ void* dynamic_shared_bytes() {
  extern __shared__ uint4 wb_dynamic_shared[];
  return wb_dynamic_shared;
}

}  // namespace wb::ptx
