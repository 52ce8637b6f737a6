// Raw storage: a type's bytes without its constructor, and the words that those bytes move in.
#pragma once

#include <thread/ptx.cuh>

namespace wb {

// The type of the values, where keys have none.
struct NullType {};

// Room for a T that is never constructed, so it can be __shared__ or a member of a union.
template <typename T>
struct Uninitialized {
  alignas(T) unsigned char bytes[sizeof(T)];

  WB_DEVICE T& alias() { return *reinterpret_cast<T*>(bytes); }
};

template <typename To, typename From>
WB_DEVICE To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From) && stl::is_trivially_copyable_v<From>);
  Uninitialized<To> to;
  memcpy(to.bytes, &from, sizeof(To));
  return to.alias();
}

// The widest machine word, of 1 to 16 bytes, whose size divides BYTES.
template <size_t BYTES>
using WidestWord = stl::conditional_t<
    BYTES % 16 == 0, uint4,
    stl::conditional_t<BYTES % 8 == 0, uint64_t,
                       stl::conditional_t<BYTES % 4 == 0, uint32_t,
                                          stl::conditional_t<BYTES % 2 == 0, uint16_t, uint8_t>>>>;

// A T as the widest words that its alignment allows.
template <typename T>
struct Words {
  using Word = WidestWord<alignof(T)>;
  static constexpr int COUNT = sizeof(T) / sizeof(Word);
  Word words[COUNT];
};

// The alignment that suits both types. Given two alignas on a struct, GCC and nvcc keep the last.
template <typename A, typename B>
constexpr size_t ALIGNMENT_OF_BOTH = alignof(A) > alignof(B) ? alignof(A) : alignof(B);

// COUNT items, aligned so that they move in words as wide as their total size allows.
template <typename T, int COUNT>
struct alignas(ALIGNMENT_OF_BOTH<T, WidestWord<sizeof(T) * COUNT>>) Vector {
  T items[COUNT];
};

template <typename T>
WB_DEVICE bool is_aligned_for(const void* address) {
  return reinterpret_cast<size_t>(address) % alignof(T) == 0;
}

template <typename T>
__host__ __device__ constexpr T ceil_div(T dividend, stl::common_type_t<T> divisor) {
  return (dividend + divisor - 1) / divisor;
}

__host__ __device__ constexpr int bit_width(uint32_t n) { return n ? 1 + bit_width(n / 2) : 0; }

// The block's dynamic shared memory as a Storage. Unlike a __shared__ variable it may pass 48 KB.
template <typename Storage>
WB_DEVICE Storage& dynamic_shared() {
  static_assert(alignof(Storage) <= 16);
  return *static_cast<Storage*>(ptx::dynamic_shared_bytes());
}

// Tells the workbench's runtime how much dynamic shared memory to launch `kernel` with.
#define WB_DYNAMIC_SHARED(kernel, ...) \
  extern "C" __device__ const unsigned kernel##_shared_bytes = sizeof(__VA_ARGS__)

}  // namespace wb
