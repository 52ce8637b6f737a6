// Runs a grid on one host thread: every CUDA thread is a fiber, and several blocks are in flight.
//
// A warp runs alone until all its lanes wait at a barrier, so a missing barrier shows as a wrong
// result. Warps and blocks take their turns in an order drawn from the launch's seed.

#include "scheduler.h"

#include <link.h>
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <memory>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace wb::emulator {

int lane;
Span static_shared, dynamic_shared;

namespace {

constexpr size_t BLOCKS_IN_FLIGHT = 4;
constexpr size_t STACK_BYTES = 256 << 10;
constexpr int LONGEST_WAIT = 100'000;  // turns without progress that count as a deadlock
constexpr unsigned char POISON = 0xa5;

// makecontext starts a fiber, and _longjmp resumes it twenty times faster than swapcontext would.
struct Fiber {
  jmp_buf registers;
  dim3 index;
  std::unique_ptr<char[]> stack{new char[STACK_BYTES]};
};

struct Warp {
  uint32_t alive, ready, paused, gathering;  // masks of lanes
  uint32_t awaited[32];
  uint64_t given[32], gathered[32];
};

struct Block {
  dim3 index;
  std::deque<Fiber> fibers;  // kept from launch to launch
  std::vector<Warp> warps;
  std::vector<unsigned char> static_shared, dynamic_shared;
  int alive, waiting, votes, last_votes;
};

Block blocks[BLOCKS_IN_FLIGHT];
jmp_buf scheduler;
const char* failure;
const Launch* launch;
void (*thread_body)(const char*);
std::mt19937_64 dice;
int idle_turns;
Block* block;
Warp* warp;
Fiber* warp_fibers[32];

dim3 unflatten(size_t index, dim3 extent) {
  return {unsigned(index % extent.x), unsigned(index / extent.x % extent.y),
          unsigned(index / extent.x / extent.y)};
}

size_t volume(dim3 extent) { return size_t(extent.x) * extent.y * extent.z; }

// Resumes a ready lane of the current warp, or else the scheduler.
[[noreturn]] void resume_next() {
  if (!warp->ready) _longjmp(scheduler, 1);
  const int skip = launch->scramble_lanes ? dice() % 32 : 0;
  lane =
      warp->ready >> skip ? skip + __builtin_ctz(warp->ready >> skip) : __builtin_ctz(warp->ready);
  warp->ready &= ~(1u << lane);
  threadIdx = warp_fibers[lane]->index;
  _longjmp(warp_fibers[lane]->registers, 1);
}

void suspend() {
  if (!_setjmp(warp_fibers[lane]->registers)) resume_next();
}

void release_if_gathered(uint32_t mask) {
  const uint32_t lanes = mask & warp->alive;
  if ((warp->gathering & lanes) != lanes) return;
  for (int i = 0; i < 32; ++i) {
    if (lanes >> i & 1 && warp->awaited[i] != mask) return;
  }
  for (int i = 0; i < 32; ++i) {
    if (mask >> i & 1) warp->gathered[i] = lanes >> i & 1 ? warp->given[i] : 0;
  }
  warp->gathering &= ~lanes;
  warp->ready |= lanes;
}

void fiber_main() {
  if (!_setjmp(block->fibers.back().registers)) _longjmp(scheduler, 1);
  for (;;) {
    thread_body(launch->arguments);
    warp->alive &= ~(1u << lane);
    --block->alive;
    for (int i = 0; warp->gathering && i < 32; ++i) {
      if (warp->gathering >> i & 1) release_if_gathered(warp->awaited[i]);
    }
    suspend();
  }
}

void add_fiber() {
  const size_t stagger = block->fibers.size() % 64 * 192;  // spreads the stacks over the cache sets
  Fiber& fiber = block->fibers.emplace_back();
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = fiber.stack.get();
  context.uc_stack.ss_size = STACK_BYTES - stagger;
  makecontext(&context, fiber_main, 0);
  if (!_setjmp(scheduler)) setcontext(&context);
}

void start_block(size_t index) {
  const size_t threads = volume(blockDim);
  while (block->fibers.size() < threads) add_fiber();
  block->index = unflatten(index, gridDim);
  block->warps.assign((threads + 31) / 32, {});
  for (size_t thread = 0; thread < threads; ++thread) {
    block->fibers[thread].index = unflatten(thread, blockDim);
    Warp& own = block->warps[thread / 32];
    own.ready = own.alive |= 1u << thread % 32;
  }
  block->static_shared.assign(static_shared.size, POISON);
  // A new vector has no room to spare, so AddressSanitizer sees an access past its end.
  block->dynamic_shared = std::vector(std::max<size_t>(launch->dynamic_shared_bytes, 1), POISON);
  block->alive = threads;
  block->waiting = block->votes = 0;
}

void run_warp(size_t index) {
  warp = &block->warps[index];
  for (int i = 0; i < 32; ++i) {
    if (warp->alive >> i & 1) warp_fibers[i] = &block->fibers[index * 32 + i];
  }
  warp->ready |= std::exchange(warp->paused, 0);
  if (!_setjmp(scheduler)) resume_next();
}

// Runs the block until all its threads have ended, paused or reached the next barrier.
void take_turn() {
  blockIdx = block->index;
  dynamic_shared = {block->dynamic_shared.data(), launch->dynamic_shared_bytes};
  std::copy_n(block->static_shared.data(), static_shared.size, static_shared.begin);

  std::vector<size_t> order(block->warps.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), dice);
  for (const size_t index : order) {
    run_warp(index);
    if (failure) return;
  }
  std::copy_n(static_shared.begin, static_shared.size, block->static_shared.data());

  if (block->waiting == block->alive) {
    idle_turns = block->waiting = 0;
    block->last_votes = std::exchange(block->votes, 0);
    for (Warp& released : block->warps) released.ready = released.alive;
  } else if (++idle_turns > LONGEST_WAIT) {
    failure = "deadlock: the threads wait for each other, or for a block that has not started";
  }
}

// __shared__ means thread_local, which gathers a library's shared variables into one segment that
// can be swapped from block to block.
Span segment_of(const void* variable) {
  Span found{(unsigned char*)variable, 0};
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* data) {
        Span& span = *static_cast<Span*>(data);
        auto* const begin = static_cast<unsigned char*>(library->dlpi_tls_data);
        for (int i = 0; begin && i < library->dlpi_phnum; ++i) {
          const auto& segment = library->dlpi_phdr[i];
          if (segment.p_type == PT_TLS && size_t(span.begin - begin) < segment.p_memsz) {
            span = {begin, segment.p_memsz};
            return 1;
          }
        }
        return 0;
      },
      &found);
  return found;
}

}  // namespace

