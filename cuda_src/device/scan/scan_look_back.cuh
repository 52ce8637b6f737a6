// The LOOK_BACK scan: one pass, with a block for each tile.
//
// Needs: those of scan_types.cuh.
#pragma once

#include <block/for_each.cuh>
#include <device/look_back/scan_look_back.cuh>
#include <device/scan/scan_types.cuh>
#include <device/signature.cuh>

struct Storage {
  Tile::TempStorage tile;
  uint32_t ticket;
};

WB_EXPORT_SIZE(tile_state, wb::TileState<Accumulator>);

// Blocks number their tiles from `tickets`, in the order that they start. All scratch starts as 0.
WB_DYNAMIC_SHARED(scan_look_back, Storage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    scan_look_back(const Input* input, Output* output, uint64_t count, uint64_t initial,
                   uint64_t prefetch_distance, uint32_t* tickets,
                   wb::TileState<Accumulator>* states) {
  auto& storage = wb::dynamic_shared<Storage>();
  if (threadIdx.x == 0) storage.ticket = atomicAdd(tickets, 1);

  // Blocks spend much of their lives looking back, and would leave the memory idle. So each one
  // asks for a later tile, which is then in L2 when its own block starts.
  if (const uint64_t later = uint64_t(blockIdx.x) * Tile::TILE + prefetch_distance; later < count) {
    wb::prefetch_items<wb::BlockShape<Policy::BLOCK_THREADS>, Tile::TILE>(input + later,
                                                                          count - later);
  }
  __syncthreads();

  wb::LookBackPrefix<Accumulator, Op> prefix{states, storage.ticket, initial_from(initial)};
  Tile{storage.tile}.run(input, output, uint64_t(prefix.tile) * Tile::TILE, count, prefix);
}
