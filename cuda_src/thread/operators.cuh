// Associative operators with their identities, and a running prefix for scans over many tiles.
#pragma once

#include <thread/config.cuh>

namespace wb {
namespace detail {

// An integer as an unsigned one that is not promoted to int, so that its arithmetic wraps, as
// NumPy's does. A signed overflow would be undefined.
template <typename T>
WB_DEVICE auto wrapping(T item) {
  if constexpr (stl::is_integral_v<T>) {
    return stl::make_unsigned_t<decltype(+item)>(item);
  } else {
    return item;
  }
}
#if defined(__CUDACC_RTC_INT128__) || !defined(__CUDACC_RTC__) && defined(__SIZEOF_INT128__)
WB_DEVICE __uint128_t wrapping(__int128_t item) { return item; }
#endif

}  // namespace detail

struct Sum {
  // Negative zero, since +0.0 would turn a sum of -0.0 positive.
  template <typename T>
  static constexpr T IDENTITY = T(-0.0);

  template <typename T>
  WB_DEVICE T operator()(T a, T b) const {
    return detail::wrapping(a) + detail::wrapping(b);
  }
};

// Such a sum is exact, commutes and can be undone, which gives the scans their shortcuts.
template <typename T, typename Op>
constexpr bool IS_INTEGER_SUM =
    stl::is_same_v<Op, Sum> && stl::is_integral_v<T> && !stl::is_same_v<T, bool> && sizeof(T) <= 8;

struct Product {
  template <typename T>
  static constexpr T IDENTITY = T(1);

  template <typename T>
  WB_DEVICE T operator()(T a, T b) const {
    return detail::wrapping(a) * detail::wrapping(b);
  }
};

// Min and Max propagate a NaN, as NumPy's do.
struct Min {
  template <typename T, typename Limits = stl::numeric_limits<T>>
  static constexpr T IDENTITY = Limits::has_infinity ? Limits::infinity() : Limits::max();

  template <typename T>
  WB_DEVICE T operator()(T a, T b) const {
    return a < b || a != a ? a : b;
  }
};

struct Max {
  template <typename T, typename Limits = stl::numeric_limits<T>>
  static constexpr T IDENTITY = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();

  template <typename T>
  WB_DEVICE T operator()(T a, T b) const {
    return a > b || a != a ? a : b;
  }
};

// A prefix callback for a block that scans consecutive tiles: each call returns the total of the
// tiles before, and adds this tile's. It starts from `prefix`, or else from Op's identity.
template <typename T, typename Op>
struct RunningPrefix {
  T total;
  Op op;

  __device__ explicit RunningPrefix(Op op = {}) : total(Op::template IDENTITY<T>), op(op) {}
  __device__ explicit RunningPrefix(T prefix, Op op = {}) : total(prefix), op(op) {}

  WB_DEVICE T operator()(T tile_aggregate) {
    const T prefix = total;
    total = op(total, tile_aggregate);
    return prefix;
  }
};

}  // namespace wb
