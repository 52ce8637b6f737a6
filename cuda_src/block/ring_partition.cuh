// Partitions a stream of tiles into bins, through write-combining rings in shared memory.
#pragma once

#include <block/for_each.cuh>
#include <thread/load_store.cuh>
#include <warp/stable_rank.cuh>

namespace wb {

// Scattering a tile by itself writes a short, unaligned run for each bin, which is what binds a
// radix sort's pass. Here each bin collects its items in a ring, from tile to tile, and only whole,
// aligned lines of LINE items go to global memory.
//
// Nothing need be counted beforehand, since each bin takes pages of PAGE items as it needs them.
// The block's pages are numbered from 0, and page p has the slots from p * PAGE on. All of a bin's
// pages but its last are full, so n items take at most n / PAGE + bins pages. `Output` says where
// they are:
//
//   Key* keys(uint32_t slot);       // aligned for 16 bytes, or for a line, at a line's first slot
//   Value* values(uint32_t slot);   // the same; not called if Value is NullType
//   bool counts_only(int bin);      // if so, the bin's items are counted and dropped
//   void opened(uint32_t page, int bin, uint32_t ordinal);  // It is that bin's first, second...
//
// If STABLE, each bin keeps the order of the tiles, and of a tile's items in a warp-striped
// arrangement. Otherwise the order within a bin is unspecified, and may differ from run to run.
//
// The rings share RING_ITEMS, at least a line for each bin. It is fastest if a ring holds a line
// and about twice its share of a tile; items that do not fit are stored one by one. All threads
// make every call together, with a __syncthreads() before the storage is used again.
template <typename Key, typename Value, typename Shape, int ITEMS, int MAX_BINS, int RING_ITEMS,
          int LINE, int PAGE, bool STABLE, typename Output>
class BlockRingPartition {
  static constexpr bool HAS_VALUES = !stl::is_same_v<Value, NullType>;
  static constexpr int WIDEST = sizeof(Key) > sizeof(Value) ? sizeof(Key) : sizeof(Value);
  static constexpr int VECTOR = 16 / WIDEST < LINE ? 16 / WIDEST : LINE;  // items in one store
  static constexpr int LANES = LINE / VECTOR;                             // that write one line
  static constexpr int GROUPS = Shape::THREADS / LANES;

  static_assert(Shape::WHOLE_WARPS && ITEMS < 32, "whole warps, of fewer than 32 items a thread");
  static_assert((PAGE & PAGE - 1) == 0 && PAGE % LINE == 0, "LINE and PAGE are powers of two");
  static_assert(LANES <= WARP_THREADS && RING_ITEMS >= MAX_BINS * LINE);
  static_assert(RING_ITEMS + Shape::THREADS * ITEMS < 1 << 16, "a tally has 16 bits for each");

  using WarpRank = WarpStableRank<STABLE ? ceil_div(MAX_BINS, 4) * 4 : 4>;

  // A tally has a ring's count of items in its upper half, and where its next item goes, before
  // wrapping round, in its lower half. So one addition takes a rank and shows whether it fits.
  static constexpr uint32_t ONE_ITEM = 0x10001;

  // Where a bin's next `items` go, after the `written` ones: to the rest of its open page, and then
  // to new pages, which are consecutive.
  struct alignas(16) Flush {
    uint16_t items, start;  // from this place in the ring on
    uint32_t written, open_slot, new_slot;

    WB_DEVICE uint32_t room() const { return -written % PAGE; }
    WB_DEVICE uint32_t slot_of(uint32_t item) const {
      return item + (item < room() ? open_slot : new_slot - room());
    }
  };

 public:
  struct TempStorage {
    uint32_t tallies[MAX_BINS];
    uint32_t pages[1];
    Flush flushes[MAX_BINS];  // the last one of each bin
    typename WarpRank::TempStorage
        warps[STABLE ? Shape::WARPS : 1];  // counts, and then first tallies
    alignas(16) Key keys[RING_ITEMS];
    alignas(16) Value values[HAS_VALUES ? RING_ITEMS : 1];
  };

  // For 1 to MAX_BINS bins. It ends with a barrier.
  //
  // A bin that is known to be heavy can take over the rings of the next ones, which must then get
  // no items. `spans` has its number of rings, and for each of those others minus the distance back
  // to it.
  WB_DEVICE BlockRingPartition(TempStorage& storage, int bins, const Output& output,
                               const short* spans = nullptr)
      : storage(storage), output(output), spans(spans), bins(bins) {
    for (int bin = Shape::thread(); bin < bins; bin += Shape::THREADS) {
      storage.tallies[bin] = 0;
      storage.flushes[bin] = {};
    }
    if (Shape::thread() == 0) storage.pages[0] = 0;
    __syncthreads();
  }

