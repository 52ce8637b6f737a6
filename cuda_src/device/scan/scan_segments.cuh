// A segmented scan: of rows, or of ragged segments. Tiles take no notice of where segments end, so
// its speed does not depend on their lengths.
//
// Needs: those of scan_types.cuh.
#pragma once

#include <device/head_flags.cuh>
#include <device/scan/tile_order.cuh>

static_assert(Tile::ITEMS <= 64, "a thread's head flags are the bits of one word");

// The total of some consecutive items, from the last head among them if they have one.
struct Partial {
  Accumulator total;
  int has_head;
};

struct Combine {
  WB_DEVICE Partial operator()(Partial a, Partial b) const {
    return b.has_head ? b : Partial{Op{}(a.total, b.total), a.has_head};
  }
};

using PartialScan = wb::BlockScan<Partial, Tile::Shape, Policy::SCAN_ALGORITHM>;

struct Storage {
  Tile::TempStorage tile;
  PartialScan::TempStorage partials;
  uint32_t ticket;
};

// A bit for each of a thread's items.
struct ThreadFlags {
  uint64_t heads, outside;

  static WB_DEVICE ThreadFlags in_rows(uint64_t first, uint64_t row_length) {
    uint64_t heads = 0;
    for (uint64_t i = row_length - 1 - (first + row_length - 1) % row_length; i < Tile::ITEMS;
         i += row_length) {
      heads |= 1ull << i;
    }
    return {heads, 0};
  }

  static WB_DEVICE ThreadFlags in_segments(uint64_t first, const wb::Heads& heads) {
    constexpr uint64_t OWN = ~0ull >> 64 - Tile::ITEMS;
    return {(uint64_t(heads.from(first + 32)) << 32 | heads.from(first)) & OWN,
            uint64_t(heads.outside(first + 32)) << 32 | heads.outside(first)};
  }
};

// A `row_length` of 0 stands for the segments of `flags`.
WB_DYNAMIC_SHARED(scan_segments, Storage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    scan_segments(const Input* input, Output* output, uint64_t count, uint64_t initial,
                  uint64_t row_length, const __grid_constant__ wb::HeadFlags flags,
                  uint64_t prefetch_distance, uint32_t* tickets,
                  wb::TileState<Accumulator>* states) {
  auto& storage = wb::dynamic_shared<Storage>();
  const uint32_t tile = take_tile(input, count, prefetch_distance, tickets, storage.ticket);
  const uint64_t begin = uint64_t(tile) * Tile::TILE, first = begin + threadIdx.x * Tile::ITEMS;
  const ThreadFlags own = row_length ? ThreadFlags::in_rows(first, row_length)
                                     : ThreadFlags::in_segments(first, {flags});
  const Accumulator start = initial_from(initial);
  const wb::LookBackPrefix<Accumulator, Op> look_back{states, tile, start};
  const auto tile_prefix = [&](Partial all) {
    return Partial{all.has_head ? look_back.restart(all.total) : look_back(all.total), 0};
  };

  Tile{storage.tile}.transform(input, output, begin, count, [&](Accumulator(&items)[Tile::ITEMS]) {
    // Only the last head matters here. If both loops test the flags, they share predicates across
    // the block's scan, and for float16 ptxas 13.0 overwrites one of those.
    const int last_head = 63 - __clzll(own.heads);
    Accumulator total = last_head == 0 ? Op{}(start, items[0]) : items[0];
#pragma unroll
    for (int i = 1; i < Tile::ITEMS; ++i) total = Op{}(i == last_head ? start : total, items[i]);
    Partial earlier[] = {{total, own.heads != 0}};
    PartialScan(storage.partials).exclusive_scan_with_prefix(earlier, Combine{}, tile_prefix);

    total = earlier[0].total;
#pragma unroll
    for (int i = 0; i < Tile::ITEMS; ++i) {
      const Accumulator before = own.heads >> i & 1 ? start : total;
      total = Op{}(before, items[i]);
      items[i] = !EXCLUSIVE ? total : own.outside >> i & 1 ? items[i] : before;
    }
  });
}
