// The arrays of one sort: its input, and the two places that the items move between.
#pragma once

#include <thread/key_order.cuh>

namespace wb {

struct Nothing {};

// HOME is where the result must end up. A sort in place starts there too.
enum class Place : uint32_t { INPUT, HOME, SPARE };

WB_DEVICE Place other_than(Place place) {
  return place == Place::HOME ? Place::SPARE : Place::HOME;
}

// Value is Nothing when keys are sorted alone. Index is Nothing except in an argsort, whose values
// start as each key's place in its row, and end in `indices`. Offset can count a row's items with
// two bits to spare. workbench/operations/sort/job.py fills the structure in.
template <typename KeyOrder, typename Value_, typename Index_, typename Offset_>
struct SortData {
  using Order = KeyOrder;
  using Key = typename Order::Key;
  using Word = typename Order::Word;
  using Value = Value_;
  using Index = Index_;
  using Offset = Offset_;

  static constexpr bool HAS_VALUES = !std::is_same_v<Value, Nothing>;
  static constexpr bool ARGSORT = !std::is_same_v<Index, Nothing>;
  // Whether items with equal words can be told apart, and so must keep their order.
  static constexpr bool STABLE = HAS_VALUES || Order::TIES;

  KeyOrder order;
  Key* key_arrays[3];  // by Place
  Value* value_arrays[3];
  Index* indices;
  // Above 1 where narrow values borrow the memory of wide indices: a run of them must stay within
  // its own indices, since other runs may have finished.
  uint64_t home_value_spacing;

  WB_DEVICE Key* keys(Place place, uint64_t begin) const {
    return select(key_arrays, place) + begin;
  }

  WB_DEVICE Value* values(Place place, uint64_t begin) const {
    return select(value_arrays, place) + begin * (place == Place::HOME ? home_value_spacing : 1);
  }

 private:
  // Indexing by a variable would copy the kernel's parameters to local memory.
  template <typename T>
  static WB_DEVICE T* select(T* const (&arrays)[3], Place place) {
    return place == Place::INPUT ? arrays[0] : place == Place::HOME ? arrays[1] : arrays[2];
  }
};

// One move of a run of items from one place to another. Positions count from the run's start.
template <typename Data>
struct Move {
  using Value = typename Data::Value;
  using Offset = typename Data::Offset;

  const typename Data::Key* keys_in;
  const Value* values_in;
  typename Data::Key* keys_out;
  Value* values_out;
  typename Data::Index* indices_out;
  bool numbers_items;   // An argsort's first move has no values to read.
  bool writes_indices;  // Its last writes nothing else.

  static WB_DEVICE Move of(const Data& data, uint64_t begin, Place from, Place to, bool is_last) {
    return {data.keys(from, begin),
            data.values(from, begin),
            data.keys(to, begin),
            data.values(to, begin),
            data.indices + begin,
            Data::ARGSORT && from == Place::INPUT,
            is_last};
  }

  WB_DEVICE bool writes_keys() const { return !Data::ARGSORT || !writes_indices; }

  WB_DEVICE Value load_value(Offset position) const {
    if constexpr (Data::ARGSORT) {
      if (numbers_items) return position;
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
