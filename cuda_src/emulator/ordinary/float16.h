// __half and __nv_bfloat16, their pairs, and their arithmetic.
//
// The toolkit's host-side versions do not serve: they lack the device's functions, and copy a pair
// as two halves, which a trace would show as two accesses. Here each operation is done on doubles
// and rounded once. Functions are friends, so that only those that a kernel calls are compiled.
#pragma once

#include <builtins.h>

#include "rounding.h"

namespace wb::emulator {

// A sign, 15 - FRACTION bits of exponent, and FRACTION bits of fraction.
template <int FRACTION>
struct Format16 {
  static constexpr int BIAS = (1 << (14 - FRACTION)) - 1;
  static constexpr int ONE = 1 << FRACTION, INFINITE = 0x8000 - ONE, NOT_A_NUMBER = 0x7fff;

  __attribute__((noinline)) static float decode(uint16_t bits) {
    const int magnitude = bits & 0x7fff, exponent = magnitude >> FRACTION;
    float value = magnitude == INFINITE ? INFINITY : NAN;
    if (magnitude < INFINITE) {
      value = ldexpf(magnitude % ONE + (exponent ? ONE : 0), max(exponent, 1) - BIAS - FRACTION);
    }
    return bits >> 15 ? -value : value;
  }

  // A long double holds any 64-bit integer, so nothing is rounded twice.
  __attribute__((noinline)) static uint16_t encode(long double value, int mode) {
    if (value != value) return NOT_A_NUMBER;
    const int sign = signbit(value) ? 0x8000 : 0;
    if (isinf(value)) return sign | INFINITE;
    const int exponent = max(ilogbl(value), 1 - BIAS);
    // A fraction that rounds up to 2 carries into the exponent.
    const int units = fabsl(whole(ldexpl(value, FRACTION - exponent), mode));
    const bool may_overflow = mode == FE_TONEAREST || mode == (sign ? FE_DOWNWARD : FE_UPWARD);
    return sign | min((exponent + BIAS - 1) * ONE + units, INFINITE - !may_overflow);
  }
};

// As on the GPU, -0 is less than +0, and a NaN loses to a number.
inline double least(double a, double b) {
  return a == b && signbit(a) ? a : a == b ? b : fmin(a, b);
}
inline double greatest(double a, double b) { return -least(-a, -b); }
inline double saturated(double x) { return x > 0 ? fmin(x, 1) : 0; }

template <int FRACTION>
struct Raw16 {
  unsigned short x;
};
template <int FRACTION>
struct alignas(4) RawPair16 {
  unsigned short x, y;
};

// Each list calls DEFINE(the name for one item, the name for a pair, the result).
#define WB_UNARY_16(DEFINE)                    \
  DEFINE(operator-, operator-, -a)             \
  DEFINE(operator+, operator+, a)              \
  DEFINE(__hneg, __hneg2, -a)                  \
  DEFINE(__habs, __habs2, fabs(a))             \
  DEFINE(hrcp, h2rcp, 1 / a)                   \
  DEFINE(hsqrt, h2sqrt, sqrt(a))               \
  DEFINE(hrsqrt, h2rsqrt, 1 / sqrt(a))         \
  DEFINE(hexp, h2exp, exp(a))                  \
  DEFINE(hexp2, h2exp2, exp2(a))               \
  DEFINE(hexp10, h2exp10, exp10(a))            \
  DEFINE(hlog, h2log, log(a))                  \
  DEFINE(hlog2, h2log2, log2(a))               \
  DEFINE(hlog10, h2log10, log10(a))            \
  DEFINE(hsin, h2sin, sin(a))                  \
  DEFINE(hcos, h2cos, cos(a))                  \
  DEFINE(htanh, h2tanh, tanh(a))               \
  DEFINE(htanh_approx, h2tanh_approx, tanh(a)) \
  DEFINE(hceil, h2ceil, ceil(a))               \
  DEFINE(hfloor, h2floor, floor(a))            \
  DEFINE(htrunc, h2trunc, trunc(a))            \
  DEFINE(hrint, h2rint, rint(a))
#define WB_BINARY_16(DEFINE)                                             \
  DEFINE(operator+, operator+, a + b)                                    \
  DEFINE(operator-, operator-, a - b)                                    \
  DEFINE(operator*, operator*, a* b)                                     \
  DEFINE(operator/, operator/, a / b)                                    \
  DEFINE(__hadd, __hadd2, a + b)                                         \
  DEFINE(__hsub, __hsub2, a - b)                                         \
  DEFINE(__hmul, __hmul2, a* b)                                          \
  DEFINE(__hdiv, __h2div, a / b)                                         \
  DEFINE(__hadd_rn, __hadd2_rn, a + b)                                   \
  DEFINE(__hsub_rn, __hsub2_rn, a - b)                                   \
  DEFINE(__hmul_rn, __hmul2_rn, a* b)                                    \
  DEFINE(__hadd_sat, __hadd2_sat, saturated(a + b))                      \
  DEFINE(__hsub_sat, __hsub2_sat, saturated(a - b))                      \
  DEFINE(__hmul_sat, __hmul2_sat, saturated(a* b))                       \
  DEFINE(__hmin, __hmin2, least(a, b))                                   \
  DEFINE(__hmax, __hmax2, greatest(a, b))                                \
  DEFINE(__hmin_nan, __hmin2_nan, isunordered(a, b) ? NAN : least(a, b)) \
  DEFINE(__hmax_nan, __hmax2_nan, isunordered(a, b) ? NAN : greatest(a, b))
#define WB_TERNARY_16(DEFINE)                          \
  DEFINE(__hfma, __hfma2, a* b + c)                    \
  DEFINE(__hfma_sat, __hfma2_sat, saturated(a* b + c)) \
  DEFINE(__hfma_relu, __hfma2_relu, a* b + c < 0 ? 0 : a * b + c)
// This one calls DEFINE(the stem of the names, the result).
#define WB_COMPARISONS_16(DEFINE)   \
  DEFINE(eq, a == b)                \
  DEFINE(ne, islessgreater(a, b))   \
  DEFINE(lt, a < b)                 \
  DEFINE(le, a <= b)                \
  DEFINE(gt, a > b)                 \
  DEFINE(ge, a >= b)                \
  DEFINE(equ, !islessgreater(a, b)) \
  DEFINE(neu, a != b)               \
  DEFINE(ltu, !(a >= b))            \
  DEFINE(leu, !(a > b))             \
  DEFINE(gtu, !(a <= b))            \
  DEFINE(geu, !(a < b))

// clang-format off
#define WB_OPERATORS_16(T, ONE, equal, unequal, less, at_most)  \
  friend T& operator+=(T& a, T b) { return a = a + b; }         \
  friend T& operator-=(T& a, T b) { return a = a - b; }         \
  friend T& operator*=(T& a, T b) { return a = a * b; }         \
  friend T& operator/=(T& a, T b) { return a = a / b; }         \
  friend T& operator++(T& a) { return a += ONE; }               \
  friend T& operator--(T& a) { return a -= ONE; }               \
  friend T operator++(T& a, int) { T old = a; return ++a, old; } \
  friend T operator--(T& a, int) { T old = a; return --a, old; } \
  friend bool operator==(T a, T b) { return equal(a, b); }      \
  friend bool operator!=(T a, T b) { return unequal(a, b); }    \
  friend bool operator<(T a, T b) { return less(a, b); }        \
  friend bool operator>(T a, T b) { return less(b, a); }        \
  friend bool operator<=(T a, T b) { return at_most(a, b); }    \
  friend bool operator>=(T a, T b) { return at_most(b, a); }

// `Self` is the struct that derives from it, which has the toolkit's name.
template <typename Self, int FRACTION>
struct Float16 {
  using Format = Format16<FRACTION>;
  using Raw = Raw16<FRACTION>;
  using RawPair = RawPair16<FRACTION>;
  uint16_t bits;

