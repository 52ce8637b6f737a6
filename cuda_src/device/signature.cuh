// Publishes the layout of a kernel's parameters, so that Python can pack its arguments by name.
// workbench/runtime/signature.py ends every program with a WB_SIGNATURE for each kernel.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include <type_traits>

namespace wb::signature {

// A parameter, or a member of one: `count` items, whose kind is NumPy's letter or P for a pointer.
struct Field {
  uint32_t offset, item_bytes, count, kind;
};

template <typename T, typename Item = std::remove_all_extents_t<T>>
constexpr Field field(size_t offset) {
  const char kind = std::is_pointer_v<Item>                          ? 'P'
                    : std::is_floating_point_v<Item>                 ? 'f'
                    : std::is_unsigned_v<Item>                       ? 'u'
                    : std::is_signed_v<Item> || std::is_enum_v<Item> ? 'i'
                                                                     : 'V';
  return {uint32_t(offset), sizeof(Item), sizeof(T) / sizeof(Item), uint32_t(kind)};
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

}  // namespace wb::signature

#define WB_MEMBER(Struct, member) \
  , wb::signature::field<decltype(((Struct*)nullptr)->member)>(offsetof(Struct, member))
#define WB_SIGNATURE(kernel, members)                   \
  extern "C" __device__ const auto kernel##_signature = \
      wb::signature::table(decltype (&kernel)(nullptr) members)

// Tells Python the size of a type that it sets scratch aside for.
#define WB_EXPORT_SIZE(name, ...) \
  extern "C" __device__ const uint32_t name##_bytes = sizeof(__VA_ARGS__)
