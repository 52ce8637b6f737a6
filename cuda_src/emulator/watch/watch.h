// What hooks.cpp tells the tracer and the hazard check. Python uses the three as one library.
#pragma once

#include <scheduler.h>

namespace wb::emulator {

enum Operation : uint8_t { LOAD, STORE, ATOMIC, BARRIER };
enum Memory : int16_t { UNWATCHED = -3, DYNAMIC_SHARED, STATIC_SHARED };  // or a buffer's index

struct Access {
  uint32_t site;  // the offset in the kernel's library that its hook returns to
  Operation operation;
  bool is_word;  // rather than an aggregate, which the GPU moves in several
  bool is_volatile;
  int16_t memory;
  size_t offset, bytes;
  const unsigned char* address;

  bool in_shared() const { return memory == DYNAMIC_SHARED || memory == STATIC_SHARED; }
};

// workbench/trace/tracer.py has the same two structures.
struct Buffer {
  const unsigned char* begin;
  size_t size;
  bool* written;  // for each byte, or null if that is not followed
};

struct Watch {
  const Buffer* buffers;
  size_t buffer_count;
  size_t most_requests;       // to trace; with 0, none is traced
  size_t most_accesses;       // to check for hazards, likewise
  size_t most_checked_bytes;  // of global memory
};

extern Watch watch;

inline uint32_t flatten(dim3 index, dim3 extent) {
  return index.x + extent.x * (index.y + extent.y * index.z);
}
inline uint32_t block_number() { return flatten(blockIdx, gridDim); }
inline uint32_t thread_number() { return flatten(threadIdx, blockDim); }
inline uint32_t block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

// Ends the launch. Python turns the site into a line of source.
[[noreturn]] void fault_at(const char* reason, uint32_t site);

namespace tracer {
void begin();
void access(const Access& access);
void barrier(uint32_t site);
void gather(uint32_t mask);
}  // namespace tracer

namespace hazards {
void begin();
void access(const Access& access);
void barrier();
void gather(uint32_t mask, bool orders_memory);
void fence(bool beyond_block);
void settle();  // before another thread runs
void end_block();
}  // namespace hazards

}  // namespace wb::emulator