  Float16() = default;
  constexpr Float16(Raw raw) : bits(raw.x) {}
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  Float16(T value, int mode = FE_TONEAREST) : bits(Format::encode(value, mode)) {}
  template <typename Other, int OTHER, typename = std::enable_if_t<OTHER != FRACTION>>
  explicit Float16(Float16<Other, OTHER> other) : Float16(float(other)) {}
  operator float() const { return Format::decode(bits); }
  operator Raw() const { return {bits}; }
  operator Raw() const volatile { return {bits}; }

#define WB_DEFINE(name, pair_name, result) \
  friend Self name(Self x) { const double a = x; return result; }
  WB_UNARY_16(WB_DEFINE)
#undef WB_DEFINE
#define WB_DEFINE(name, pair_name, result) \
  friend Self name(Self x, Self y) { const double a = x, b = y; return result; }
  WB_BINARY_16(WB_DEFINE)
#undef WB_DEFINE
#define WB_DEFINE(name, pair_name, result) friend Self name(Self x, Self y, Self z) { \
    const double a = x, b = y, c = z; return result; }
  WB_TERNARY_16(WB_DEFINE)
#undef WB_DEFINE
#define WB_DEFINE(stem, result) \
  friend bool __h##stem(Self x, Self y) { const float a = x, b = y; return result; }
  WB_COMPARISONS_16(WB_DEFINE)
#undef WB_DEFINE
  WB_OPERATORS_16(Self, 1, __heq, __hneu, __hlt, __hle)
  friend bool __hisnan(Self x) { return isnan(float(x)); }
  friend int __hisinf(Self x) { return isinf(float(x)) ? copysignf(1, x) : 0; }
};

