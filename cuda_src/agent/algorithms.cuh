// The choices that the device-wide sort and scan offer.
#pragma once

namespace wb {

enum class SortStrategy {
  ONESWEEP,   // a pass over memory for each digit that varies
  HYBRID,     // a pass or two into buckets, which are finished in shared memory
  BLOCK,      // each row is merge-sorted by one block
  ALL_PAIRS,  // each key is compared with every other, by all the SMs at once
};

enum class CarryAlgorithm {
  LOOK_BACK,       // one pass, in which each tile gathers its prefix from those before it
  RUNNING_PREFIX,  // each block carries a total over consecutive tiles, in two passes
};

}  // namespace wb
