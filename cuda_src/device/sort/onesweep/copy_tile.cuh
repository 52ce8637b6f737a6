// Moves one tile's items in a step that ranks nothing: a copy or a reversal.
#pragma once

#include <block/for_each.cuh>
#include <device/sort/onesweep/schedule.cuh>

namespace wb {

template <typename Shape, int TILE, typename Data, typename KeyMap>
struct CopyTile {
  using Key = typename Data::Key;
  using Value = typename Data::Value;
  using Offset = typename Data::Offset;

  const KeyMap& key_map;
  const Pass<Data>& pass;
  const uint32_t tile;
  const Move<Data> move = pass.move();
  const Offset count = pass.count, begin = Offset(tile) * TILE, end = min(begin + TILE, count);
  const uint32_t step = pass.step;

  WB_DEVICE void run() const {
    if (Data::STABLE && step == REVERSE_RUNS_STEP) return reverse_runs();
    if (move.writes_keys()) {
      copy<Key>([&](Offset from) { return move.keys_in[from]; },
                [&](Offset to, Key key) { move.keys_out[to] = key; });
    }
    if constexpr (Data::HAS_VALUES) {
      copy<Value>([&](Offset from) { return move.load_value(from); },
                  [&](Offset to, Value value) { move.store_value(to, value); });
    }
  }

 private:
  // Calls visit(i, position) for the caller's part of BATCH items a thread, from `first` on.
  template <int BATCH, typename Visit>
  WB_DEVICE void for_each(Offset first, Visit visit) const {
    for_each_item<Arrangement::STRIPED, Shape, BATCH>(
        int(end - first), [&](int i, int index) { visit(i, first + index); });
  }

  template <typename T, typename Load, typename Store>
  WB_DEVICE void copy(Load load, Store store) const {
    constexpr int BATCH = sizeof(T) == 8 ? 8 : 16;
    for (Offset first = begin; first < end; first += BATCH * Shape::THREADS) {
      T items[BATCH] = {};
      for_each<BATCH>(first, [&](int i, Offset to) {
        items[i] = load(step == REVERSE_STEP ? count - 1 - to : to);
      });
      for_each<BATCH>(first, [&](int i, Offset to) { store(to, items[i]); });
    }
  }

  // Reverses the order of the runs of equal keys, but not the order within each.
  WB_DEVICE void reverse_runs() const {
    constexpr int BATCH = 4;
#pragma unroll 1
    for (Offset first = begin; first < end; first += BATCH * Shape::THREADS) {
      Key keys[BATCH] = {};
      Value values[BATCH] = {};
      for_each<BATCH>(first, [&](int i, Offset from) {
        keys[i] = move.keys_in[from];
        if constexpr (Data::HAS_VALUES) values[i] = move.load_value(from);
      });
      for_each<BATCH>(first, [&](int i, Offset from) {
        const auto mapped = key_map(keys[i]);
        Offset run_begin = from, run_end = from + 1;
        while (run_begin > 0 && key_map(move.keys_in[run_begin - 1]) == mapped) --run_begin;
        while (run_end < count && key_map(move.keys_in[run_end]) == mapped) ++run_end;
        const Offset to = count - run_end + (from - run_begin);
        if (move.writes_keys()) move.keys_out[to] = keys[i];
        if constexpr (Data::HAS_VALUES) move.store_value(to, values[i]);
      });
    }
  }
};

}  // namespace wb
