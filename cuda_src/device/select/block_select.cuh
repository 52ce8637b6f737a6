// Finds the k least of any number of items, in one read.
#pragma once

#include <block/bitonic_sort.cuh>
#include <block/for_each.cuh>
#include <block/merge_sort.cuh>
#include <thread/scramble.cuh>
#include <thread/sort_item.cuh>

namespace wb {

// Each thread keeps the least of `group_size` random items, and the `splitter_count`th least of
// those is a first threshold. A count past the block's threads asks for none.
struct BlockSampling {
  static constexpr int MOST_DRAWS = 8;
  int group_size, splitter_count;
};

// Items below a threshold gather in a tile of shared memory. When that is full it is sorted and cut
// to its first k, the last of which is the new threshold. Of n items in random order only about
// k ln(n / k) ever pass, so nearly all cost one comparison.
//
// Item is a SortItem with an index, so no two are equal, and the result does not depend on the
// order in which they arrive. k is at most two thirds of a tile.
template <typename Item, typename Shape, int ITEMS>
struct BlockSelect {
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr int LOADS = ITEMS < 16 ? ITEMS : 16;  // that a thread has in flight
  static constexpr int BATCH = Shape::THREADS * LOADS;

  static constexpr int BITONIC_ITEMS = ITEMS < 4 ? 1 : 4;
  using Bitonic = BlockBitonicSort<Item, Shape, BITONIC_ITEMS>;

  struct TempStorage {
    union {
      Item items[TILE + 1];
      typename Bitonic::TempStorage bitonic;
    };
    int count;  // It passes TILE when some found no room.
    uint32_t flips;
  };

  TempStorage& storage;
  const int k;
  Item threshold = Item::largest();
  uint32_t pending = ~0u;  // the thread's items of this batch that are not yet in the tile

  // Leaves the k least items in order at the start of `storage.items`. `length` is at least k, and
  // `item_of(input[i], i)` makes an item. The whole block calls.
  template <typename T, typename ItemOf>
  WB_DEVICE void select(const T* input, uint32_t length, BlockSampling sampling, ItemOf item_of) {
    // An unlucky sample passes too few, and then the input is read again with a laxer one.
    for (;; sampling.splitter_count += sampling.splitter_count / 2 + 1) {
      const bool samples = sampling.splitter_count <= Shape::THREADS;
      threshold = samples ? sample_threshold(input, length, sampling, item_of) : Item::largest();
      if (select_below_threshold(input, length, item_of) == k) return;
      __syncthreads();
    }
  }

  // The same for a caller that sets the first `threshold`. Returns how many items it leaves, since
  // fewer than k may be below that.
  template <typename T, typename ItemOf>
  WB_DEVICE int select_below_threshold(const T* input, uint32_t length, ItemOf item_of) {
    if (Shape::thread() == 0) storage.count = 0, storage.flips = scramble(clock64());
    __syncthreads();
    // In input that is sorted the wrong way, each batch would beat all those before it. So the last
    // goes first, and the rest in bit-reversed order, which spreads the early ones evenly. Random
    // bits of that order are flipped, so no input can be built to improve along it.
    const uint32_t last = (length - 1) / BATCH, bits = 32 - __clz(last);
    const auto offer_batch = [&](uint32_t batch, auto valid) {
      return offer(input, batch * BATCH, valid, item_of);
    };
    offer_batch(last, int(length - last * BATCH));
    uint32_t turn = 0;
    return keep_least([&] {
      for (; last && turn < 1u << bits; ++turn) {
        const uint32_t batch = (__brev(turn) ^ storage.flips) >> 32 - bits;
        if (batch < last && !offer_batch(batch, FullTile{})) return true;
      }
      return false;
    });
  }

 private:
  // Few items take a bitonic sort, on a power of two of threads. A merge sort would give them to
  // far fewer threads, and the whole block would wait for those.
  WB_DEVICE void sort(int count) {
    const int threads = 1 << 32 - __clz(max(ceil_div(count, BITONIC_ITEMS), WARP_THREADS) - 1);
    if (threads > Shape::THREADS) {
      return block_merge_sort<ITEMS>(storage.items, count, Shape::thread(), ceil_div(count, ITEMS));
    }
    const int first = Shape::thread() * BITONIC_ITEMS;
    Item own[BITONIC_ITEMS];
#pragma unroll
    for (int i = 0; i < BITONIC_ITEMS; ++i) {
      own[i] = first + i < count ? storage.items[first + i] : Item::largest();
    }
    Bitonic{storage.bitonic}.sort(own, threads);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < BITONIC_ITEMS; ++i) {
      if (first + i < count) storage.items[first + i] = own[i];
    }
    __syncthreads();
  }

  // `fill()` offers batches, and returns whether it stopped because the tile was full.
  template <typename Fill>
  WB_DEVICE int keep_least(Fill fill) {
    for (int in_order = 0;; in_order = k) {
      const bool is_full = fill();
      const int count = is_full ? TILE : storage.count;
      if (is_full && Shape::thread() == 0) storage.count = k;
      if (count > in_order) sort(count);
      if (!is_full) return min(count, k);
      threshold = storage.items[k - 1];
    }
  }

  // The clock places the sample, so about as many items pass in any order of the input.
  template <typename T, typename ItemOf>
  WB_DEVICE Item sample_threshold(const T* input, uint32_t length, BlockSampling sampling,
                                  ItemOf item_of) {
    constexpr int DRAWS = BlockSampling::MOST_DRAWS;
    const uint32_t seed =
        scramble(clock64()) + (blockIdx.x * Shape::THREADS + Shape::thread()) * DRAWS;
    const auto for_each = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < DRAWS; ++i) {
        if (i < sampling.group_size) visit(i, __umulhi(scramble(seed + i), length));
      }
    };
    T own[DRAWS] = {};
    for_each([&](int i, uint32_t index) { own[i] = input[index]; });
    Item least = Item::largest();
    for_each([&](int i, uint32_t index) {
      if (const Item item = item_of(own[i], index); item < least) least = item;
    });
    storage.items[Shape::thread()] = least;
    __syncthreads();
    sort(Shape::THREADS);
    return storage.items[sampling.splitter_count - 1];
  }

  // Returns whether all the batch's items that pass found room. If not, it is offered again after
  // the sort, which meanwhile has the registers that held them.
  template <typename T, typename Valid, typename ItemOf>
  WB_DEVICE bool offer(const T* input, uint32_t begin, Valid valid, ItemOf item_of) {
    const auto for_each = [&](auto visit) {
      for_each_item<Arrangement::STRIPED, Shape, LOADS>(valid, visit);
    };
    T own[LOADS] = {};
    uint32_t passing = 0;
    for_each([&](int i, int index) { own[i] = (input + begin)[index]; });
    for_each([&](int i, int index) {
      passing |= uint32_t(item_of(own[i], begin + index) < threshold) << i;
    });
    if (pending &= passing) {
      int slot = atomicAdd(&storage.count, __popc(pending));
      for_each([&](int i, int index) {
        if (!(pending >> i & 1) || slot >= TILE) return;
        storage.items[slot++] = item_of(own[i], begin + index);
        pending ^= 1u << i;
      });
    }
    if (__syncthreads_or(pending)) return false;
    pending = ~0u;
    return true;
  }
};

}  // namespace wb
