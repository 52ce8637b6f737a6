// Finds the k least of any number of items, in one read.
#pragma once

#include <block/for_each.cuh>
#include <block/merge_sort.cuh>
#include <thread/scramble.cuh>
#include <thread/sort_item.cuh>

namespace wb {

// Items below a threshold gather in a tile of shared memory. When that is full it is sorted and cut
// to its first k, the last of which is the new threshold. Of n items in random order only about
// k ln(n / k) ever pass, so nearly all cost one comparison.
//
// Item is a SortItem with an index, so no two are equal, and the result does not depend on the
// order in which they arrive. k is at most half a tile.
template <typename Item, typename Shape, int ITEMS>
struct BlockSelect {
  static constexpr int TILE = Shape::THREADS * ITEMS;
  // That a thread has in flight. topk.py has the same figure, to keep its lists within a BATCH.
  static constexpr int LOADS = ITEMS < 16 ? ITEMS : 16;
  static constexpr int BATCH = Shape::THREADS * LOADS;

  struct TempStorage {
    Item items[TILE + 1];
    int count;  // It passes TILE when some found no room.
    uint32_t flips;
  };

  TempStorage& storage;
  const int k;
  Item threshold = Item::largest();
  uint32_t pending = ~0u;   // the thread's items of this batch that are not yet in the tile
  bool has_passed = false;  // whether any of them is below the threshold

  // Leaves the least items in order at the start of `storage.items`, and returns how many there
  // are: k, unless `length` is less. `item_of(input[i], i)` makes an item. The whole block calls.
  template <typename T, typename ItemOf>
  WB_DEVICE int select(const T* input, uint32_t length, ItemOf item_of) {
    if (length > BATCH) estimate_threshold(input, item_of);
    if (Shape::thread() == 0) storage.flips = scramble(clock64());
    clear();
    // In input that is sorted the wrong way, each batch would beat all those before it. So the last
    // goes first, and the rest in bit-reversed order, which spreads the early ones evenly. Random
    // bits of that order are flipped, so no input can be built to improve along it.
    const uint32_t last = (length - 1) / BATCH, bits = 32 - __clz(last);
    offer(input, last * BATCH, int(length - last * BATCH), item_of);
    uint32_t turn = 0;
    return keep_least([&] {
      for (; last && turn < 1u << bits; ++turn) {
        const uint32_t batch = (__brev(turn) ^ storage.flips) >> 32 - bits;
        if (batch < last && !offer(input, batch * BATCH, FullTile{}, item_of)) return true;
      }
      return false;
    });
  }

  // The same for at most BATCH sorted lists, which lie interleaved: all their first items, then all
  // their second. After a batch in which no item passes, none will.
  WB_DEVICE int select_from_lists(const Item* input, uint32_t length) {
    clear();
    uint32_t begin = 0;
    return keep_least([&] {
      for (; begin < length; begin += BATCH) {
        const int valid = min(length - begin, uint32_t(BATCH));
        if (!offer(input, begin, valid, [](Item item, uint32_t) { return item; })) return true;
        if (!__syncthreads_or(has_passed)) break;
      }
      return false;
    });
  }

 private:
  WB_DEVICE void clear() {
    if (Shape::thread() == 0) storage.count = 0;
    __syncthreads();
  }

  WB_DEVICE void sort(int count) {
    block_merge_sort<ITEMS>(storage.items, count, Shape::thread(), ceil_div(count, ITEMS));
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

  // Sorts only the least item of each group in the first batch. At least k items lie below the
  // (k + 1)th of those, so it is a safe threshold, and nearly what sorting the batch would give.
  template <typename T, typename ItemOf>
  WB_DEVICE void estimate_threshold(const T* input, ItemOf item_of) {
    const int groups = ceil_div(2 * k, Shape::THREADS), group_items = LOADS / groups;
    if (group_items < 2) return;
    T own[LOADS];
    for_each_item<Arrangement::STRIPED, Shape, LOADS>(
        FullTile{}, [&](int i, int index) { own[i] = input[index]; });
    Item least = Item::largest();
    int count = 0, group_end = group_items;
    for_each_item<Arrangement::STRIPED, Shape, LOADS>(FullTile{}, [&](int i, int index) {
      if (const Item item = item_of(own[i], index); item < least) least = item;
      if (i + 1 < group_end) return;
      storage.items[count + Shape::thread()] = least;
      least = Item::largest(), count += Shape::THREADS, group_end += group_items;
    });
    __syncthreads();
    sort(count);
    threshold = storage.items[k];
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
    has_passed = passing;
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
