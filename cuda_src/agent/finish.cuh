// The hybrid sort's last pass: each bucket is sorted in shared memory, on all its remaining bits.
#pragma once
#ifndef WB_FINISH_AHEAD
#define WB_FINISH_AHEAD 1
#endif

#include <agent/tile_output.cuh>
#include <block/bin_sort.cuh>

namespace wb {

template <typename Policy, typename Data>
class FinishAgent {
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  using Offset = typename Data::Offset;
  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD;
  static constexpr int TILE = Shape::THREADS * ITEMS;

  using Sort = BlockBinSort<typename Data::Word, Data::STABLE, Shape, ITEMS>;

  union Storage {
    typename Sort::TempStorage sort;
    Staging<Data, TILE> staging;
    uint64_t listing;
  };

  Storage& storage;
  const Data& data;

 public:
  struct TempStorage : Uninitialized<Storage> {};

  __device__ __forceinline__ FinishAgent(TempStorage& temp, const Data& data)
      : storage(temp.alias()), data(data) {}

  // Bucket b lies in `source`, from bounds[b] to bounds[b + 1]. One that is too large for a tile
  // goes on the list of `leftovers`, for a onesweep.
  template <typename List>
  __device__ __forceinline__ void run(Place source, const Offset* bounds, uint32_t buckets,
                                      const List& leftovers) {
    Offset begin = bounds[blockIdx.x], end = bounds[blockIdx.x + 1];
    for (uint32_t next = blockIdx.x + gridDim.x;; next += gridDim.x) {
      const Offset next_begin = bounds[min(next, buckets)],
                   next_end = bounds[min(next + 1, buckets)];
      if (end - begin > TILE) {
        leftovers.append(begin, end - begin, source, storage.listing);
      } else if (end > begin) {
        sort(Move<Data>::of(data, begin, source, Place::HOME, true), end - begin, [&] {
          prefetch_items<Shape, TILE>(data.keys(source, next_begin), next_end - next_begin);
        });
      }
      if (next >= buckets) return;
      begin = next_begin, end = next_end;
      __syncthreads();
    }
  }

 private:
  template <typename Hook>
  __device__ __forceinline__ void sort(const Move<Data>& move, int count, Hook prefetch_next) {
    const auto for_each = [&](auto visit) { Sort::for_each_valid(count, visit); };
    typename Data::Word words[ITEMS] = {};
    for_each([&](int i, int index) { words[i] = move.keys_in[index]; });
#pragma unroll
    for (auto& word : words) word = data.order(word);
    const auto* const sorted = Sort(storage.sort).sort(words, count, [&] {
      if constexpr (Data::HAS_VALUES) prefetch_items<Shape, TILE>(move.values_in, count);
      if (WB_FINISH_AHEAD) prefetch_next();
    });
    write_sorted_tile<ITEMS>(data, move, storage.staging, for_each,
                             [&](int position) { return sorted[position]; });
  }
};

}  // namespace wb
