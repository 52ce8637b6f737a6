// Decoupled look-back (Merrill and Garland, 2016) for a scan, as a prefix callback for BlockScan.
#pragma once

#include <warp/scan.cuh>

namespace wb {

// A tile's published value. Every 4 bytes of it travel with the flag, so no fence is needed: a
// reader that sees one flag on all the words has the whole value. It starts as zeros, and has a
// sector to itself, since a store waits behind the many warps that poll its sector.
template <typename T>
struct alignas(32) TileState {
  enum Flag : uint32_t { EMPTY, AGGREGATE, INCLUSIVE };
  static constexpr int WORDS = ceil_div(sizeof(T), 4);
  uint64_t words[WORDS];

  WB_DEVICE void publish(Flag flag, T value) {
    uint32_t parts[WORDS] = {};
    memcpy(parts, &value, sizeof(T));
#pragma unroll
    for (int i = 0; i < WORDS; ++i) ptx::Relaxed::store(words + i, uint64_t(flag) << 32 | parts[i]);
  }

  WB_DEVICE Flag read(T& value) const {
    uint32_t parts[WORDS], flags[WORDS];
#pragma unroll
    for (int i = 0; i < WORDS; ++i) {
      const uint64_t word = ptx::Relaxed::load(words + i);
      parts[i] = uint32_t(word), flags[i] = word >> 32;
    }
    memcpy(&value, parts, sizeof(T));
    bool torn = false;
#pragma unroll
    for (int i = 1; i < WORDS; ++i) torn |= flags[i] != flags[0];
    return torn ? EMPTY : Flag(flags[0]);
  }
};

// The warp finds the nearest tile that knows its inclusive prefix, and adds on the aggregates after
// it from left to right. Those are the very operations of a serial scan of the aggregates, so a
// float scan gives the same bits however the blocks are timed.
//
// Tiles must be numbered in the order that their blocks start.
template <typename T, typename Op>
struct LookBackPrefix {
  using State = TileState<T>;
  static constexpr int ROWS = 2;  // of a warp's width, in the window of tiles that is polled

  State* states;
  uint32_t tile;
  T initial;

  WB_DEVICE T operator()(T aggregate) const {
    const bool publishes = ptx::lane_id() == 0;
    if (publishes && tile > 0) states[tile].publish(State::AGGREGATE, aggregate);
    const T prefix = tile > 0 ? wait_for_prefix() : initial;
    if (publishes) states[tile].publish(State::INCLUSIVE, Op{}(prefix, aggregate));
    return prefix;
  }

  // For a tile in which a segment starts. Later tiles need only its `last_total`, and have it at
  // once.
  WB_DEVICE T restart(T last_total) const {
    if (ptx::lane_id() == 0) states[tile].publish(State::INCLUSIVE, last_total);
    return tile > 0 ? wait_for_prefix() : initial;
  }

 private:
  WB_DEVICE T wait_for_prefix() const {
    T values[ROWS];
    int nearest;
    while ((nearest = poll(values)) < 0) ptx::sleep(20);

    T prefix = initial;
    if constexpr (IS_INTEGER_SUM<T, Op>) {  // Its order does not matter.
      T own = 0;
#pragma unroll
      for (int row = 0; row < ROWS; ++row) {
        if (row * WARP_THREADS + ptx::lane_id() <= nearest) own = Op{}(own, values[row]);
      }
      WarpScan<T>().inclusive_scan(own, Op{}, prefix);
    } else {
#pragma unroll
      for (int row = ROWS - 1; row >= 0; --row) {
        if (nearest < row * WARP_THREADS) continue;
#pragma unroll
        for (int lane = WARP_THREADS - 1; lane >= 0; --lane) {
          const T value = shuffle(values[row], lane);
          prefix = row * WARP_THREADS + lane >= nearest ? value : Op{}(prefix, value);
        }
      }
    }
    return prefix;
  }

  // Reads the window, nearest tile first. Returns how far in it the nearest inclusive prefix is,
  // or -1 if there is none, or a tile on the way has not yet published.
  WB_DEVICE int poll(T (&values)[ROWS]) const {
    typename State::Flag flags[ROWS];
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
      const uint32_t back = 1 + row * WARP_THREADS + ptx::lane_id();
      flags[row] = states[tile - min(back, tile)].read(values[row]);
    }
#pragma unroll
    for (int row = 0; row < ROWS; ++row) {
      const uint32_t inclusive = __ballot_sync(ALL_LANES, flags[row] == State::INCLUSIVE);
      const uint32_t empty = __ballot_sync(ALL_LANES, flags[row] == State::EMPTY);
      if (empty & (inclusive ^ (inclusive - 1))) return -1;
      if (inclusive) return row * WARP_THREADS + __ffs(inclusive) - 1;
    }
    return -1;
  }
};

}  // namespace wb
