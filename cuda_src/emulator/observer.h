// What a trace must be told, because the compiler's instrumentation does not report it.
// Without WB_TRACE all of it compiles to nothing.
#pragma once

#include "scheduler.h"

namespace wb::emulator {

#ifdef WB_TRACE
void observe_barrier();
void observe_gather(uint32_t mask);
// The read and the write between these two are one atomic access.
void begin_atomic(const void* address, size_t bytes);
void end_atomic();
#else
inline void observe_barrier() {}
inline void observe_gather(uint32_t) {}
inline void begin_atomic(const void*, size_t) {}
inline void end_atomic() {}
#endif

}  // namespace wb::emulator
