// What the scheduler offers to a kernel that was compiled for the host.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "vectors.h"

// Those of the thread that is running; the scheduler sets them at each switch.
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace wb::emulator {

constexpr unsigned char POISON = 0xa5;  // what every byte of shared memory starts as

struct Span {
  unsigned char* begin;
  size_t size;
};

extern int lane;
extern uint64_t launch_time;                // what the clock shows throughout a launch: its seed
extern Span static_shared, dynamic_shared;  // of the block that is running
extern Span own_stack;

// Whoever watches a launch is told of these.
struct Listener {
  void (*before_switch)();
  void (*after_block)();
};
extern Listener listener;

// Where dynamic shared memory starts, for every block: `extern __shared__` names one address.
extern unsigned char dynamic_shared_arena[256 << 10];

// workbench/runtime/emulator.py has the same structure.
struct Launch {
  dim3 grid, block;
  size_t dynamic_shared_bytes;
  const char* arguments;  // packed with their natural alignment, as for the driver
  uint64_t seed;          // decides the order of blocks and of warps
  bool scramble_lanes;    // and that of a warp's lanes, which otherwise run from 0 to 31
  int64_t only_block;     // the one to run, or -1 for all
};

// Runs `thread_body` as every thread of the grid. `shared_variable` is any one of the kernel's
// __shared__ variables. Returns null, or why the launch failed.
const char* run_grid(const Launch& launch, void (*thread_body)(const char* arguments),
                     const void* shared_variable);

// Waits for the whole block, and returns how many of its threads voted.
int barrier(bool vote);

// Waits for the lanes in `mask`, and returns the words that they gave, by lane.
const uint64_t* gather(uint32_t mask, uint64_t word);

// The lanes that reach this same place in the code, once no other lane of the warp can run.
// By default that is the caller's.
uint32_t converge(const void* place = nullptr);

// Lets every other thread and block run.
void pause();

// Tells of a read that may be part of a wait for another thread, and pauses if it seems to be.
void poll(const void* address);

// Ends the launch.
[[noreturn]] void fault(const char* reason);

// Ends it at something that a GPU can do and the emulator cannot.
[[noreturn]] void unsupported(const char* what);

}  // namespace wb::emulator
