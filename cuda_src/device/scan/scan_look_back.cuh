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

// Clears the scratch. Unlike a memset, a kernel lets the scan start to launch meanwhile.
extern "C" __global__ void clear_scratch(uint32_t* scratch, uint64_t words) {
  wb::ptx::wait_for_earlier_grid();
  const uint64_t word = uint64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (word < words) scratch[word] = 0;
}

// Blocks number their tiles from `tickets`, in the order that they start.
WB_DYNAMIC_SHARED(scan_look_back, Storage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    scan_look_back(const Input* input, Output* output, uint64_t count, uint64_t initial,
                   uint64_t prefetch_distance, uint32_t* tickets,
                   wb::TileState<Accumulator>* states) {
  auto& storage = wb::dynamic_shared<Storage>();
  const auto prefetch = [&](uint64_t first) {
    using Shape = wb::BlockShape<Policy::BLOCK_THREADS>;
    if (first < count) wb::prefetch_items<Shape, Tile::TILE>(input + first, count - first);
  };
  const uint64_t first = uint64_t(blockIdx.x) * Tile::TILE;
  if (first < prefetch_distance) prefetch(first);
  wb::ptx::wait_for_earlier_grid();
  if (threadIdx.x == 0) storage.ticket = atomicAdd(tickets, 1);

  // Blocks spend much of their lives looking back, and would leave the memory idle. So each one
  // asks for a later tile, which is then in L2 when its own block starts.
  prefetch(first + prefetch_distance);
  __syncthreads();

  wb::LookBackPrefix<Accumulator, Op> prefix{states, storage.ticket, initial_from(initial)};
  Tile{storage.tile}.run(input, output, uint64_t(prefix.tile) * Tile::TILE, count, prefix);
}