template <typename Item>
struct alignas(4) Pair16 {
  using Raw = typename Item::RawPair;
  Item x, y;

  Pair16() = default;
  constexpr Pair16(Item x, Item y) : x(x), y(y) {}
  Pair16(Raw raw) : x(typename Item::Raw{raw.x}), y(typename Item::Raw{raw.y}) {}
  operator Raw() const { return {x.bits, y.bits}; }

#define WB_DEFINE(name, pair_name, result) \
  friend Pair16 pair_name(Pair16 a) { return {name(a.x), name(a.y)}; }
  WB_UNARY_16(WB_DEFINE)
#undef WB_DEFINE
#define WB_DEFINE(name, pair_name, result) \
  friend Pair16 pair_name(Pair16 a, Pair16 b) { return {name(a.x, b.x), name(a.y, b.y)}; }
  WB_BINARY_16(WB_DEFINE)
#undef WB_DEFINE
#define WB_DEFINE(name, pair_name, result) friend Pair16 pair_name(Pair16 a, Pair16 b, Pair16 c) { \
    return {name(a.x, b.x, c.x), name(a.y, b.y, c.y)}; }
  WB_TERNARY_16(WB_DEFINE)
#undef WB_DEFINE
#define WB_DEFINE(stem, result)                                         \
  friend Pair16 __h##stem##2(Pair16 a, Pair16 b) {                      \
    return {__h##stem(a.x, b.x), __h##stem(a.y, b.y)}; }                \
  friend bool __hb##stem##2(Pair16 a, Pair16 b) {                       \
    return __h##stem(a.x, b.x) && __h##stem(a.y, b.y); }                \
  friend unsigned __h##stem##2_mask(Pair16 a, Pair16 b) {               \
    return __h##stem(a.x, b.x) * 0xffffu | __h##stem(a.y, b.y) * 0xffff0000u; }
  WB_COMPARISONS_16(WB_DEFINE)
#undef WB_DEFINE
  WB_OPERATORS_16(Pair16, Pair16(1, 1), __hbeq2, __hbneu2, __hblt2, __hble2)
  friend Pair16 __hisnan2(Pair16 a) { return {__hisnan(a.x), __hisnan(a.y)}; }
  friend float __low2float(Pair16 a) { return a.x; }
  friend float __high2float(Pair16 a) { return a.y; }
  friend Pair16 __lowhigh2highlow(Pair16 a) { return {a.y, a.x}; }
};

}  // namespace wb::emulator

