// Rearranges a tile's items among a block's threads, through shared memory.
#pragma once

#include <block/shape.cuh>

namespace wb {

// All threads call together, with a __syncthreads() before the storage is used again.
//
// With TIMESLICED the warps take turns in one warp's worth of storage, so it only offers the
// exchanges that stay within a warp: those between BLOCKED and WARP_STRIPED.
template <typename T, typename Shape, int ITEMS, bool TIMESLICED = false>
class BlockExchange {
  static constexpr int SLOTS = (TIMESLICED ? WARP_THREADS : Shape::THREADS) * ITEMS;
  // Blocked threads that are a power of two apart would share banks. Up to four items are moved
  // as one vector instead, which padding would prevent.
  static constexpr bool PADDED = ITEMS > 4 && (ITEMS & (ITEMS - 1)) == 0;

  struct alignas(ALIGNMENT_OF_BOTH<T, uint4>) Storage {
    T slots[SLOTS + (PADDED ? SLOTS / WARP_THREADS : 0)];
  };
  Storage& storage;

  WB_DEVICE T& slot(unsigned index) {
    return storage.slots[index + (PADDED ? index / WARP_THREADS : 0)];
  }

  // The slot of the caller's item `i`. Base and step are padded apart, so the step stays constant.
  template <Arrangement ARRANGEMENT>
  WB_DEVICE T& own_slot(int i) {
    const unsigned first =
        tile_index<ARRANGEMENT, Shape, ITEMS>(0) - (TIMESLICED ? Shape::warp() * SLOTS : 0);
    const unsigned step = ARRANGEMENT == Arrangement::BLOCKED   ? i
                          : ARRANGEMENT == Arrangement::STRIPED ? i * Shape::THREADS
                                                                : i * WARP_THREADS;
    if constexpr (ARRANGEMENT == Arrangement::STRIPED && !Shape::WHOLE_WARPS) {
      return slot(first + step);
    } else {
      return (&slot(first))[step + (PADDED ? step / WARP_THREADS : 0)];
    }
  }

  template <Arrangement FROM>
  WB_DEVICE void put(const T (&items)[ITEMS]) {
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) own_slot<FROM>(i) = items[i];
  }

  template <Arrangement TO>
  WB_DEVICE void take(T (&items)[ITEMS]) {
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) items[i] = own_slot<TO>(i);
  }

 public:
  struct TempStorage : Uninitialized<Storage> {};

  WB_DEVICE explicit BlockExchange(TempStorage& temp) : storage(temp.alias()) {}

  template <Arrangement FROM, Arrangement TO>
  WB_DEVICE void exchange(T (&items)[ITEMS]) {
    constexpr bool WITHIN_WARPS = FROM != Arrangement::STRIPED && TO != Arrangement::STRIPED;
    if constexpr (FROM == TO) {
      return;
    } else if constexpr (TIMESLICED) {
      static_assert(WITHIN_WARPS, "a timesliced exchange cannot move items between warps");
#pragma unroll 1
      for (int turn = 0; turn < Shape::WARPS; ++turn) {
        if (turn > 0) __syncthreads();
        if (turn == Shape::warp()) {
          put<FROM>(items);
          __syncwarp();
          take<TO>(items);
        }
      }
    } else {
      put<FROM>(items);
      WITHIN_WARPS ? __syncwarp() : __syncthreads();
      take<TO>(items);
    }
  }

  // Moves each item to the index in the tile that `ranks`, a permutation, gives it.
  template <Arrangement TO>
  WB_DEVICE void scatter(T (&items)[ITEMS], const int (&ranks)[ITEMS]) {
    static_assert(!TIMESLICED, "a scatter needs room for the whole tile");
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) slot(ranks[i]) = items[i];
    __syncthreads();
    take<TO>(items);
  }
};

// The same interface with no storage, for a collective whose items are already where they belong.
struct NoExchange {
  struct TempStorage {};

  WB_DEVICE explicit NoExchange(TempStorage&) {}

  template <Arrangement FROM, Arrangement TO, typename Items>
  WB_DEVICE void exchange(Items&) {
    static_assert(FROM == TO);
  }
};

template <Arrangement FROM, Arrangement TO, typename T, typename Shape, int ITEMS,
          bool TIMESLICED = false>
using ExchangeBetween =
    stl::conditional_t<FROM == TO, NoExchange, BlockExchange<T, Shape, ITEMS, TIMESLICED>>;

}  // namespace wb