  // Adds a tile. Bit i of `held` says whether the caller's item i is part of it. Even one that is
  // not must have a valid bin.
  WB_DEVICE void push(const Key (&keys)[ITEMS], const Value (&values)[ITEMS],
                      const uint32_t (&item_bins)[ITEMS], uint32_t held = all_held<ITEMS>()) {
    uint32_t tallies[ITEMS] = {};
    if constexpr (STABLE) {
      rank_stably(item_bins, held, tallies);
    } else if (has_long_runs(item_bins[0])) {
      rank_by_runs(item_bins, held, tallies);
    } else {
      // Adding zero costs less than a branch round each atomic.
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        tallies[i] = atomicAdd(&storage.tallies[item_bins[i]], held >> i & 1 ? ONE_ITEM : 0);
      }
    }
    __syncthreads();
    for (int bin = Shape::thread(); bin < bins; bin += Shape::THREADS) plan_flush<LINE>(bin);
    if constexpr (STABLE) {
      const uint32_t* const firsts = storage.warps[Shape::warp()].counters;
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) tallies[i] = tallies[i] * ONE_ITEM + firsts[item_bins[i]];
    }

    const auto put_at = [&](int i, uint32_t place) {
      storage.keys[place] = keys[i];
      if constexpr (HAS_VALUES) storage.values[place] = values[i];
    };
    const auto put = [&](int i, uint32_t place) { put_at(i, item_bins[i] * ring_items + place); };
    uint32_t highest = 0, overflowing = 0;
#pragma unroll
    for (const uint32_t tally : tallies) highest = max(highest, tally);
    if (__all_sync(ALL_LANES, highest < ring_items << 16) && !spans) {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        uint32_t place = item_bins[i] * ring_items + wrapped(tallies[i] & 0xffff, ring_items);
        // This keeps the sum outside the `if`, which then predicates its stores with no branch.
        asm volatile("" : "+r"(place));
        if (held >> i & 1) put_at(i, place);
      }
    } else {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        const uint32_t capacity = capacity_of(item_bins[i]);
        if (tallies[i] >> 16 >= capacity) {
          overflowing |= 1 << i;
        } else if (held >> i & 1) {
          put(i, wrapped(tallies[i] & 0xffff, capacity));
        }
      }
      overflowing &= held;
    }
    const bool overflows = __syncthreads_or(overflowing);
    write_rings<VECTOR>();
    if (!overflows) return;

    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      if (!(overflowing >> i & 1)) continue;
      const uint32_t item = tallies[i] >> 16;
      const Flush flush = storage.flushes[item_bins[i]];
      if (item >= flush.items) {
        put(i, item - flush.items);
      } else if (!output.counts_only(item_bins[i])) {
        write<1>(item_bins[i], flush, item, keys + i, values + i);
      }
    }
  }

  // Writes out the partial lines, after the last tile. Then `count` is valid.
  WB_DEVICE void finish() {
    __syncthreads();
    for (int bin = Shape::thread(); bin < bins; bin += Shape::THREADS) plan_flush<1>(bin);
    __syncthreads();
    write_rings<1>();
  }

  WB_DEVICE uint32_t count(int bin) const {
    return storage.flushes[bin].written + storage.flushes[bin].items;
  }

 private:
  TempStorage& storage;
  const Output& output;
  const short* const spans;
  const int bins;
  const uint32_t ring_items = RING_ITEMS / LINE / bins * LINE;
  // With few bins, 2^sharing groups of lanes write each ring.
  const int sharing = 31 - __clz(max(GROUPS / bins, 1));

  // For a place below twice the ring's size. The difference wraps to a large number if negative.
  static WB_DEVICE uint32_t wrapped(uint32_t place, uint32_t capacity) {
    return min(place, place - capacity);
  }

  WB_DEVICE uint32_t capacity_of(int bin) const {
    return spans ? spans[bin] * ring_items : ring_items;
  }

  static WB_DEVICE bool has_long_runs(uint32_t bin) {
    return __popc(__ballot_sync(ALL_LANES, __shfl_down_sync(ALL_LANES, bin, 1) != bin)) < 8;
  }

  // Atomics on one counter serialise, so one lane counts each run of neighbours with the same bin.
  WB_DEVICE void rank_by_runs(const uint32_t (&item_bins)[ITEMS], uint32_t held,
                              uint32_t (&tallies)[ITEMS]) {
    const int lane = Shape::lane();
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const uint32_t bin = held >> i & 1 ? item_bins[i] : MAX_BINS;
      const bool is_last = __shfl_down_sync(ALL_LANES, bin, 1) != bin || lane == WARP_THREADS - 1;
      const uint32_t lasts = __ballot_sync(ALL_LANES, is_last);
      const uint32_t rank = lane - (32 - __clz(lasts & ptx::lanes_before()));
      uint32_t first = 0;
      if (is_last && bin < MAX_BINS)
        first = atomicAdd(&storage.tallies[bin], (rank + 1) * ONE_ITEM);
      tallies[i] = shuffle(first, lane + __ffs(lasts >> lane) - 1) + rank * ONE_ITEM;
    }
  }

  // Each warp ranks its own items. A sum over the warps then gives each one's first tally.
  WB_DEVICE void rank_stably(const uint32_t (&item_bins)[ITEMS], uint32_t held,
                             uint32_t (&ranks)[ITEMS]) {
    WarpRank{storage.warps[Shape::warp()]}.rank(item_bins, held, ranks);
    __syncthreads();
    for (int bin = Shape::thread(); bin < bins; bin += Shape::THREADS) {
      uint32_t counts[Shape::WARPS], tally = storage.tallies[bin];
#pragma unroll
      for (int warp = 0; warp < Shape::WARPS; ++warp)
        counts[warp] = storage.warps[warp].counters[bin];
#pragma unroll
      for (int warp = 0; warp < Shape::WARPS; ++warp) {
        storage.warps[warp].counters[bin] = tally;
        tally += WarpRank::count_of(counts[warp]) * ONE_ITEM;
      }
      storage.tallies[bin] = tally;
    }
  }

  // Takes slots for as many whole UNITs as a bin has.
  template <int UNIT>
  WB_DEVICE void plan_flush(int bin) {
    const Flush last = storage.flushes[bin];
    const uint32_t tally = storage.tallies[bin], filled = tally >> 16;
    const uint32_t items = filled / UNIT * UNIT, start = (tally & 0xffff) - filled;
    Flush flush{uint16_t(items), uint16_t(start), last.written + last.items,
                last.slot_of(last.items)};
    if (items > flush.room() && !output.counts_only(bin)) {
      // `bin >> 16` is 0 in disguise. For a fixed address nvcc makes a warp-aggregated atomic,
      // which takes far longer here.
      flush.new_slot =
          PAGE * atomicAdd(&storage.pages[bin >> 16], ceil_div(items - flush.room(), PAGE));
    }
    storage.flushes[bin] = flush;
    const uint32_t capacity = capacity_of(bin);
    // A ring that overflowed will be empty, and the rest of its partial line starts it again.
    storage.tallies[bin] =
        (filled - items) * ONE_ITEM + (filled > capacity ? 0 : wrapped(start + items, capacity));
  }

  // A group of LANES writes STEP items each at a time: a line, but for the last flush.
  template <int STEP>
  WB_DEVICE void write_rings() const {
    const uint32_t lanes = LANES << sharing, first = (Shape::thread() & lanes - 1) * STEP;
    const int step = GROUPS >> sharing;
    if (GROUPS & GROUPS - 1 && Shape::thread() >= step * lanes) return;
#pragma unroll 1
    for (int ring = uint32_t(Shape::thread()) / LANES >> sharing; ring < bins; ring += step) {
      const int bin = spans ? ring + min(int(spans[ring]), 0) : ring, span = spans ? spans[bin] : 1;
      const Flush flush = storage.flushes[bin];
      const uint32_t capacity = span * ring_items;
      const uint32_t end = output.counts_only(bin) ? 0 : min(uint32_t(flush.items), capacity);
#pragma unroll 1
      for (uint32_t item = first + (ring - bin) * lanes * STEP; item < end;
           item += span * lanes * STEP) {
        const uint32_t place = bin * ring_items + wrapped(flush.start + item, capacity);
        write<STEP>(bin, flush, item, storage.keys + place, storage.values + place * HAS_VALUES);
      }
    }
  }

  template <int COUNT, typename T>
  static WB_DEVICE void move(T* to, const T* from) {
    using Word = WidestWord<COUNT * sizeof(T)>;
    *reinterpret_cast<Word*>(to) = *reinterpret_cast<const Word*>(from);
  }

  template <int COUNT>
  WB_DEVICE void write(int bin, const Flush& flush, uint32_t item, const Key* keys,
                       const Value* values) const {
    const uint32_t slot = flush.slot_of(item);
    move<COUNT>(output.keys(slot), keys);
    if constexpr (HAS_VALUES) move<COUNT>(output.values(slot), values);
    if (slot % PAGE == 0) output.opened(slot / PAGE, bin, (flush.written + item) / PAGE);
  }
};

}  // namespace wb
