// Turns what the histogram found in a segment into the fewest steps that sort it.
#pragma once

#include <device/sort/onesweep/schedule.cuh>
#include <thread/operators.cuh>
#include <thread/scan.cuh>
#include <warp/scan.cuh>

namespace wb {

// How many digits the radix keys from `low` to `high` have once `base` is subtracted. So small
// integers of both signs, which differ in every bit, sort in a pass or two. The base is zero below
// the top digit, so the histograms need no recount: the top one is only rotated.
struct DigitSpan {
  int digits;
  uint64_t base;

  static WB_DEVICE DigitSpan of(uint64_t low, uint64_t high) {
    int shift = 0;
    while ((high >> shift) - (low >> shift) >= RADIX) shift += DIGIT_BITS;
    return {shift / DIGIT_BITS + 1, low >> shift << shift};
  }
};

// Turns one digit's histogram into its inclusive sum, and says if the digit varies. A warp calls.
template <typename Offset>
WB_DEVICE bool scan_digit(Offset* counts, uint32_t rotation, Offset total) {
  constexpr int ITEMS = RADIX / WARP_THREADS;
  const int first = ptx::lane_id() * ITEMS;
  Offset items[ITEMS];
  bool constant = false;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    items[i] = ptx::Relaxed::load(counts + (first + i + rotation) % RADIX);
    constant |= items[i] == total;
  }
  const Offset before = WarpScan<Offset>().exclusive_scan(thread_reduce(items, Sum{}), 0, Sum{});
  items[0] += before;
  thread_inclusive_scan(items, Sum{});
  __syncwarp();
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) counts[first + i] = items[i];
  return !__any_sync(ALL_LANES, constant);
}

// Plans a segment whose tiles have all been counted, so that its items end in OUTPUT.
// The whole block calls, with a flag for each digit in shared memory.
template <typename Shape, bool ARGSORT, typename Offset, int DIGITS>
__device__ void plan_segment(Segment<Offset, DIGITS>& segment, Progress& progress,
                             bool (&varies)[DIGITS]) {
  const volatile SegmentHeader& found = segment;
  const bool ascending = !found.not_ascending, descending = !found.not_descending;
  const DigitSpan span = DigitSpan::of(~found.inverted_low, found.high);
  for (int digit = Shape::warp(); digit < span.digits; digit += Shape::WARPS) {
    const uint32_t rotation = span.base >> (digit * DIGIT_BITS) & (RADIX - 1);
    const bool result = scan_digit(segment.digit_ends[digit], rotation, Offset(segment.count));
    if (Shape::lane() == 0) varies[digit] = result;
  }
  __syncthreads();
  if (Shape::thread() != 0) return;

  int count = 0;
  if (!ascending && descending) segment.steps[count++] = REVERSE_STEP;
  for (int digit = 0; !ascending && !descending && digit < span.digits; ++digit) {
    if (varies[digit]) segment.steps[count++] = digit;
  }
  // Steps alternate between two buffers. If they would end in the wrong one, add a copy. It takes a
  // step to write an argsort's indices.
  if (count == 0 && (ARGSORT || segment.source == Buffer::INPUT))
    segment.steps[count++] = COPY_STEP;
  if (segment.source == Buffer::OUTPUT && count % 2) segment.steps[count++] = COPY_STEP;
  segment.step_count = count;
  segment.base = span.base;
  atomicMax(&progress.longest_plan, uint32_t(count));
}

}  // namespace wb