int barrier(bool vote) {
  block->votes += vote;
  ++block->waiting;
  suspend();
  return block->last_votes;
}

const uint64_t* gather(uint32_t mask, uint64_t word) {
  if (!(mask >> lane & 1)) fault("a lane is missing from the mask of its own warp-level call");
  warp->given[lane] = word;
  warp->awaited[lane] = mask;
  warp->gathering |= 1u << lane;
  release_if_gathered(mask);
  suspend();
  return warp->gathered;
}

void pause() {
  warp->paused |= 1u << lane;
  suspend();
}

void fault(const char* reason) {
  failure = reason;
  _longjmp(scheduler, 1);
}

const char* run_grid(const Launch& requested, void (*body)(const char*),
                     const void* shared_variable) {
  launch = &requested;
  thread_body = body;
  gridDim = launch->grid;
  blockDim = launch->block;
  failure = nullptr;
  idle_turns = 0;
  dice.seed(launch->seed);
  static_shared = segment_of(shared_variable);

  std::vector<size_t> pending(volume(gridDim));
  std::iota(pending.begin(), pending.end(), 0);
  std::shuffle(pending.begin(), pending.end(), dice);

  const size_t slots = std::min(BLOCKS_IN_FLIGHT, pending.size());
  for (size_t unfinished = pending.size(); unfinished && !failure;) {
    block = &blocks[dice() % slots];
    if (!block->alive) {
      if (pending.empty()) continue;
      start_block(pending.back());
      pending.pop_back();
    }
    // Uneven bursts let one block overtake several others.
    for (int turns = 1 + dice() % 6; turns && block->alive && !failure; --turns) {
      take_turn();
    }
    unfinished -= !block->alive;
  }

  // Fibers that stopped in the middle of a kernel cannot be used again.
  for (Block& stopped : blocks) {
    if (failure) stopped = {};
  }
  return failure;
}

}  // namespace wb::emulator
