// Associative operators that know their identity, and the prefix that one carries between tiles.
#pragma once

#include <limits>
#include <type_traits>

namespace wb {

struct Sum {
  // Negative zero, since +0.0 would turn a sum of -0.0 positive.
  template <typename T>
  static constexpr T IDENTITY = T(-0.0);

  template <typename T>
  __device__ __forceinline__ T operator()(T a, T b) const {
    return a + b;
  }
};

// Such a sum is exact, commutes and can be undone, which gives the scans their shortcuts.
template <typename T, typename Op>
constexpr bool IS_INTEGER_SUM =
    std::is_same_v<Op, Sum> && std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8;

struct Product {
  template <typename T>
  static constexpr T IDENTITY = T(1);

  template <typename T>
  __device__ __forceinline__ T operator()(T a, T b) const {
    return a * b;
  }
};

// Min and Max pass a NaN on, as NumPy's do.
struct Min {
  template <typename T, typename Limits = std::numeric_limits<T>>
  static constexpr T IDENTITY = Limits::has_infinity ? Limits::infinity() : Limits::max();

  template <typename T>
  __device__ __forceinline__ T operator()(T a, T b) const {
    return a < b || a != a ? a : b;
  }
};

struct Max {
  template <typename T, typename Limits = std::numeric_limits<T>>
  static constexpr T IDENTITY = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();

  template <typename T>
  __device__ __forceinline__ T operator()(T a, T b) const {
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

  __device__ __forceinline__ T operator()(T tile_aggregate) {
    const T prefix = total;
    total = op(total, tile_aggregate);
    return prefix;
  }
};

}  // namespace wb
