// CUDA's vector types, with the toolkit's sizes and alignments.
#pragma once

// clang-format off
#define WB_VECTOR4(name, T, alignment)                               \
  struct alignas(alignment) name { T x, y, z, w; };                  \
  inline name make_##name(T x, T y, T z, T w) { return {x, y, z, w}; }
#define WB_VECTORS(name, T)                                          \
  struct name##1 { T x; };                                           \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                 \
  struct name##3 { T x, y, z; };                                     \
  inline name##1 make_##name##1(T x) { return {x}; }                 \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  WB_VECTOR4(name##4, T, sizeof(T) < 4 ? 4 * sizeof(T) : 16)
// clang-format on

// ordinary/prelude.h has the others, which our own kernels do not use.
WB_VECTORS(int, int)
WB_VECTORS(uint, unsigned)
WB_VECTORS(float, float)
WB_VECTORS(double, double)

struct dim3 {
  unsigned x, y, z;
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 index) : dim3(index.x, index.y, index.z) {}
  constexpr operator uint3() const { return {x, y, z}; }
};
