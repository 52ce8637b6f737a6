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
  static WB_DEVICE Word load(const Word* address) {                                          \
    Register word;                                                                           \
    asm volatile(instruction " %0, [%1];" : "=" constraint(word) : "l"(address) : "memory"); \
    return Word(word);                                                                       \
  }
#define WB_STORE_WORD(Word, Register, instruction, constraint)                                    \
  static WB_DEVICE void store(Word* address, Word word) {                                         \
    asm volatile(instruction " [%0], %1;" ::"l"(address), constraint(Register(word)) : "memory"); \
  }

#define WB_CACHE_LOAD(MODIFIER, instruction)                                \
  template <>                                                               \
  struct CacheLoad<LoadModifier::MODIFIER> {                                \
    WB_LOAD_WORD(uint8_t, uint16_t, instruction ".u8", "h")                 \
    WB_LOAD_WORD(uint16_t, uint16_t, instruction ".u16", "h")               \
    WB_LOAD_WORD(uint32_t, uint32_t, instruction ".u32", "r")               \
    WB_LOAD_WORD(uint64_t, uint64_t, instruction ".u64", "l")               \
    static WB_DEVICE uint4 load(const uint4* address) {                     \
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
    static WB_DEVICE void store(uint4* address, uint4 word) {                                 \
      asm volatile(instruction ".v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(word.x), \
                   "r"(word.y), "r"(word.z), "r"(word.w)                                      \
                   : "memory");                                                               \
    }                                                                                         \
  }

WB_LOAD_INSTRUCTIONS(WB_CACHE_LOAD);
WB_STORE_INSTRUCTIONS(WB_CACHE_STORE);

// Before sm_70 there is no relaxed access, but a volatile one serves. There is no sleep either, and
// a kernel that takes a parameter's address works on a copy.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define WB_RELAXED ".volatile.global"
#undef __grid_constant__
#define __grid_constant__
WB_DEVICE void sleep(unsigned) {}
#else
#define WB_RELAXED ".relaxed.gpu.global"
WB_DEVICE void sleep(unsigned nanoseconds) { __nanosleep(nanoseconds); }
#endif

// Words that blocks pass to each other while they run: never torn, and never read stale from L1.
struct Relaxed {
  WB_LOAD_WORD(uint32_t, uint32_t, "ld" WB_RELAXED ".u32", "r")
  WB_LOAD_WORD(uint64_t, uint64_t, "ld" WB_RELAXED ".u64", "l")
  WB_STORE_WORD(uint32_t, uint32_t, "st" WB_RELAXED ".u32", "r")
  WB_STORE_WORD(uint64_t, uint64_t, "st" WB_RELAXED ".u64", "l")
};

#undef WB_RELAXED
#undef WB_LOAD_WORD
#undef WB_STORE_WORD
#undef WB_CACHE_LOAD
#undef WB_CACHE_STORE

WB_DEVICE int lane_id() {
  int lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}

// A mask of the lanes before the caller's.
WB_DEVICE uint32_t lanes_before() {
  uint32_t mask;
  asm("mov.u32 %0, %%lanemask_lt;" : "=r"(mask));
  return mask;
}

// The lanes whose `word` has the same `bit`, a mask, as the caller's. The whole warp must call.
// From C++, nvcc would test the bit twice and add a select.
WB_DEVICE uint32_t lanes_sharing_bit(uint32_t word, uint32_t bit) {
#if __CUDA_ARCH__ >= 1000  // With the PTX below, CUDA 13.0's ptxas runs out of predicates there.
  const uint32_t lanes = __ballot_sync(~0u, word & bit);
  return word & bit ? lanes : ~lanes;
#else
  uint32_t lanes;
  asm volatile(
      "{ .reg .pred set;"
      "  setp.ne.u32 set, %1, 0;"
      "  vote.sync.ballot.b32 %0, set, -1;"
      "  @!set not.b32 %0, %0; }"
      : "=r"(lanes)
      : "r"(word & bit));
  return lanes;
#endif
}

// One step of a warp scan: adds the item of the lane `distance` before the caller in its group of
// `width`, if any. The shuffle's predicate says if there is one, which __shfl_up_sync discards.
#define WB_ADD_EARLIER(T, type, constraint, shuffle_up)                                  \
  WB_DEVICE T add_earlier(T item, int distance, uint32_t mask, int width) {              \
    T sum;                                                                               \
    asm volatile("{ .reg .pred found; .reg ." type " sum;" shuffle_up "@found add." type \
                 " sum, sum, %1; mov." type " %0, sum; }"                                \
                 : "=" constraint(sum)                                                   \
                 : constraint(item), "r"(distance), "r"((32 - width) << 8), "r"(mask));  \
    return sum;                                                                          \
  }
#define WB_SHUFFLE_32 "shfl.sync.up.b32 sum|found, %1, %2, %3, %4;"
#define WB_SHUFFLE_64                              \
  ".reg .b32 low, high;"                           \
  "mov.b64 {low, high}, %1;"                       \
  "shfl.sync.up.b32 low, low, %2, %3, %4;"         \
  "shfl.sync.up.b32 high|found, high, %2, %3, %4;" \
  "mov.b64 sum, {low, high};"

WB_ADD_EARLIER(uint32_t, "u32", "r", WB_SHUFFLE_32)
WB_ADD_EARLIER(uint64_t, "u64", "l", WB_SHUFFLE_64)
WB_ADD_EARLIER(float, "f32", "f", WB_SHUFFLE_32)
WB_ADD_EARLIER(double, "f64", "d", WB_SHUFFLE_64)

#undef WB_ADD_EARLIER
#undef WB_SHUFFLE_32
#undef WB_SHUFFLE_64

// As one predicated instruction. From C++, nvcc would select and then add.
WB_DEVICE void add_if(bool condition, uint32_t& sum, uint32_t addend) {
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2; }"
      : "+r"(sum)
      : "r"(uint32_t(condition)), "r"(addend));
}

// Waits until the stream's earlier work is done and visible, and then lets the next kernel start to
// launch: programmatic dependent launch, from sm_90 on.
WB_DEVICE void wait_for_earlier_grid() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Starts to bring the line that holds `address` into L2.
WB_DEVICE void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Marks a pointer as global, so that nvcc knows that it cannot alias shared memory.
template <typename T>
WB_DEVICE T* as_global(T* pointer) {
  size_t address;
  asm("cvta.to.global.u64 %0, %1;" : "=l"(address) : "l"(pointer));
  return static_cast<T*>(__cvta_global_to_generic(address));
}

// The block's dynamic shared memory.
WB_DEVICE void* dynamic_shared_bytes() {
  extern __shared__ uint4 wb_dynamic_shared[];
  return wb_dynamic_shared;
}

}  // namespace wb::ptx
