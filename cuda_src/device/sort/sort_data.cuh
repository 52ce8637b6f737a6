// The arrays of one sort: its input, and the double buffer that the passes alternate between.
#pragma once

#include <thread/key_order.cuh>

namespace wb {

// A sort in place starts from OUTPUT, and any other from INPUT, which is never written.
enum class Buffer : uint32_t { INPUT, OUTPUT, ALTERNATE };

WB_DEVICE Buffer other_than(Buffer buffer) {
  return buffer == Buffer::OUTPUT ? Buffer::ALTERNATE : Buffer::OUTPUT;
}

// Value is NullType when keys are sorted alone. Index is NullType except in an argsort, whose
// values start as each key's index in its row, and end in `indices`. Offset can count a row's items
// with two bits to spare. WRITES_KEYS is false where the indices are the only result. RAGGED
// indices count from the start of the array. workbench/operations/sort/job.py fills the structure
// in.
template <typename KeyOrder, typename Value_, typename Index_, typename Offset_, bool WRITES_KEYS_,
          bool RAGGED_>
struct SortData {
  using Order = KeyOrder;
  using Key = typename Order::Key;
  using RadixKey = typename Order::RadixKey;
  using Value = Value_;
  using Index = Index_;
  using Offset = Offset_;

  static constexpr bool HAS_VALUES = !std::is_same_v<Value, NullType>;
  static constexpr bool ARGSORT = !std::is_same_v<Index, NullType>;
  static constexpr bool WRITES_KEYS = WRITES_KEYS_, RAGGED = RAGGED_;
  // Whether items with equal radix keys can be told apart, and so must keep their order.
  static constexpr bool STABLE = HAS_VALUES || Order::TIES;

  KeyOrder order;
  Key* key_arrays[3];  // by Buffer
  Value* value_arrays[3];
  Index* indices;
  // An argsort keeps its narrow intermediate values in the memory of its wider `indices`. Each
  // segment's values start where its indices do, so that it never overwrites a finished segment.
  uint64_t output_value_spacing;

  WB_DEVICE Key* keys(Buffer buffer, uint64_t begin) const {
    return select(key_arrays, buffer) + begin;
  }

  WB_DEVICE Value* values(Buffer buffer, uint64_t begin) const {
    return select(value_arrays, buffer) +
           begin * (buffer == Buffer::OUTPUT ? output_value_spacing : 1);
  }

 private:
  // Indexing by a variable would copy the kernel's parameters to local memory.
  template <typename T>
  static WB_DEVICE T* select(T* const (&arrays)[3], Buffer buffer) {
    return buffer == Buffer::INPUT ? arrays[0] : buffer == Buffer::OUTPUT ? arrays[1] : arrays[2];
  }
};

// The pointers for one pass over a segment. Positions count from the segment's start.
template <typename Data>
struct Move {
  using Value = typename Data::Value;
  using Offset = typename Data::Offset;

  const typename Data::Key* keys_in;
  const Value* values_in;
  typename Data::Key* keys_out;
  Value* values_out;
  typename Data::Index* indices_out;
  bool generates_indices;  // An argsort's first pass has no values to read.
  bool writes_indices;     // Its last pass writes them in their final type.
  std::conditional_t<Data::RAGGED, Offset, bool> first_index;  // 0 unless RAGGED

  static WB_DEVICE Move of(const Data& data, uint64_t begin, Buffer from, Buffer to, bool is_last) {
    return {data.keys(from, begin),
            data.values(from, begin),
            data.keys(to, begin),
            data.values(to, begin),
            data.indices + begin,
            Data::ARGSORT && from == Buffer::INPUT,
            is_last,
            decltype(first_index)(Data::RAGGED ? begin : 0)};
  }

  WB_DEVICE bool writes_keys() const { return Data::WRITES_KEYS || !writes_indices; }

  WB_DEVICE Offset index_of(Offset position) const {
    return Data::RAGGED ? first_index + position : position;
  }

  WB_DEVICE Value load_value(Offset position) const {
    if constexpr (Data::ARGSORT) {
      if (generates_indices) return index_of(position);
    }
    return values_in[position];
  }

  // Calls visit(pointer) with the array that the values go to.
  template <typename Visit>
  WB_DEVICE void with_values_out(Visit visit) const {
    if constexpr (Data::ARGSORT) {
      if (writes_indices) return visit(indices_out);
    }
    visit(values_out);
  }

  WB_DEVICE void store_value(Offset position, Value value) const {
    with_values_out([&](auto* values) { values[position] = value; });
  }
};

}  // namespace wb
