// Moves one tile's items in a step that ranks nothing: a copy or a reversal.
#pragma once

#include <block/for_each.cuh>
#include <device/sort/onesweep/schedule.cuh>
#include <warp/search.cuh>

namespace wb {

template <typename Shape, int TILE, typename Data>
struct CopyTile {
  using Key = typename Data::Key;
  using Value = typename Data::Value;
  using Offset = typename Data::Offset;

  const typename Data::Order& order;
  const Pass<Data>& pass;
  const uint32_t tile;
  const Move<Data> move = pass.move();
  const Offset count = pass.count, begin = Offset(tile) * TILE, end = min(begin + TILE, count);
  const uint32_t step = pass.step;

  WB_DEVICE void run() const {
    if (Data::STABLE && step == REVERSE_STEP) return reverse_runs();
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
        items[i] = load(!Data::STABLE && step == REVERSE_STEP ? count - 1 - to : to);
      });
      for_each<BATCH>(first, [&](int i, Offset to) { store(to, items[i]); });
    }
  }

  // Reverses the order of the runs of equal keys, but not the order within each. A warp takes ROWS
  // rows of 32 keys, where ballots show the runs' heads. It searches for the ends of the two
  // outermost runs.
  WB_DEVICE void reverse_runs() const {
    // A kernel for small tiles has 64 registers, which wide items and tied keys soon fill.
    constexpr int FITTING = sizeof(Key) + sizeof(Value) > 8 ? 4 : Data::Order::TIES ? 6 : 8;
    constexpr int ROWS = TILE > 20 * Shape::THREADS ? 8 : FITTING, CHUNK = ROWS * WARP_THREADS;
    const int lane = Shape::lane();
#pragma unroll 1
    for (Offset first = begin + Shape::warp() * CHUNK; first < end; first += Shape::WARPS * CHUNK) {
      const Offset last = min(first + CHUNK, end) - 1;
      Key keys[ROWS];
      Value values[ROWS];
      uint32_t heads[ROWS];
#pragma unroll
      for (int row = 0; row < ROWS; ++row) {
        const Offset from = min(first + row * WARP_THREADS + lane, last);
        keys[row] = move.keys_in[from];
        if constexpr (Data::HAS_VALUES) values[row] = move.load_value(from);
        heads[row] = order(move.keys_in[from - (from > first)]) != order(keys[row]);
      }
      Offset run_begin = first - equal_keys_beyond(first, -1, first);
      Offset run_end = last + 1 + equal_keys_beyond(last, 1, count - 1 - last);

      Offset places[ROWS];  // within their runs
#pragma unroll
      for (int row = 0; row < ROWS; ++row) {
        const Offset row_first = first + row * WARP_THREADS;
        heads[row] = __ballot_sync(ALL_LANES, heads[row] && row_first + lane <= last);
        const uint32_t earlier = heads[row] << 31 - lane;
        places[row] = earlier ? __clz(earlier) : row_first + lane - run_begin;
        if (heads[row]) run_begin = row_first + 31 - __clz(heads[row]);
      }
#pragma unroll
      for (int row = ROWS - 1; row >= 0; --row) {
        const Offset from = first + row * WARP_THREADS + lane;
        const uint32_t later = heads[row] >> lane >> 1;
        const Offset to = count - (later ? from + __ffs(later) : run_end) + places[row];
        if (heads[row]) run_end = from - lane + __ffs(heads[row]) - 1;
        if (from > last) continue;
        if (move.writes_keys()) move.keys_out[to] = keys[row];
        if constexpr (Data::HAS_VALUES) move.store_value(to, values[row]);
      }
    }
  }

  // How many of the next `most` keys in this direction equal that at `position`.
  WB_DEVICE Offset equal_keys_beyond(Offset position, int direction, Offset most) const {
    const auto key = order(move.keys_in[position]);
    return warp_gallop(Shape::lane(), most, [&](int64_t distance) {
      return order(move.keys_in[position + direction * distance]) == key;
    });
  }
};

}  // namespace wb
