// Loads a tile of consecutive items into a block's registers.
#pragma once

#include <block/exchange.cuh>
#include <thread/load_store.cuh>

namespace wb {

enum class LoadAlgorithm {
  DIRECT,                     // each thread reads its own consecutive items
  STRIPED,                    // coalesced; the items stay striped over the block
  VECTORIZE,                  // DIRECT in words of up to 16 bytes
  TRANSPOSE,                  // STRIPED, then a block-wide exchange to blocked
  WARP_TRANSPOSE,             // WARP_STRIPED, then an exchange within each warp
  WARP_TRANSPOSE_TIMESLICED,  // the same, with the warps taking turns in one warp's storage
  WARP_STRIPED,               // coalesced; the items stay striped over each warp
};

// All threads call together, with a __syncthreads() before the storage is used again.
// `input` is a pointer or a random-access iterator; VECTORIZE needs a T*, and reads item by item
// where the tile is partial or does not start on a vector's boundary.
template <typename T, typename Shape, int ITEMS, LoadAlgorithm ALGORITHM = LoadAlgorithm::DIRECT,
          LoadModifier MODIFIER = LoadModifier::DEFAULT>
class BlockLoad {
  using Algorithm = LoadAlgorithm;

  // How the threads read memory.
  static constexpr Arrangement READ =
      ALGORITHM == Algorithm::DIRECT || ALGORITHM == Algorithm::VECTORIZE ? Arrangement::BLOCKED
      : ALGORITHM == Algorithm::STRIPED || ALGORITHM == Algorithm::TRANSPOSE
          ? Arrangement::STRIPED
          : Arrangement::WARP_STRIPED;

 public:
  // How they hold the items afterwards.
  static constexpr Arrangement ARRANGEMENT =
      ALGORITHM == Algorithm::STRIPED || ALGORITHM == Algorithm::WARP_STRIPED
          ? READ
          : Arrangement::BLOCKED;

 private:
  using Exchange = ExchangeBetween<READ, ARRANGEMENT, T, Shape, ITEMS,
                                   ALGORITHM == Algorithm::WARP_TRANSPOSE_TIMESLICED>;
  Exchange exchange;

 public:
  using TempStorage = typename Exchange::TempStorage;

  WB_DEVICE explicit BlockLoad(TempStorage& temp) : exchange(temp) {}

  template <typename Iterator>
  WB_DEVICE void load(Iterator input, T (&items)[ITEMS], FullTile full = {}) {
    if constexpr (ALGORITHM == Algorithm::VECTORIZE) {
      static_assert(stl::is_convertible_v<Iterator, const T*>, "VECTORIZE needs a pointer to T");
      static_assert(ITEMS % 2 == 0, "VECTORIZE needs an even number of items per thread");
      using Items = Vector<T, ITEMS>;
      if (is_aligned_for<Items>(input)) {
        const Items own =
            thread_load<MODIFIER>(reinterpret_cast<const Items*>(input) + Shape::thread());
#pragma unroll
        for (int i = 0; i < ITEMS; ++i) items[i] = own.items[i];
        return;
      }
    }
    load_each(input, items, full);
  }

  // Reads only the first `valid_items` of the tile. The other items are unspecified.
  template <typename Iterator>
  WB_DEVICE void load(Iterator input, T (&items)[ITEMS], int valid_items) {
    load_each(input, items, valid_items);
  }

  // The same, with the other items set to `fill`.
  template <typename Iterator>
  WB_DEVICE void load(Iterator input, T (&items)[ITEMS], int valid_items, T fill) {
#pragma unroll
    for (T& item : items) item = fill;
    load_each(input, items, valid_items);
  }

 private:
  template <typename Iterator, typename Valid>
  WB_DEVICE void load_each(Iterator input, T (&items)[ITEMS], Valid valid) {
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const int index = tile_index<READ, Shape, ITEMS>(i);
      if (is_valid(index, valid)) items[i] = thread_load<MODIFIER>(input + index);
    }
    exchange.template exchange<READ, ARRANGEMENT>(items);
  }
};

}  // namespace wb
