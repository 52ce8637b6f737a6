// The LOOK_BACK scan: one pass, with a block for each tile.
//
// Needs: those of scan_types.cuh.
#pragma once

#include <device/scan/tile_order.cuh>

struct Storage {
  Tile::TempStorage tile;
  uint32_t ticket;
};

WB_DYNAMIC_SHARED(scan_look_back, Storage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    scan_look_back(const Input* input, Output* output, uint64_t count, uint64_t initial,
                   uint64_t prefetch_distance, uint32_t* tickets,
                   wb::TileState<Accumulator>* states) {
  auto& storage = wb::dynamic_shared<Storage>();
  const uint32_t tile = take_tile(input, count, prefetch_distance, tickets, storage.ticket);
  wb::LookBackPrefix<Accumulator, Op> prefix{states, tile, initial_from(initial)};
  Tile{storage.tile}.run(input, output, uint64_t(tile) * Tile::TILE, count, prefix);
}
