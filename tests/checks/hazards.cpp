// Finds races in shared memory, and reads of global memory that was never written, whether or not
// they do harm in this run.
//
// -fsanitize=thread makes the compiler call __tsan_read4 and its kin before every access. Two
// accesses to a byte race unless both read, both are atomic, or a barrier lies between them.

#define WB_TRACE
#include <dlfcn.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <vector>

#include "observer.h"

namespace wb::emulator {
namespace {

enum Operation { READ, WRITE, ATOMIC };

struct Access {
  uint32_t phase;  // barriers passed, from 1; 0 stands for no access
  uint32_t thread, syncwarps;
  uint32_t site;  // the low half of the caller's address
};

// Any number of reads may be unordered. Two are enough, if they are of different warps if possible.
using History = Access[3][2];

struct Thread {
  uint32_t phase = 1;
  uint32_t syncwarps_seen[32] = {};  // that each lane of the warp had passed when they last met
};

struct Byte {
  History history;
};

struct Block {
  std::vector<Thread> threads{size_t(blockDim.x) * blockDim.y * blockDim.z};
  std::vector<Byte> bytes{static_shared.size + dynamic_shared.size};
};

// watchful_emulators.py has the same structure.
struct Buffer {
  const unsigned char* begin;
  size_t size;
  bool* written;  // for each byte
};

std::map<uint32_t, Block> blocks;
std::vector<Buffer> buffers;
bool in_atomic;

uint32_t flatten(dim3 index, dim3 extent) {
  return index.x + extent.x * (index.y + extent.y * index.z);
}

uint32_t thread_number() { return flatten(threadIdx, blockDim); }
Block& own_block() { return blocks[flatten(blockIdx, gridDim)]; }
Thread& own_thread() { return own_block().threads[thread_number()]; }

bool is_before(const Access& earlier, const Access& now, const Thread& own) {
  if (earlier.phase < now.phase || earlier.thread == now.thread) return true;
  return earlier.thread / 32 == now.thread / 32 &&
         earlier.syncwarps < own.syncwarps_seen[earlier.thread % 32];
}

char message[96];

// Its place in the library, for addr2line. A return address follows its call.
uint32_t place_of(uint32_t site, const void* any_site) {
  Dl_info library;
  dladdr(any_site, &library);
  return site - uintptr_t(library.dli_fbase) - 1;
}

[[noreturn]] void report(const Access& earlier, const Access& now, const void* site) {
  snprintf(message, sizeof(message), "a race in shared memory: thread %u at %#x, thread %u at %#x",
           earlier.thread, place_of(earlier.site, site), now.thread, place_of(now.site, site));
  fault(message);
}

void observe_global(const void* site, Operation operation, const void* address, size_t bytes) {
  for (const Buffer& buffer : buffers) {
    const size_t offset = static_cast<const unsigned char*>(address) - buffer.begin;
    if (offset >= buffer.size) continue;
    if (offset + bytes > buffer.size) fault("an access past the end of a buffer");
    if (operation == WRITE) {
      memset(buffer.written + offset, true, bytes);
    } else if (memchr(buffer.written + offset, false, bytes)) {
      snprintf(message, sizeof(message), "a read of memory that was never written, at %#x",
               place_of(uintptr_t(site), site));
      fault(message);
    }
  }
}

void observe(const void* site, Operation operation, const void* address, size_t bytes) {
  if (in_atomic) return;
  size_t offset = static_cast<const unsigned char*>(address) - dynamic_shared.begin;
  if (offset < sizeof(dynamic_shared_arena) && offset + bytes > dynamic_shared.size) {
    fault("an access past the end of dynamic shared memory");
  }
  if (offset >= dynamic_shared.size) {
    offset = static_cast<const unsigned char*>(address) - static_shared.begin;
    if (offset >= static_shared.size) return observe_global(site, operation, address, bytes);
    offset += dynamic_shared.size;
  }
  Block& block = own_block();
  const Thread& own = block.threads[thread_number()];
  const Access now{own.phase, thread_number(), own.syncwarps_seen[lane], uint32_t(uintptr_t(site))};
  if (offset + bytes > block.bytes.size()) fault("an access past the end of shared memory");

  for (size_t i = offset; i < offset + bytes; ++i) {
    History& history = block.bytes[i].history;
    for (const Operation other : {READ, WRITE, ATOMIC}) {
      if (other == operation && operation != WRITE) continue;
      for (const Access& earlier : history[other]) {
        if (!is_before(earlier, now, own)) report(earlier, now, site);
      }
    }
    auto& [first, second] = history[operation];
    if (is_before(first, now, own)) {
      first = now;
    } else if (second.phase < now.phase || second.thread / 32 == first.thread / 32) {
      second = now;
    }
  }
}

}  // namespace

#define WB_CALLER __builtin_return_address(0)

void observe_barrier() { ++own_thread().phase; }
void observe_gather(uint32_t) {}

void begin_atomic(const void* address, size_t bytes) {
  observe(WB_CALLER, ATOMIC, address, bytes);
  in_atomic = true;
}

void end_atomic() { in_atomic = false; }

extern "C" {

void wb_hazards_begin(const Buffer* table, size_t count) {
  blocks.clear();
  buffers.assign(table, table + count);
}

void wb_ordering_syncwarp(unsigned mask) {
  uint32_t* const seen = own_thread().syncwarps_seen;
  const uint64_t* passed = gather(mask, seen[lane] + 1);
  for (int i = 0; i < 32; ++i) {
    if (mask >> i & 1 && passed[i]) seen[i] = passed[i];
  }
}

void* wb_traced_memcpy(void* target, const void* source, size_t bytes) {
  observe(WB_CALLER, READ, source, bytes);
  observe(WB_CALLER, WRITE, target, bytes);
  return memcpy(target, source, bytes);
}

void* wb_traced_memset(void* target, int byte, size_t bytes) {
  observe(WB_CALLER, WRITE, target, bytes);
  return memset(target, byte, bytes);
}

#define WB_HOOKS(prefix, n)                                                                \
  void __tsan_##prefix##read##n(const void* place) { observe(WB_CALLER, READ, place, n); } \
  void __tsan_##prefix##write##n(const void* place) { observe(WB_CALLER, WRITE, place, n); }
#define WB_WORD_HOOKS(n) WB_HOOKS(, n) WB_HOOKS(unaligned_, n)
WB_WORD_HOOKS(1)
WB_WORD_HOOKS(2)
WB_WORD_HOOKS(4)
WB_WORD_HOOKS(8)
WB_WORD_HOOKS(16)

void __tsan_read_range(const void* place, size_t n) { observe(WB_CALLER, READ, place, n); }
void __tsan_write_range(const void* place, size_t n) { observe(WB_CALLER, WRITE, place, n); }
void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}

}  // extern "C"
}  // namespace wb::emulator
