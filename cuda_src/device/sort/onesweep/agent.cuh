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

  // The tickets of one segment in one step. This is in shared memory since a tile needs all the
  // registers.
  struct Stretch {
    uint32_t first_ticket, end_ticket;
    uint32_t is_planned;    // A segment's plan may be shorter than the longest.
    uint32_t moved;         // tiles, by this block
    uint32_t* tiles_moved;  // where the next step waits for them, if there is one
  };

  struct TempStorage {
    typename Tile::TempStorage tile;
    Pass<Data> pass;
    Stretch stretch;
    typename List::Tiles tiles;
    uint32_t ticket, tickets;
  };

  TempStorage& storage;
  const Data& data;
  const List& schedule;

  WB_DEVICE void run() {
    draw_ticket();
    if (Shape::thread() == 0) {
      storage.tiles = schedule.tiles();
      storage.tickets = storage.tiles.count * schedule.progress->longest_plan;
    }
    __syncthreads();

    Stretch& stretch = storage.stretch;
    for (uint32_t ticket = storage.ticket; ticket < storage.tickets;) {
      if (Shape::thread() == 0) begin_stretch(ticket);
      do {
        __syncthreads();
        if (Shape::thread() == 0) ++stretch.moved;
        const uint32_t tile = ticket - stretch.first_ticket;
        if (stretch.is_planned && storage.pass.step < COPY_STEP) {
          Tile{storage.tile, data.order, storage.pass, tile}.run([&] { draw_ticket(); });
        } else {
          draw_ticket();
          if (stretch.is_planned) Copy{data.order, storage.pass, tile}.run();
          __syncthreads();
        }
        ticket = storage.ticket;
      } while (ticket < stretch.end_ticket);

      __syncthreads();
      if (Shape::thread() == 0 && stretch.tiles_moved) {
        __threadfence();
        atomicAdd(ptx::as_global(stretch.tiles_moved), stretch.moved);
      }
    }
  }

 private:
  WB_DEVICE void draw_ticket() {
    if (Shape::thread() == Shape::THREADS - 1) {
      storage.ticket = atomicAdd(&schedule.progress->next_ticket, 1);
    }
  }

  WB_DEVICE void begin_stretch(uint32_t ticket) {
    const auto tiles = storage.tiles;
    const int number = ticket / tiles.count;
    auto& segment = schedule.segment_of(tiles, ticket % tiles.count);
    const uint32_t first = number * tiles.count + segment.first_tile;
    storage.stretch = {first, first + segment.tiles, number < segment.step_count, 0,
                       number + 1 < segment.step_count ? &segment.tiles_moved : nullptr};
    if (number < segment.step_count) begin_step(segment, number);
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
