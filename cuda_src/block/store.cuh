// Stores a block's registers as a tile of consecutive items.
#pragma once

#include <block/exchange.cuh>
#include <thread/load_store.cuh>

namespace wb {

// Each is the inverse of the LoadAlgorithm of the same name.
enum class StoreAlgorithm {
  DIRECT,
  STRIPED,
  VECTORIZE,
  TRANSPOSE,
  WARP_TRANSPOSE,
  WARP_TRANSPOSE_TIMESLICED,
};

// All threads call together, with a __syncthreads() before the storage is used again. The
// transposing algorithms leave `items` rearranged.
// `output` is a pointer or a random-access iterator; VECTORIZE needs a T*, and writes item by
// item where the tile is partial or does not start on a vector's boundary.
template <typename T, typename Shape, int ITEMS, StoreAlgorithm ALGORITHM = StoreAlgorithm::DIRECT,
          StoreModifier MODIFIER = StoreModifier::DEFAULT>
class BlockStore {
  using Algorithm = StoreAlgorithm;

 public:
  // How the threads hold the items beforehand.
  static constexpr Arrangement ARRANGEMENT =
      ALGORITHM == Algorithm::STRIPED ? Arrangement::STRIPED : Arrangement::BLOCKED;

 private:
  // How they write memory.
  static constexpr Arrangement WRITE =
      ALGORITHM == Algorithm::DIRECT || ALGORITHM == Algorithm::VECTORIZE ? Arrangement::BLOCKED
      : ALGORITHM == Algorithm::STRIPED || ALGORITHM == Algorithm::TRANSPOSE
          ? Arrangement::STRIPED
          : Arrangement::WARP_STRIPED;

  using Exchange = ExchangeBetween<ARRANGEMENT, WRITE, T, Shape, ITEMS,
                                   ALGORITHM == Algorithm::WARP_TRANSPOSE_TIMESLICED>;
  Exchange exchange;

 public:
  using TempStorage = typename Exchange::TempStorage;

  WB_DEVICE explicit BlockStore(TempStorage& temp) : exchange(temp) {}

  template <typename Iterator>
  WB_DEVICE void store(Iterator output, T (&items)[ITEMS], FullTile full = {}) {
    if constexpr (ALGORITHM == Algorithm::VECTORIZE) {
      static_assert(stl::is_same_v<Iterator, T*>, "VECTORIZE needs a pointer to T");
      static_assert(ITEMS % 2 == 0, "VECTORIZE needs an even number of items per thread");
      using Items = Vector<T, ITEMS>;
      if (is_aligned_for<Items>(output)) {
        thread_store<MODIFIER>(reinterpret_cast<Items*>(output) + Shape::thread(),
                               bit_cast<Items>(items));
        return;
      }
    }
    store_each(output, items, full);
  }

  // Writes only the first `valid_items` of the tile.
  template <typename Iterator>
  WB_DEVICE void store(Iterator output, T (&items)[ITEMS], int valid_items) {
    store_each(output, items, valid_items);
  }

 private:
  template <typename Iterator, typename Valid>
  WB_DEVICE void store_each(Iterator output, T (&items)[ITEMS], Valid valid) {
    exchange.template exchange<ARRANGEMENT, WRITE>(items);
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const int index = tile_index<WRITE, Shape, ITEMS>(i);
      if (is_valid(index, valid)) thread_store<MODIFIER>(output + index, items[i]);
    }
  }
};

}  // namespace wb
