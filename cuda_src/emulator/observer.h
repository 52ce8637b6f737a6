// What watch/ must be told, because the compiler's instrumentation does not report it.
// Without WB_WATCHED all of it compiles to nothing.
#pragma once

#include "scheduler.h"

namespace wb::emulator {

#ifdef WB_WATCHED
void observe_barrier();
// Shuffles and votes make lanes meet too, but only __syncwarp promises to order their memory.
void observe_gather(uint32_t mask, bool orders_memory);
void observe_fence(bool beyond_block);
// The read and the write between these two are one atomic access.
void begin_atomic(const void* address, size_t bytes);
void end_atomic();
#else
inline void observe_barrier() {}
inline void observe_gather(uint32_t, bool) {}
inline void observe_fence(bool) {}
inline void begin_atomic(const void*, size_t) {}
inline void end_atomic() {}
#endif

}  // namespace wb::emulator
