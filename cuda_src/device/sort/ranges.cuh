// The RANGES sort, for up to about a hundred thousand keys. It is a sample sort in which no block
// waits for another: each draws the same sample, reads the whole row from L2, and keeps the keys
// between its own two splitters. Those reads take less time than a onesweep's steps would.
//
// Needs: those of sort_types.cuh; Policy, whose threads and items are powers of two.
#pragma once

#include <block/bitonic_sort.cuh>
#include <block/for_each.cuh>
#include <device/sort/sort_types.cuh>
#include <thread/scramble.cuh>
#include <thread/sort_item.cuh>
#include <warp/reduce.cuh>

namespace wb {

// Keys are compared together with their indices. So no two are equal, the sort is stable, and a
// heavy key is shared among the blocks like any others.
template <typename Policy, typename Data>
struct RangeAgent {
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  using Key = typename Data::Key;
  using Item = SortItem<typename Data::RadixKey, true>;
  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD;
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr int LOADS = sizeof(Key) > 4 ? 8 : 16;  // that a thread has in flight
  static constexpr int BATCH = Shape::THREADS * LOADS;
  using Sort = BlockBitonicSort<Item, Shape, ITEMS>;

  struct TempStorage {
    union {
      typename Sort::TempStorage items;
      uint32_t indices[TILE];  // of the keys to sort next
    };
    uint32_t inside, below;  // how many keys lie in the range, and before it
  };

  TempStorage& storage;
  const Data& data;
  const Move<Data> move;  // out of place
  const uint32_t length;

  // Sorts range number `own` of the row's `ranges`, given a sample of at most a tile.
  WB_DEVICE void run(uint32_t own, uint32_t ranges, uint32_t samples) {
    draw_sample(samples);
    sort(samples);
    Item low = own ? sorted(own * samples / ranges) : Item{};
    const Item end = own + 1 < ranges ? sorted((own + 1) * samples / ranges) : Item::largest();

    // A range that overflows the tile is cut at the median of what fitted, and sorted in parts.
    for (Item high = end; low < end;) {
      gather(low, high, own);
      const uint32_t inside = storage.inside, below = storage.below;
      sort(min(inside, uint32_t(TILE)));
      if (inside > TILE) {
        high = sorted(TILE / 2);
      } else {
        write(below, inside);
        low = high, high = end;
      }
    }
  }

 private:
  // One key from each of `samples` equal stretches of the row.
  WB_DEVICE void draw_sample(uint32_t samples) {
    const float stretch = float(length) / samples;
    for_each_item<Arrangement::STRIPED, Shape, ITEMS>(int(samples), [&](int, uint32_t number) {
      const float place = number + (scramble(number) >> 8) * 0x1p-24f;
      storage.indices[number] = min(uint32_t(place * stretch), length - 1);
    });
    __syncthreads();
  }

  // Sorts the keys at the first `count` indices.
  WB_DEVICE void sort(int count) {
    int threads = WARP_THREADS;
    while (threads * ITEMS < count) threads *= 2;
    Item items[ITEMS] = {};
    if (Shape::thread() < threads) load(items, count);
    Sort{storage.items}.sort(items, threads);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS && Shape::thread() < threads; ++i) {
      storage.items[i][Shape::thread()] = items[i];
    }
    if (Shape::thread() == 0) storage.inside = storage.below = 0;
    __syncthreads();
  }

  WB_DEVICE void load(Item (&items)[ITEMS], int count) const {
    uint32_t indices[ITEMS];
    Key keys[ITEMS];
    const auto is_held = [&](int i) { return Shape::thread() * ITEMS + i < count; };
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      indices[i] = is_held(i) ? storage.indices[Shape::thread() * ITEMS + i] : 0;
      keys[i] = move.keys_in[indices[i]];
    }
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const Item item = Item::of(data.order.reversible(keys[i]), indices[i]);
      items[i] = is_held(i) ? item : Item::largest();
    }
  }

  WB_DEVICE Item sorted(uint32_t rank) const { return storage.items[rank % ITEMS][rank / ITEMS]; }

  // Lists the keys from `low` up to `high`, as far as there is room, and counts into `inside` and
  // `below`, which the last sort left at zero. Blocks start at different batches, so each finds in
  // L2 what the others have fetched.
  WB_DEVICE void gather(Item low, Item high, uint32_t start) {
    __syncthreads();
    const uint32_t batches = length / BATCH;
    uint32_t below = gather_batch(low, high, batches * BATCH, int(length % BATCH));
    start = batches ? start % batches : 0;
    for (uint32_t turn = start; turn < start + batches; ++turn) {
      below +=
          gather_batch(low, high, (turn < batches ? turn : turn - batches) * BATCH, FullTile{});
    }
    below = warp_reduce(below, Sum{});
    if (Shape::lane() == 0) atomicAdd(&storage.below, below);
    __syncthreads();
  }

  // Returns how many of the caller's keys are below `low`.
  template <typename Valid>
  WB_DEVICE uint32_t gather_batch(Item low, Item high, uint32_t begin, Valid valid) {
    const auto for_each = [&](auto visit) {
      for_each_item<Arrangement::STRIPED, Shape, LOADS>(valid, visit);
    };
    Key keys[LOADS] = {};
    uint32_t below_low = 0, below_high = 0;  // a bit for each key
    for_each([&](int i, int index) { keys[i] = (move.keys_in + begin)[index]; });
    for_each([&](int i, int index) {
      const Item item = Item::of(data.order.reversible(keys[i]), begin + index);
      ptx::add_if(item < low, below_low, 1u << i);
      ptx::add_if(item < high, below_high, 1u << i);
    });
    if (uint32_t inside = below_high & ~below_low) {
      for (uint32_t slot = atomicAdd(&storage.inside, __popc(inside)); inside && slot < TILE;
           inside &= inside - 1) {
        storage.indices[slot++] = begin + Shape::thread() + (__ffs(inside) - 1) * Shape::THREADS;
      }
    }
    return __popc(below_low);
  }

  WB_DEVICE void write(uint32_t first, uint32_t count) const {
    for (uint32_t rank = Shape::thread(); rank < count; rank += Shape::THREADS) {
      const uint32_t source = sorted(rank).index();
      if (move.writes_keys()) move.keys_out[first + rank] = move.keys_in[source];
      if constexpr (Data::HAS_VALUES) move.store_value(first + rank, move.load_value(source));
    }
  }
};

}  // namespace wb

using Ranges = wb::RangeAgent<Policy, Data>;

// A block for each of the `ranges` of each row.
WB_DYNAMIC_SHARED(sort_ranges, Ranges::TempStorage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS, 1)
    sort_ranges(const __grid_constant__ Data data, uint32_t length, uint32_t ranges,
                uint32_t samples) {
  const uint64_t row = blockIdx.x / ranges;
  const auto move =
      wb::Move<Data>::of(data, row * length, wb::Buffer::INPUT, wb::Buffer::OUTPUT, true);
  Ranges{wb::dynamic_shared<Ranges::TempStorage>(), data, move, length}.run(blockIdx.x % ranges,
                                                                            ranges, samples);
}
