// CUDA's floating-point functions that the C library lacks. The fast ones, such as __expf, are
// the accurate ones here, so they may differ from a GPU's in their last bits.
#pragma once

#include "rounding.h"

// The C library declares some of these names, so all are declared as it does.
#define WB_MATH extern "C" inline

// clang-format off
WB_MATH float __expf(float x) noexcept { return expf(x); }
WB_MATH float __exp10f(float x) noexcept { return exp10f(x); }
WB_MATH float __logf(float x) noexcept { return logf(x); }
WB_MATH float __log2f(float x) noexcept { return log2f(x); }
WB_MATH float __log10f(float x) noexcept { return log10f(x); }
WB_MATH float __sinf(float x) noexcept { return sinf(x); }
WB_MATH float __cosf(float x) noexcept { return cosf(x); }
WB_MATH float __tanf(float x) noexcept { return tanf(x); }
WB_MATH float __tanhf(float x) noexcept { return tanhf(x); }
WB_MATH float __powf(float x, float y) noexcept { return exp2f(y * log2f(x)); }  // NaN if x < 0
WB_MATH void __sincosf(float x, float* sine, float* cosine) noexcept { sincosf(x, sine, cosine); }
inline float __fdividef(float x, float y) { return x / y; }
inline float fdividef(float x, float y) { return x / y; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline float __frsqrt_rn(float x) { return 1 / sqrt(double(x)); }
// clang-format on

namespace wb::emulator {

// The argument is reduced first, so that whole and half turns give exact zeros.
inline double sine_of_half_turns(double x) {
  const double nearest = rint(x);
  return sin(M_PI * (x - nearest)) * (fmod(nearest, 2) ? -1 : 1);
}

// The x at which erfc is y, by bisection.
inline double inverse_erfc(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? INFINITY : y == 2 ? -INFINITY : NAN;
  double x = 0;
  for (double step = 16; step > 0x1p-70 && erfc(x) != y; step /= 2) x += erfc(x) > y ? step : -step;
  return x;
}

}  // namespace wb::emulator

// Defines name(double), namef(float) and the overload name(float).
#define WB_UNARY(name, result)                                                 \
  WB_MATH double name(double x) noexcept { return result; }                    \
  WB_MATH float name##f(float x) noexcept { return name(double(x)); }          \
  template <typename T, typename = std::enable_if_t<std::is_same_v<T, float>>> \
  inline float name(T x) {                                                     \
    return name##f(x);                                                         \
  }
WB_UNARY(rsqrt, 1 / sqrt(x))
WB_UNARY(rcbrt, 1 / cbrt(x))
WB_UNARY(sinpi, wb::emulator::sine_of_half_turns(x))
WB_UNARY(cospi, wb::emulator::sine_of_half_turns(0.5 - fabs(fmod(x, 2))))
WB_UNARY(normcdf, erfc(-x* M_SQRT1_2) / 2)
WB_UNARY(erfcinv, wb::emulator::inverse_erfc(x))
WB_UNARY(erfinv, fabs(x) < 1e-5 ? x / M_2_SQRTPI : copysign(erfcinv(1 - fabs(x)), x))
WB_UNARY(normcdfinv, -M_SQRT2* erfcinv(2 * x))
#undef WB_UNARY
#undef WB_MATH

#define WB_OF_SEVERAL(T, f)                                                                  \
  inline void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); } \
  inline T rhypot##f(T x, T y) { return 1 / hypot(x, y); }                                   \
  inline T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); }                        \
  inline T norm4d##f(T x, T y, T z, T w) { return hypot(hypot(x, y), hypot(z, w)); }         \
  inline T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); }                      \
  inline T rnorm4d##f(T x, T y, T z, T w) { return 1 / norm4d##f(x, y, z, w); }
WB_OF_SEVERAL(double, )
WB_OF_SEVERAL(float, f)
#undef WB_OF_SEVERAL
inline void sincos(float x, float* sine, float* cosine) { sincosf(x, sine, cosine); }

#define WB_ROUNDED(T, name, mode, result, ...)                     \
  inline T name(__VA_ARGS__) {                                     \
    return wb::emulator::rounded<T>(mode, [&] { return result; }); \
  }
#define WB_ARITHMETIC(suffix, mode, T, prefix, fused)                         \
  WB_ROUNDED(T, prefix##add##suffix, mode, x + y, volatile T x, volatile T y) \
  WB_ROUNDED(T, prefix##sub##suffix, mode, x - y, volatile T x, volatile T y) \
  WB_ROUNDED(T, prefix##mul##suffix, mode, x* y, volatile T x, volatile T y)  \
  WB_ROUNDED(T, prefix##div##suffix, mode, x / y, volatile T x, volatile T y) \
  WB_ROUNDED(T, prefix##rcp##suffix, mode, 1 / x, volatile T x)               \
  WB_ROUNDED(T, prefix##sqrt##suffix, mode, sqrt(x), volatile T x)            \
  WB_ROUNDED(T, fused##suffix, mode, fma(x, y, z), volatile T x, T y, T z)
WB_EACH_ROUNDING(WB_ARITHMETIC, float, __f, __fmaf)
WB_EACH_ROUNDING(WB_ARITHMETIC, double, __d, __fma)
#undef WB_ARITHMETIC

#define WB_CONVERSIONS(suffix, mode, Float, Integer, integer)                          \
  WB_ROUNDED(Float, __##integer##2##Float##suffix, mode, Float(x), volatile Integer x) \
  inline Integer __##Float##2##integer##suffix(Float x) {                              \
    return wb::emulator::to_integer<Integer>(x, mode);                                 \
  }
#define WB_ALL_CONVERSIONS(suffix, mode, Float)       \
  WB_CONVERSIONS(suffix, mode, Float, int, int)       \
  WB_CONVERSIONS(suffix, mode, Float, unsigned, uint) \
  WB_CONVERSIONS(suffix, mode, Float, long long, ll)  \
  WB_CONVERSIONS(suffix, mode, Float, unsigned long long, ull)
#define WB_NARROW(suffix, mode, name) \
  WB_ROUNDED(float, name##suffix, mode, float(x), volatile double x)
WB_EACH_ROUNDING(WB_ALL_CONVERSIONS, float)
WB_EACH_ROUNDING(WB_ALL_CONVERSIONS, double)
WB_EACH_ROUNDING(WB_NARROW, __double2float)
#undef WB_NARROW
#undef WB_ALL_CONVERSIONS
#undef WB_CONVERSIONS
#undef WB_ROUNDED

#define WB_BIT_CAST(name, To, From)         \
  inline To name(From x) {                  \
    To bits;                                \
    __builtin_memcpy(&bits, &x, sizeof(x)); \
    return bits;                            \
  }
WB_BIT_CAST(__float_as_int, int, float)
WB_BIT_CAST(__float_as_uint, unsigned, float)
WB_BIT_CAST(__int_as_float, float, int)
WB_BIT_CAST(__uint_as_float, float, unsigned)
WB_BIT_CAST(__double_as_longlong, long long, double)
WB_BIT_CAST(__longlong_as_double, double, long long)
#undef WB_BIT_CAST
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) {
  return __longlong_as_double(uint64_t(high) << 32 | unsigned(low));
}
