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
#include <string>
#include <utility>
#include <vector>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace wb::emulator {

int lane;
uint64_t launch_time;
Span static_shared, dynamic_shared, own_stack;
Listener listener;
alignas(1024) unsigned char dynamic_shared_arena[256 << 10];

namespace {

constexpr size_t BLOCKS_IN_FLIGHT = 4;
constexpr size_t STACK_BYTES = 256 << 10;
constexpr size_t GUARD_BYTES = 4 << 10;
constexpr int LONGEST_WAIT = 100'000;  // turns without progress that count as a deadlock
constexpr int LONGEST_WAIT_ALONE = 1'000;

// makecontext starts a fiber, and _longjmp resumes it twenty times faster than swapcontext would.
struct Fiber {
  jmp_buf registers;
  dim3 index;
  std::unique_ptr<unsigned char[]> stack{new unsigned char[STACK_BYTES]};
  const void* polled;
  uint32_t polls, polls_in_a_row;  // the second, of that one address
};

// What a group of lanes gave. Some may go on to meet again before the others have read it.
struct Gathered {
  uint32_t unread;
  uint64_t words[32];
};

struct Warp {
  uint32_t alive, ready, paused, gathering, converging;  // masks of lanes
  uint32_t awaited[32];
  uint64_t given[32];
  std::vector<Gathered> gathered;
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

// Releases the lanes at the earliest call in the code, so that they may catch up with the others.
void release_converged() {
  uint64_t earliest = ~uint64_t(0);
  for (int i = 0; i < 32; ++i) {
    if (warp->converging >> i & 1) earliest = std::min(earliest, warp->given[i]);
  }
  for (int i = 0; i < 32; ++i) {
    if (warp->converging >> i & 1 && warp->given[i] == earliest) warp->ready |= 1u << i;
  }
  for (int i = 0; i < 32; ++i) {
    if (warp->ready >> i & 1) warp->awaited[i] = warp->ready;
  }
  warp->converging &= ~warp->ready;
}

// Resumes a ready lane of the current warp, or else the scheduler.
[[noreturn]] void resume_next() {
  if (!warp->ready && warp->converging) release_converged();
  if (!warp->ready) _longjmp(scheduler, 1);
  const int skip = launch->scramble_lanes ? dice() % 32 : 0;
  lane =
      warp->ready >> skip ? skip + __builtin_ctz(warp->ready >> skip) : __builtin_ctz(warp->ready);
  warp->ready &= ~(1u << lane);
  threadIdx = warp_fibers[lane]->index;
  own_stack = {warp_fibers[lane]->stack.get(), STACK_BYTES};
  _longjmp(warp_fibers[lane]->registers, 1);
}

void suspend() {
  if (listener.before_switch) listener.before_switch();
  if (!_setjmp(warp_fibers[lane]->registers)) resume_next();
}

void release_if_gathered(uint32_t mask) {
  const uint32_t lanes = mask & warp->alive;
  if ((warp->gathering & lanes) != lanes) return;
  for (int i = 0; i < 32; ++i) {
    if (lanes >> i & 1 && warp->awaited[i] != mask) return;
  }
  auto spare = warp->gathered.begin();
  while (spare != warp->gathered.end() && spare->unread) ++spare;
  Gathered& gathered = spare == warp->gathered.end() ? warp->gathered.emplace_back() : *spare;
  gathered.unread = lanes;
  for (int i = 0; i < 32; ++i) gathered.words[i] = lanes >> i & 1 ? warp->given[i] : 0;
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
    Fiber& fiber = block->fibers[thread];
    fiber.index = unflatten(thread, blockDim);
    fiber.polls = fiber.polls_in_a_row = 0;
    Warp& own = block->warps[thread / 32];
    own.ready = own.alive |= 1u << thread % 32;
  }
  block->static_shared.assign(static_shared.size, POISON);
  block->dynamic_shared.assign(dynamic_shared.size, POISON);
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
  std::vector<size_t> order(block->warps.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), dice);
  for (const size_t index : order) {
    run_warp(index);
    if (failure) return;
  }
  if (block->waiting == block->alive) {
    idle_turns = block->waiting = 0;
    block->last_votes = std::exchange(block->votes, 0);
    for (Warp& released : block->warps) released.ready = released.alive;
  } else if (++idle_turns > (launch->only_block < 0 ? LONGEST_WAIT : LONGEST_WAIT_ALONE)) {
    failure = "deadlock: the threads wait for each other, or for a block that has not started";
  }
}

