// What every header starts from: WB_DEVICE, and the standard library as `wb::stl`. NVRTC has no
// standard library, so there we supply the little that the thread, warp and block layers use.
#pragma once

#define WB_DEVICE __device__ __forceinline__

#ifndef __CUDACC_RTC__

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <limits>
#include <type_traits>
#include <utility>

namespace wb {
namespace stl = ::std;
}

#else

namespace wb {

// The same types as libcu++ chooses, so that a program may use both.
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using int64_t = long long;

namespace stl {

// clang-format off
template <typename T> struct Is { using type = T; };
template <bool, typename A, typename B> struct Conditional : Is<A> {};
template <typename A, typename B> struct Conditional<false, A, B> : Is<B> {};
template <bool IF, typename A, typename B> using conditional_t = typename Conditional<IF, A, B>::type;
template <typename T> using common_type_t = typename Is<T>::type;

template <typename T> struct Referred : Is<T> {};
template <typename T> struct Referred<T&> : Is<T> {};
template <typename T> using remove_reference_t = typename Referred<T>::type;
template <typename T> __device__ T&& declval();
template <typename T> __device__ Is<T> by_value(T);
template <typename T> using decay_t = typename decltype(by_value(declval<T>()))::type;

template <typename A, typename B> constexpr bool is_same_v = false;
template <typename T> constexpr bool is_same_v<T, T> = true;
template <typename T, typename... Those> constexpr bool IS_ONE_OF = (is_same_v<T, Those> || ...);
template <typename T> constexpr bool is_const_v = is_same_v<T, const T>;
template <typename T> constexpr bool is_lvalue_reference_v = is_same_v<T, T&>;
template <typename T> constexpr bool is_trivially_copyable_v = __is_trivially_copyable(T);
template <typename From, typename To> constexpr bool is_convertible_v = __is_convertible_to(From, To);
template <typename T> constexpr bool is_floating_point_v = IS_ONE_OF<T, float, double>;
template <typename T> constexpr bool is_integral_v = IS_ONE_OF<T, bool, char, signed char, uint8_t,
    short, uint16_t, int, uint32_t, long, unsigned long, int64_t, uint64_t>;
// clang-format on

template <typename T, typename Of1, typename Of2, typename Of4, typename Of8>
using BySize = conditional_t<sizeof(T) <= 2, conditional_t<sizeof(T) == 1, Of1, Of2>,
                             conditional_t<sizeof(T) == 4, Of4, Of8>>;
template <typename T>
using make_unsigned_t = BySize<T, uint8_t, uint16_t, uint32_t, uint64_t>;
template <typename T>
using make_signed_t = BySize<T, signed char, short, int, int64_t>;

template <typename T>
struct numeric_limits {
  static_assert(is_integral_v<T> || is_floating_point_v<T>, "NVRTC knows no limits of this type");
  static constexpr bool has_infinity = is_floating_point_v<T>;
  static __device__ constexpr T infinity() {
#pragma nv_diag_suppress divide_by_zero  // NVRTC 12 has no other way to write it.
    return has_infinity ? T(1) / T(!has_infinity) : T();
#pragma nv_diag_default divide_by_zero
  }
  static __device__ constexpr T max() { return T(~0ull >> (64 - 8 * sizeof(T) + (T(-1) < T()))); }
  static __device__ constexpr T lowest() { return T(-1) < T() ? -max() - 1 : T(); }
};

}  // namespace stl
}  // namespace wb

#endif