// The conversions, whose names spell the type.
#define WB_INTEGER_16(suffix, mode, T, name, Integer, integer)                 \
  inline T __##integer##2##name##suffix(Integer x) { return {x, mode}; }       \
  inline Integer __##name##2##integer##suffix(T x) {                           \
    return wb::emulator::to_integer<Integer>(float(x), mode); }
#define WB_ROUNDED_16(suffix, mode, T, name)                                   \
  inline T __float2##name##suffix(float x) { return {x, mode}; }               \
  WB_INTEGER_16(suffix, mode, T, name, short, short)                           \
  WB_INTEGER_16(suffix, mode, T, name, unsigned short, ushort)                 \
  WB_INTEGER_16(suffix, mode, T, name, int, int)                               \
  WB_INTEGER_16(suffix, mode, T, name, unsigned, uint)                         \
  WB_INTEGER_16(suffix, mode, T, name, long long, ll)                          \
  WB_INTEGER_16(suffix, mode, T, name, unsigned long long, ull)
#define WB_CONVERSIONS_16(T, name)                                             \
  WB_EACH_ROUNDING(WB_ROUNDED_16, T, name)                                     \
  inline T __float2##name(float x) { return x; }                               \
  inline T __double2##name(double x) { return x; }                             \
  inline float __##name##2float(T x) { return x; }                             \
  inline short __##name##_as_short(T x) { return x.bits; }                     \
  inline unsigned short __##name##_as_ushort(T x) { return x.bits; }           \
  inline T __short_as_##name(short bits) { return T::Raw{uint16_t(bits)}; }    \
  inline T __ushort_as_##name(unsigned short bits) { return T::Raw{bits}; }    \
  inline T##2 make_##name##2(T x, T y) { return {x, y}; }                      \
  inline T##2 __halves2##name##2(T x, T y) { return {x, y}; }                  \
  inline T##2 __##name##2##name##2(T x) { return {x, x}; }                     \
  inline T##2 __float2##name##2_rn(float x) { return {x, x}; }                 \
  inline T##2 __floats2##name##2_rn(float x, float y) { return {x, y}; }       \
  inline T##2 __float22##name##2_rn(float2 a) { return {a.x, a.y}; }           \
  inline float2 __##name##22float2(T##2 a) { return {a.x, a.y}; }              \
  inline T __low2##name(T##2 a) { return a.x; }                                \
  inline T __high2##name(T##2 a) { return a.y; }                               \
  inline T##2 __low2##name##2(T##2 a) { return {a.x, a.x}; }                   \
  inline T##2 __high2##name##2(T##2 a) { return {a.y, a.y}; }                  \
  inline T##2 __lows2##name##2(T##2 a, T##2 b) { return {a.x, b.x}; }          \
  inline T##2 __highs2##name##2(T##2 a, T##2 b) { return {a.y, b.y}; }

// What a volatile one needs are templates, so that they do not displace the plain copy.
#define WB_FLOAT_16(T, name, FRACTION)                                            \
  struct T : wb::emulator::Float16<T, FRACTION> {                                 \
    using Float16::Float16;                                                       \
    T() = default;                                                                \
    template <typename = void> T(const volatile T& other) { bits = other.bits; }  \
    template <typename = void> void operator=(T other) volatile { bits = other.bits; } \
  };                                                                              \
  using T##2 = wb::emulator::Pair16<T>;                                           \
  using T##_raw = T::Raw;                                                         \
  using T##2_raw = T::RawPair;                                                    \
  WB_CONVERSIONS_16(T, name)
// clang-format on

WB_FLOAT_16(__half, half, 10)
WB_FLOAT_16(__nv_bfloat16, bfloat16, 7)
