// The cache operator that a load or a store of global memory carries.
#pragma once

#include <thread/config.cuh>

namespace wb {

enum class LoadModifier {
  DEFAULT,   // the compiler's choice
  CA,        // cache at all levels
  CG,        // cache in L2, not in L1
  CS,        // streaming: likely read once, so evict first
  CV,        // fetch again rather than trust a cached line
  LDG,       // through the read-only cache; the kernel must not write the data
  VOLATILE,  // never merged or dropped; the one modifier that also suits shared memory
};

// The instruction for each but DEFAULT. thread/ptx.cuh makes functions of them.
#define WB_LOAD_INSTRUCTIONS(X) \
  X(CA, "ld.global.ca");        \
  X(CG, "ld.global.cg");        \
  X(CS, "ld.global.cs");        \
  X(CV, "ld.global.cv");        \
  X(LDG, "ld.global.nc");       \
  X(VOLATILE, "ld.volatile")

enum class StoreModifier {
  DEFAULT,   // the compiler's choice
  WB,        // write back
  CG,        // cache in L2, not in L1
  CS,        // streaming: evict first
  WT,        // write through
  VOLATILE,  // never merged or dropped; the one modifier that also suits shared memory
};

#define WB_STORE_INSTRUCTIONS(X) \
  X(WB, "st.global.wb");         \
  X(CG, "st.global.cg");         \
  X(CS, "st.global.cs");         \
  X(WT, "st.global.wt");         \
  X(VOLATILE, "st.volatile")

}  // namespace wb
