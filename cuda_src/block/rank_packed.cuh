// The BASIC and MEMOIZE ranks, behind BlockRadixRank in block/radix_rank.cuh.
#pragma once

#include <block/digits.cuh>
#include <block/scan.cuh>

namespace wb {

// How wide a word BASIC and MEMOIZE pack their counters into.
enum class BankSize { FOUR_BYTES, EIGHT_BYTES };

namespace detail {

// Every thread has a 16-bit counter for every digit. Laid out by digit and then by thread, their
// exclusive sum is where each thread's keys of each digit begin. Several digits' counters are
// packed in a word, so that one addition serves them all.
template <typename Shape, int ITEMS, int RADIX_BITS, bool MEMOIZE, ScanAlgorithm SCAN_ALGORITHM,
          BankSize BANK_SIZE>
struct PackedRank {
  static_assert(Shape::THREADS * ITEMS <= 65535, "16-bit counters rank at most 65,535 keys");
  static constexpr Arrangement ARRANGEMENT = Arrangement::BLOCKED;

  using Owned = OwnedDigits<Shape, RADIX_BITS>;
  using Packed = stl::conditional_t<BANK_SIZE == BankSize::EIGHT_BYTES, uint64_t, uint32_t>;
  using Scan = BlockScan<Packed, Shape, SCAN_ALGORITHM>;

  static constexpr int PACKING = sizeof(Packed) / sizeof(uint16_t);
  static constexpr int ROWS = ceil_div(Owned::DIGITS, PACKING);
  // Each thread rakes over this many words. An odd number avoids bank conflicts.
  static constexpr int SEGMENT = ROWS | 1;

  // Counters are only accessed as uint16_t. A whole word of them is copied as bytes.
  using Word = Vector<uint16_t, PACKING>;
  struct Storage {
    Word rows[SEGMENT][Shape::THREADS];
    typename Scan::TempStorage scan;
  };

  static WB_DEVICE uint16_t& counter(Storage& storage, uint32_t digit, int thread) {
    return storage.rows[digit % ROWS][thread].items[digit / ROWS];
  }

  static WB_DEVICE void rank(Storage& storage, const uint32_t (&digits)[ITEMS], int (&ranks)[ITEMS],
                             int (&starts)[Owned::PER_THREAD]) {
    const int thread = Shape::thread();
#pragma unroll
    for (int row = 0; row < SEGMENT; ++row) storage.rows[row][thread] = {};
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) ranks[i] = counter(storage, digits[i], thread)++;
    __syncthreads();
    scan_counters(storage);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) ranks[i] += counter(storage, digits[i], thread);
    Owned::for_each([&](int i, int digit) { starts[i] = counter(storage, digit, 0); });
  }

  static WB_DEVICE void scan_counters(Storage& storage) {
    Word* const segment = &storage.rows[0][0] + Shape::thread() * SEGMENT;
    Packed memo[SEGMENT], sum[1] = {0};
#pragma unroll
    for (int i = 0; i < SEGMENT; ++i) sum[0] += memo[i] = bit_cast<Packed>(segment[i]);
    const Packed totals = Scan(storage.scan).exclusive_scan(sum, 0, Sum{});

    // The digits in each part of the word start after all those in the lower parts.
    Packed prefix = sum[0];
#pragma unroll
    for (int part = 1; part < PACKING; ++part) prefix += totals << (16 * part);
#pragma unroll
    for (int i = 0; i < SEGMENT; ++i) {
      const Packed counts = MEMOIZE ? memo[i] : bit_cast<Packed>(segment[i]);
      memcpy(&segment[i], &prefix, sizeof(prefix));
      prefix += counts;
    }
  }
};

}  // namespace detail
}  // namespace wb
