// Onesweep (Adinets and Merrill, 2022): runs every step of every segment's plan, in one kernel.
#pragma once

#include <device/sort/onesweep/copy_tile.cuh>
#include <device/sort/onesweep/onesweep_tile.cuh>

namespace wb {

// Blocks take tickets from an atomic counter, each for one tile in one step: all the tiles' first
// steps, then their second, and so on. A tile waits only for smaller tickets, which running blocks
// hold, so there is no deadlock however few blocks are resident.
template <typename Policy, typename Data>
struct OnesweepAgent {
  using Offset = typename Data::Offset;
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  using Tile = OnesweepTile<Policy, Data>;

  static constexpr int TILE = Shape::THREADS * Policy::ITEMS_PER_THREAD;

  using Copy = CopyTile<Shape, TILE, Data>;
  using List = Schedule<Offset, sizeof(typename Data::Key), TILE>;

  struct TempStorage {
    typename Tile::TempStorage tile;
    Pass<Data> pass;
    uint32_t ticket;
  };

  TempStorage& storage;
  const Data& data;
  const List& schedule;

  WB_DEVICE void run() {
    draw_ticket();
    const auto tiles = schedule.tiles();
    const uint32_t tickets = tiles.count * schedule.progress->longest_plan;
    __syncthreads();

    for (uint32_t ticket = storage.ticket; ticket < tickets;) {
      const int number = ticket / tiles.count;
      auto& segment = tiles.segment_of(ticket % tiles.count);
      const uint32_t first_ticket = number * tiles.count + segment.first_tile;
      const uint32_t end_ticket = first_ticket + segment.tiles;
      const bool planned = number < segment.step_count;
      if (planned && Shape::thread() == 0) begin_step(segment, number);

      uint32_t moved = 0;
      for (; ticket < end_ticket; ticket = storage.ticket, ++moved) {
        __syncthreads();
        if (planned && storage.pass.step < COPY_STEP) {
          Tile{storage.tile, data.order, storage.pass, ticket - first_ticket}.run(
              [&] { draw_ticket(); });
        } else {
          draw_ticket();
          if (planned) Copy{data.order, storage.pass, ticket - first_ticket}.run();
          __syncthreads();
        }
      }

      __syncthreads();
      if (number + 1 < segment.step_count && Shape::thread() == 0) {
        __threadfence();
        atomicAdd(&segment.tiles_moved, moved);
      }
    }
  }

 private:
  WB_DEVICE void draw_ticket() {
    if (Shape::thread() == Shape::THREADS - 1) {
      storage.ticket = atomicAdd(&schedule.progress->next_ticket, 1);
    }
  }

  // Describes the step, and waits until the one before has moved the whole segment.
  WB_DEVICE void begin_step(const typename List::Entry& segment, int number) {
    const int steps_left = segment.step_count - 1 - number;
    const Buffer to = steps_left % 2 ? Buffer::ALTERNATE : Buffer::OUTPUT;
    const Buffer from = number == 0 ? segment.source : other_than(to);
    const uint32_t step = segment.steps[number];
    storage.pass = {Move<Data>::of(data, segment.begin, from, to, !steps_left),
                    schedule.look_back + segment.first_tile,
                    segment.digit_ends[step < COPY_STEP ? step : 0],
                    Offset(segment.count),
                    segment.tiles,
                    segment.base,
                    number,
                    step};
    if (number == 0) return;
    while (ptx::Relaxed::load(&segment.tiles_moved) < number * segment.tiles) ptx::sleep(20);
    __threadfence();
  }
};

}  // namespace wb
