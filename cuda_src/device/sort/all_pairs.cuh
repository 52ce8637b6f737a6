// The ALL_PAIRS sort, for a few thousand keys: each is compared with every other. That is far more
// work than any other sort does, but all the SMs share it and none waits for another.
//
// Needs: those of sort_types.cuh; Policy.
#pragma once

#include <block/for_each.cuh>
#include <device/sort/sort_types.cuh>

namespace wb {

// A block ranks 32 keys, one for each lane: a key's rank is the number of keys that sort before it.
// The whole row is in shared memory, and each warp counts within its own chunks of that.
template <typename Policy, typename Data>
struct AllPairsAgent {
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  using RadixKey = typename Data::RadixKey;
  using Chunk = Vector<RadixKey, WARP_THREADS>;
  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD;

  struct TempStorage {
    Chunk chunks[Shape::WARPS * ITEMS];
    int counts[Shape::WARPS][WARP_THREADS];
  };

  TempStorage& storage;
  const Data& data;

  // `move` must be out of place.
  WB_DEVICE void run(const Move<Data>& move, int length, int own_chunk) {
    const int own = own_chunk * WARP_THREADS + Shape::lane();
    const auto key = move.keys_in[min(own, length - 1)];
    typename Data::Value value{};
    if constexpr (Data::HAS_VALUES) value = move.load_value(min(own, length - 1));
    load_row(move.keys_in, length);

    storage.counts[Shape::warp()][Shape::lane()] = count_before(data.order(key), own_chunk, length);
    __syncthreads();
    if (Shape::warp() > 0 || own >= length) return;
    int rank = 0;
#pragma unroll
    for (const auto& counts : storage.counts) rank += counts[Shape::lane()];
    if (move.writes_keys()) move.keys_out[rank] = key;
    if constexpr (Data::HAS_VALUES) move.store_value(rank, value);
  }

 private:
  // Each warp loads the chunks that it will read. Padding sorts after every key.
  WB_DEVICE void load_row(const typename Data::Key* keys_in, int length) {
    typename Data::Key keys[ITEMS] = {};
    for_each_item<Arrangement::STRIPED, Shape, ITEMS>(
        length, [&](int i, int index) { keys[i] = keys_in[index]; });
    for_each_item<Arrangement::STRIPED, Shape, ITEMS>(FullTile{}, [&](int i, int index) {
      storage.chunks[Shape::warp() + i * Shape::WARPS].items[Shape::lane()] =
          index < length ? data.order(keys[i]) : ~RadixKey(0);
    });
    __syncwarp();
  }

  // An equal key counts only if its index is lower, which keeps the sort stable.
  WB_DEVICE int count_before(RadixKey own_key, int own_chunk, int length) const {
    int count = 0;
#pragma unroll 1
    for (int chunk = Shape::warp(); chunk * WARP_THREADS < length; chunk += Shape::WARPS) {
      const auto& others = storage.chunks[chunk].items;
      if (chunk < own_chunk) {
#pragma unroll
        for (const RadixKey other : others) count += other <= own_key;
      } else if (chunk > own_chunk) {
#pragma unroll
        for (const RadixKey other : others) count += other < own_key;
      } else {
#pragma unroll 4
        for (int i = 0; i < WARP_THREADS; ++i)
          count += i < Shape::lane() ? others[i] <= own_key : others[i] < own_key;
      }
    }
    return count;
  }
};

}  // namespace wb

// A block for each 32 keys of each row.
using AllPairs = wb::AllPairsAgent<Policy, Data>;
WB_DYNAMIC_SHARED(all_pairs, AllPairs::TempStorage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    all_pairs(const __grid_constant__ Data data, int length) {
  const uint32_t chunks = wb::ceil_div(length, wb::WARP_THREADS);
  const uint64_t row = blockIdx.x / chunks;
  AllPairs{wb::dynamic_shared<AllPairs::TempStorage>(), data}.run(
      wb::Move<Data>::of(data, row * length, wb::Buffer::INPUT, wb::Buffer::OUTPUT, true), length,
      blockIdx.x % chunks);
}
