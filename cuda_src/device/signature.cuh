// Publishes the layout of a kernel's parameters, so that Python can pack its arguments by name.
// workbench/runtime/signature.py ends every program with a WB_SIGNATURE for each kernel.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <type_traits>

struct __half;
struct __nv_bfloat16;

namespace wb::signature {

// A parameter, or a member of one: `count` items, whose kind is NumPy's letter, or else P for a
// pointer and E for bfloat16.
struct Field {
  uint32_t offset, item_bytes, count, kind;
};

template <typename T>
using ItemOf = std::remove_cv_t<std::remove_all_extents_t<T>>;

template <typename T>
constexpr uint32_t kind() {
  if (std::is_pointer_v<T>) return 'P';
  if (std::is_floating_point_v<T> || std::is_same_v<T, __half>) return 'f';
  if (std::is_same_v<T, __nv_bfloat16>) return 'E';
  if (std::is_unsigned_v<T>) return 'u';
  return std::is_signed_v<T> || std::is_enum_v<T> ? 'i' : 'V';
}

template <typename T, typename Item = ItemOf<T>>
constexpr Field field(size_t offset) {
  return {uint32_t(offset), sizeof(Item), sizeof(T) / sizeof(Item), kind<Item>()};
}

template <size_t FIELDS>
struct Table {
  uint32_t size, parameters;
  Field fields[FIELDS + 1];  // the parameters, then their members; C++ has no empty array
};

// A launch packs the parameters in order, each at its own alignment.
template <typename... Parameters, typename... Members>
constexpr auto table(void (*)(Parameters...), Members... members) {
  Table<sizeof...(Parameters) + sizeof...(Members)> table{};
  size_t end = 0;
  ((end += -end % alignof(Parameters), table.fields[table.size++] = field<Parameters>(end),
    end += sizeof(Parameters)),
   ...);
  table.parameters = table.size;
  ((table.fields[table.size++] = members), ...);
  return table;
}

// What a parameter points to. Only a number has its size: a struct may be incomplete, or void.
struct Pointee {
  uint32_t item_bytes, kind, is_const;
};

template <typename Parameter, typename T = std::remove_pointer_t<Parameter>>
constexpr Pointee pointee() {
  constexpr uint32_t KIND = kind<ItemOf<T>>();
  return {sizeof(std::conditional_t<KIND == 'V', char, ItemOf<T>>), KIND, std::is_const_v<T>};
}

template <size_t PARAMETERS>
struct Pointees {
  Pointee each[PARAMETERS + 1];
};

template <typename... Parameters>
constexpr Pointees<sizeof...(Parameters)> pointees(void (*)(Parameters...)) {
  return {{pointee<Parameters>()...}};
}

}  // namespace wb::signature

#define WB_MEMBER(Struct, member) \
  , wb::signature::field<decltype(((Struct*)nullptr)->member)>(offsetof(Struct, member))
#define WB_SIGNATURE(kernel, members)                   \
  extern "C" __device__ const auto kernel##_signature = \
      wb::signature::table(decltype (&kernel)(nullptr) members)

// For a kernel that is not ours. Its address instantiates a template, and puts the mangled name
// where Python can read it.
#define WB_EXPORT_ENTRY(kernel)                                        \
  extern "C" __device__ void* const kernel##_address = (void*)&kernel; \
  extern "C" __device__ const auto kernel##_pointees =                 \
      wb::signature::pointees(decltype (&kernel)(nullptr))

// The same for a variable that Python fills, with its type.
#define WB_EXPORT_VARIABLE(name, variable)                             \
  extern "C" __device__ void* const name##_address = (void*)&variable; \
  extern "C" __device__ const auto name##_field = wb::signature::field<decltype(variable)>(0)

// Tells Python the size of a type that it sets scratch aside for.
#define WB_EXPORT_SIZE(name, ...) \
  extern "C" __device__ const uint32_t name##_bytes = sizeof(__VA_ARGS__)
