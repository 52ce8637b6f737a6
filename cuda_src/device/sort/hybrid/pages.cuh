// How the sample sort keeps its buckets: as lists of pages, so that none need be counted in
// advance.
#pragma once

#include <block/for_each.cuh>
#include <device/sort/sort_data.cuh>

namespace wb {

// The memory that pages lie in. Its first `borrowed_slots` are those of the sort's own output,
// which saves a copy's worth of scratch. The others are in the scratch, whose pointers are offset
// so that a slot indexes them directly.
template <typename Data>
struct PagePool {
  using Key = typename Data::Key;
  using Value = typename Data::Value;
  using Offset = typename Data::Offset;

  Key *borrowed_keys, *scratch_keys;
  Value *borrowed_values, *scratch_values;
  Offset borrowed_slots;

  WB_DEVICE Key* keys(Offset slot) const {
    return (slot < borrowed_slots ? borrowed_keys : scratch_keys) + slot;
  }
  WB_DEVICE Value* values(Offset slot) const {
    return (slot < borrowed_slots ? borrowed_values : scratch_values) + slot;
  }
};

// A list has an entry for each page: the slot of its last item, which says both where the page is
// and how full. With no entries it stands for a dense array of `dense_items`.
template <typename Offset, int PAGE>
struct PageList {
  const Offset* entries;
  Offset dense_items;

  WB_DEVICE Offset last_slot(uint32_t page) const {
    return entries ? entries[page] : min(Offset(page + 1) * PAGE, dense_items) - 1;
  }
};

// A warp's part of a tile, as ITEMS rows of 32 slots. Lane i knows where row i is. The whole warp
// makes every call.
template <typename Offset, int PAGE, int ITEMS>
struct PagedRows {
  static constexpr int PAGE_ROWS = PAGE / WARP_THREADS;
  // RUN consecutive rows always share a page.
  static constexpr int RUN = (ITEMS & -ITEMS) < PAGE_ROWS ? ITEMS & -ITEMS : PAGE_ROWS;

  Offset first_slot;  // of the lane's row
  uint32_t held;      // Bit i says whether row i has an item for this lane.

  // If each lane's `first` numbers the first item of its row, gives that of the caller's item in
  // row i.
  template <typename Number>
  static WB_DEVICE Number number(Number first, int i) {
    return shuffle(first, i / RUN * RUN) + ptx::lane_id() + i % RUN * WARP_THREADS;
  }

  // The slots of the caller's items. They are found ahead of the loads, since nvcc waits at once
  // for a load that lies between two shuffles.
  struct Slots {
    Offset firsts[ITEMS / RUN];
    uint32_t held;

    // `at(slot)` gives an item's address. Items that the caller does not hold become 0.
    template <typename T, typename At>
    WB_DEVICE void load(T (&items)[ITEMS], At at) const {
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) {
        const T* const item = at(firsts[i / RUN]) + i % RUN * WARP_THREADS;
        items[i] = held >> i & 1 ? *item : 0;
      }
    }
  };

  WB_DEVICE Slots slots() const {
    Slots slots{{}, held};
#pragma unroll
    for (int row = 0; row < ITEMS; row += RUN) slots.firsts[row / RUN] = number(first_slot, row);
    return slots;
  }

  // Starts to bring the rows into L2.
  template <typename At>
  WB_DEVICE void prefetch(At at) const {
    const auto* const row = at(first_slot);
    if (!(shuffle(held, 0) >> ptx::lane_id() & 1)) return;
#pragma unroll
    for (int i = 0; i < WARP_THREADS; i += 128 / sizeof(*row)) ptx::prefetch(row + i);
  }

  // Calls visit(i, number) for each item that the caller holds, with `first` as in `number`.
  template <typename Number, typename Visit>
  WB_DEVICE void for_each(Number first, Visit visit) const {
    if (!__any_sync(ALL_LANES, held)) return;
#pragma unroll
    for (int row = 0; row < ITEMS; row += RUN) {
      const Number run = number(first, row);
#pragma unroll
      for (int i = 0; i < RUN; ++i) {
        if (held >> row + i & 1) visit(row + i, run + i * WARP_THREADS);
      }
    }
  }
};

// A tile that is made of listed pages, in a warp-striped arrangement. A partial page leaves a hole.
// Making one starts to read the list, and `rows` waits for it.
template <typename Offset, int PAGE, typename Shape, int ITEMS>
struct PagedTile {
  using Rows = PagedRows<Offset, PAGE, ITEMS>;
  static constexpr int SLOTS = Shape::THREADS * ITEMS;

  uint32_t page, place;  // of the lane's row: among the tile's list, and in that page
  Offset last_slot;

  // Tile `number` of the list's `pages`, at least one, from `first_page` on. Rows that lie beyond
  // them are placed after the end of the last.
  WB_DEVICE PagedTile(PageList<Offset, PAGE> list, uint32_t first_page, uint32_t pages,
                      uint32_t number = 0) {
    const uint32_t row = (number * Shape::WARPS + Shape::warp()) * ITEMS + Shape::lane();
    const bool exists = Shape::lane() < ITEMS && row / Rows::PAGE_ROWS < pages;
    page = first_page + (exists ? row / Rows::PAGE_ROWS : pages - 1);
    place = exists ? row % Rows::PAGE_ROWS * WARP_THREADS : PAGE;
    last_slot = list.last_slot(page);
  }

  WB_DEVICE Rows rows() const {
    const int items = int(last_slot % PAGE) + 1 - int(place);
    uint32_t held = __ballot_sync(ALL_LANES, items >= WARP_THREADS);
    for (uint32_t partial = __ballot_sync(ALL_LANES, items > 0) & ~held; partial;
         partial &= partial - 1) {
      const int row = __ffs(partial) - 1;
      held |= uint32_t(Shape::lane() < shuffle(items, row)) << row;
    }
    return {last_slot / PAGE * PAGE + place, held};
  }
};

// The same with each item's index among those of all the pages, for which holes do not count.
template <typename Offset, int PAGE, typename Shape, int ITEMS>
struct IndexedTile {
  PagedRows<Offset, PAGE, ITEMS> rows;
  Offset first_index;  // of the lane's row

  // By entry of the list, `positions` has `origin` plus the index of the page's first item.
  WB_DEVICE IndexedTile(const PagedTile<Offset, PAGE, Shape, ITEMS>& tile, const Offset* positions,
                        Offset origin)
      : first_index(positions[tile.page] - origin + tile.place) {
    rows = tile.rows();
  }

  template <typename T, typename At>
  WB_DEVICE void load(T (&items)[ITEMS], At at) const {
    if (__any_sync(ALL_LANES, rows.held)) rows.slots().load(items, at);
  }

  // Calls visit(i, index) for each item that the caller holds.
  template <typename Visit>
  WB_DEVICE void for_each(Visit visit) const {
    rows.for_each(first_index, visit);
  }

  // From the addresses `at(slot)` to the addresses `to(index)`.
  template <typename T, typename At, typename To>
  WB_DEVICE void copy(At at, To to) const {
    T items[ITEMS] = {};
    load(items, at);
    for_each([&](int i, Offset index) { *to(index) = items[i]; });
  }
};

}  // namespace wb
