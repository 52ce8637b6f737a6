// Turns the offsets of ragged segments into head flags: a bit for each item that starts a segment.
//
// A tile then finds its segments in a few words, however many empty ones lie among them. And any
// set of flags cuts the array into disjoint segments, so bad offsets cannot make two blocks write
// to one place.
#pragma once

#include <device/grid.cuh>

namespace wb {

// It starts as zeros. workbench/operations/offsets.py makes room for it.
struct HeadFlags {
  static constexpr int GROUP = 32 * WARP_THREADS;

  uint32_t* items;
  uint32_t* groups;  // a bit for each GROUP items that have a head, to cross a long segment quickly
  uint64_t* bounds;  // the first offset and the last
};

// Reads the flags. Each item outside the bounds counts as a segment of its own.
struct Heads {
  const HeadFlags& flags;
  const uint64_t first = flags.bounds[0], last = flags.bounds[1];

  // Which of the 32 items from `position` on lie outside the bounds.
  WB_DEVICE uint32_t outside(uint64_t position) const {
    const auto before = [&](uint64_t end) {
      return uint32_t((1ull << min(max(end, position) - position, uint64_t(32))) - 1);
    };
    return before(first) | ~before(last);
  }

  // Which of them are heads.
  WB_DEVICE uint32_t from(uint64_t position) const {
    if (position >= last) return ~0u;
    const uint32_t* const words = flags.items + position / 32;
    return (uint64_t(words[1]) << 32 | words[0]) >> position % 32 | outside(position);
  }

  // The first head from `position` on, or `limit` if there is none before that. A whole warp calls.
  WB_DEVICE uint64_t next(uint64_t position, uint64_t limit) const {
    if (position < first || position >= last) return position;
    limit = min(limit, last);
    const uint64_t next_group = position / HeadFlags::GROUP + 1;
    const uint64_t near = min(next_group * HeadFlags::GROUP, limit);
    const uint64_t head = first_set(flags.items, position, near);
    if (head < near || near == limit) return head;
    const uint64_t group = first_set(flags.groups, next_group, ceil_div(limit, HeadFlags::GROUP));
    return first_set(flags.items, group * HeadFlags::GROUP, limit);
  }

 private:
  // The first bit that is set from `begin` up to `end`, or else `end`. Each lane reads a word.
  static WB_DEVICE uint64_t first_set(const uint32_t* words, uint64_t begin, uint64_t end) {
    for (uint64_t row = begin / 32 * 32; row < end; row += 32 * WARP_THREADS) {
      const uint64_t own = row + 32 * ptx::lane_id();
      const uint32_t word = own < end ? words[own / 32] & ~0u << (own < begin ? begin % 32 : 0) : 0;
      if (const uint32_t lanes = __ballot_sync(ALL_LANES, word)) {
        return min(shuffle(own + __ffs(word) - 1, __ffs(lanes) - 1), end);
      }
    }
    return end;
  }
};

}  // namespace wb

// `offsets` has `count` integers of 4 or 8 bytes, into an array of `length` items.
extern "C" __global__ void mark_heads(wb::HeadFlags flags, const void* offsets, int offset_bytes,
                                      uint64_t count, uint64_t length) {
  const auto offset = [&](uint64_t i) {
    return min(offset_bytes == 8 ? static_cast<const uint64_t*>(offsets)[i]
                                 : static_cast<const uint32_t*>(offsets)[i],
               length);
  };
  // Atomics on one word serialise, so a thread merges the bits of several neighbouring offsets, and
  // a group's bit is left to the first offset in it.
  constexpr int ITEMS = 8;
  wb::for_each_in_grid(wb::ceil_div(count, ITEMS), [&](uint64_t run) {
    uint64_t own[ITEMS], earlier = run ? offset(run * ITEMS - 1) : ~uint64_t(0);
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) own[i] = offset(min(run * ITEMS + i, count - 1));
    uint32_t bits = 0;
#pragma unroll
    for (int i = 0; i < ITEMS; earlier = own[i++]) {
      bits |= uint32_t(own[i] != earlier) << own[i] % 32;
      if (bits && (i + 1 == ITEMS || own[(i + 1) % ITEMS] / 32 != own[i] / 32)) {
        atomicOr(flags.items + own[i] / 32, bits);
        bits = 0;
      }
      const uint64_t group = own[i] / flags.GROUP;
      if (group != earlier / flags.GROUP) atomicOr(flags.groups + group / 32, 1u << group % 32);
    }
    if (run == 0) flags.bounds[0] = own[0];
    if (run * ITEMS + ITEMS >= count) flags.bounds[1] = own[ITEMS - 1];
  });
}