// Moves the block's shared memory to where the kernel looks for it, for that many turns.
void take_turns(int turns) {
  blockIdx = block->index;
  std::copy_n(block->static_shared.data(), static_shared.size, static_shared.begin);
  std::copy_n(block->dynamic_shared.data(), dynamic_shared.size, dynamic_shared.begin);
  for (; turns && block->alive && !failure; --turns) take_turn();
  std::copy_n(static_shared.begin, static_shared.size, block->static_shared.data());
  std::copy_n(dynamic_shared.begin, dynamic_shared.size, block->dynamic_shared.data());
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
  Gathered* own = warp->gathered.data();
  while (!(own->unread >> lane & 1)) ++own;
  own->unread &= ~(1u << lane);
  return own->words;
}

uint32_t converge(const void* place) {
  warp->given[lane] = uintptr_t(place ? place : __builtin_return_address(0));
  warp->converging |= 1u << lane;
  suspend();
  return warp->awaited[lane];
}

void pause() {
  warp->paused |= 1u << lane;
  suspend();
}

void poll(const void* address) {
  Fiber& own = *warp_fibers[lane];
  own.polls_in_a_row = address == std::exchange(own.polled, address) ? own.polls_in_a_row + 1 : 1;
  // A wait on several flags is rare, and to pause would part lanes that count on keeping in step.
  if (own.polls_in_a_row % 16 && ++own.polls % 4096) return;
  if (launch->only_block < 0) idle_turns = 0;  // It may be no wait, so this shows no deadlock.
  pause();
}

void fault(const char* reason) {
  failure = reason;
  _longjmp(scheduler, 1);
}

void unsupported(const char* what) {
  static std::string reason;
  reason = std::string("the emulator cannot run ") + what;  // emulator.py knows these words.
  fault(reason.c_str());
}

const char* run_grid(const Launch& requested, void (*body)(const char*),
                     const void* shared_variable) {
  launch_time = requested.seed;
  launch = &requested;
  thread_body = body;
  gridDim = launch->grid;
  blockDim = launch->block;
  failure = nullptr;
  idle_turns = 0;
  dice.seed(launch->seed);
  static_shared = segment_of(shared_variable);
  dynamic_shared = {dynamic_shared_arena, launch->dynamic_shared_bytes};
  if (dynamic_shared.size + GUARD_BYTES > sizeof(dynamic_shared_arena)) {
    return "it asks for more dynamic shared memory than any GPU has";
  }
  unsigned char* const guard = dynamic_shared.begin + dynamic_shared.size;
  std::fill_n(guard, GUARD_BYTES, POISON);

  std::vector<size_t> pending(launch->only_block < 0 ? volume(gridDim) : 1);
  std::iota(pending.begin(), pending.end(), std::max<int64_t>(launch->only_block, 0));
  std::shuffle(pending.begin(), pending.end(), dice);

  const size_t slots = std::min(BLOCKS_IN_FLIGHT, pending.size());
  for (size_t unfinished = pending.size(); unfinished && !failure;) {
    block = &blocks[dice() % slots];
    if (!block->alive) {
      if (pending.empty()) continue;
      start_block(pending.back());
      pending.pop_back();
    }
    take_turns(1 + dice() % 6);  // Uneven bursts let one block overtake several others.
    unfinished -= !block->alive;
    if (!block->alive && listener.after_block) listener.after_block();
  }
  if (std::count(guard, guard + GUARD_BYTES, POISON) != GUARD_BYTES) {
    failure = "a write past the end of its dynamic shared memory";
  }

  // Fibers that stopped in the middle of a kernel cannot be used again.
  for (Block& stopped : blocks) {
    if (failure) stopped = {};
  }
  return failure;
}

}  // namespace wb::emulator
