// The four roundings that CUDA names by a suffix: _rn, _rz, _ru and _rd.
#pragma once

#include <fenv.h>
#include <math.h>

#include <limits>

// Calls DEFINE(suffix, mode, ...) for each.
#define WB_EACH_ROUNDING(DEFINE, ...)     \
  DEFINE(_rn, FE_TONEAREST, __VA_ARGS__)  \
  DEFINE(_rz, FE_TOWARDZERO, __VA_ARGS__) \
  DEFINE(_ru, FE_UPWARD, __VA_ARGS__)     \
  DEFINE(_rd, FE_DOWNWARD, __VA_ARGS__)

namespace wb::emulator {

// What `compute` gives under a rounding mode. It must read volatile operands, or the compiler may
// do the arithmetic before the mode is set.
template <typename Result, typename Compute>
inline Result rounded(int mode, Compute compute) {
  if (mode == FE_TONEAREST) return compute();
  fesetround(mode);
  const volatile Result result = compute();
  fesetround(FE_TONEAREST);
  return result;
}

template <typename Float>
inline Float whole(Float x, int mode) {
  if (mode == FE_TONEAREST) return rint(x);
  return mode == FE_TOWARDZERO ? trunc(x) : mode == FE_UPWARD ? ceil(x) : floor(x);
}

// The GPU's conversions saturate. NaN gives 0, or the top bit alone if either type has 64 bits.
template <typename Integer, typename Float>
inline Integer to_integer(Float x, int mode) {
  using Limits = std::numeric_limits<Integer>;
  if (x != x) return sizeof(Integer) == 8 || sizeof(x) == 8 ? 1ull << (8 * sizeof(Integer) - 1) : 0;
  x = whole(x, mode);
  return x <= Limits::min() ? Limits::min() : x >= Limits::max() ? Limits::max() : Integer(x);
}

}  // namespace wb::emulator
