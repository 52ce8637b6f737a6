// The choices that the block collectives offer.
#pragma once

#include <thread/modifiers.cuh>

namespace wb {

enum class LoadAlgorithm {
  DIRECT,                     // each thread reads its own consecutive items
  STRIPED,                    // coalesced; the items stay striped over the block
  VECTORIZE,                  // DIRECT in words of up to 16 bytes
  TRANSPOSE,                  // STRIPED, then a block-wide exchange to blocked
  WARP_TRANSPOSE,             // WARP_STRIPED, then an exchange within each warp
  WARP_TRANSPOSE_TIMESLICED,  // the same, with the warps taking turns in one warp's storage
  WARP_STRIPED,               // coalesced; the items stay striped over each warp
};

// The loads of the same names, backwards.
enum class StoreAlgorithm {
  DIRECT,
  STRIPED,
  VECTORIZE,
  TRANSPOSE,
  WARP_TRANSPOSE,
  WARP_TRANSPOSE_TIMESLICED,
};

enum class ScanAlgorithm {
  RAKING,          // one warp rakes over all the threads' totals in shared memory
  RAKING_MEMOIZE,  // the same, keeping them in registers between its two sweeps
  WARP_SCANS,      // every warp scans by shuffles, then adds the totals of the warps before it
};

enum class RankAlgorithm {
  BASIC,                   // a 16-bit counter for each thread and digit
  MEMOIZE,                 // the same, keeping the counters in registers while they are scanned
  MATCH,                   // a counter for each warp and digit; ballots find equal digits
  MATCH_EARLY_COUNTS_ANY,  // counts by atomics first, then places by ballots
  MATCH_EARLY_COUNTS_ATOMIC_OR,  // the same, finding equal digits by atomicOr
  ATOMIC,                        // counts and places by atomics, then checks the order
};

// How wide a word BASIC and MEMOIZE pack their counters into.
enum class BankSize { FOUR_BYTES, EIGHT_BYTES };

}  // namespace wb
