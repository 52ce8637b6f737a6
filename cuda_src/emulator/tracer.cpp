// Gathers a kernel's memory accesses into the requests that its warps would make.
//
// -fsanitize=thread makes the compiler call __tsan_read4 and its kin before every access. Lanes
// share a request when they reach the same call site for the nth time since they last met.

#define WB_TRACE
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <map>
#include <tuple>
#include <vector>

#include "observer.h"

namespace wb::emulator {
namespace {

enum Operation : uint8_t { LOAD, STORE, ATOMIC, BARRIER };
enum Memory : int16_t { UNTRACED = -3, DYNAMIC_SHARED, STATIC_SHARED };  // or a buffer's index

// workbench/trace/instructions.py has the same structure.
struct Request {
  uint32_t block, warp, phase;  // A phase ends at a barrier.
  uint32_t site;                // the caller's offset in its library
  uint32_t lanes, bytes;
  int16_t memory;
  Operation operation;
  bool is_word;  // rather than an aggregate, which the GPU moves in several
  uint32_t offsets[32];
};

struct TimedRequest : Request {
  uint64_t clock;
};
using Requests = std::list<TimedRequest>;

struct Lane {
  uint32_t phase = 0;
  uint64_t clock = 0;  // advances whenever the lane meets others, and agrees with theirs
  std::map<const void*, uint32_t> visits;
  Requests::iterator latest;
};

struct Warp {
  Requests requests{1};  // after a blank one that every lane starts from
  std::map<std::tuple<uint32_t, uint64_t, const void*, uint32_t, int>, Requests::iterator> known;
  Lane lanes[32];

  Warp() {
    for (Lane& starting : lanes) starting.latest = requests.begin();
  }
};

std::map<std::pair<uint32_t, uint32_t>, Warp> warps;
std::vector<Span> buffers;
size_t request_count, request_limit;
bool in_atomic;

uint32_t flatten(dim3 index, dim3 extent) {
  return index.x + extent.x * (index.y + extent.y * index.z);
}

std::pair<uint32_t, uint32_t> current_warp() {
  return {flatten(blockIdx, gridDim), flatten(threadIdx, blockDim) / 32};
}

void record(const void* site, Request access, uint32_t offset) {
  Warp& warp = warps[current_warp()];
  Lane& own = warp.lanes[lane];
  const auto [entry, is_new] =
      warp.known.try_emplace({own.phase, own.clock, site, own.visits[site]++, access.memory});
  if (is_new) {
    if (++request_count > request_limit) fault("it makes too many memory requests to trace");
    Dl_info library;
    static std::map<const void*, uint32_t> offset_of_site;
    auto [place, is_new_site] = offset_of_site.try_emplace(site);
    if (is_new_site && dladdr(site, &library)) {
      place->second = uintptr_t(site) - uintptr_t(library.dli_fbase);
    }
    std::tie(access.block, access.warp) = current_warp();
    access.phase = own.phase;
    access.site = place->second;
    entry->second = warp.requests.insert(std::next(own.latest), {access, own.clock});
  }
  own.latest = entry->second;
  own.latest->lanes |= 1u << lane;
  own.latest->offsets[lane] = offset;
}

void observe(const void* site, Operation operation, const void* address, size_t bytes,
             bool is_word) {
  if (in_atomic) return;
  Request access{};
  access.memory = UNTRACED;
  size_t offset = 0;
  const auto look_in = [&](Span span, int memory) {
    const size_t distance = static_cast<const unsigned char*>(address) - span.begin;
    if (distance < span.size) access.memory = memory, offset = distance;
  };
  look_in(static_shared, STATIC_SHARED);
  look_in(dynamic_shared, DYNAMIC_SHARED);
  for (size_t i = 0; i < buffers.size(); ++i) look_in(buffers[i], i);
  if (access.memory == UNTRACED || !bytes) return;
  access.operation = operation;
  access.bytes = bytes;
  access.is_word = is_word;
  record(site, access, offset);
}

}  // namespace

#define WB_CALLER __builtin_return_address(0)

void observe_barrier() {
  Request barrier{};
  barrier.memory = UNTRACED;
  barrier.operation = BARRIER;
  Lane& own = warps[current_warp()].lanes[lane];
  own.clock = ~uint64_t(0);  // Lanes meet here whatever their clocks were.
  record(WB_CALLER, barrier, 0);
  ++own.phase;
  own.clock = 0;
  own.visits.clear();
}

void observe_gather(uint32_t mask) {
  Lane& own = warps[current_warp()].lanes[lane];
  const uint64_t* clocks = gather(mask, own.clock);
  for (int i = 0; i < 32; ++i) {
    if (mask >> i & 1) own.clock = std::max(own.clock, clocks[i]);
  }
  ++own.clock;
  own.visits.clear();
}

void begin_atomic(const void* address, size_t bytes) {
  observe(WB_CALLER, ATOMIC, address, bytes, true);
  in_atomic = true;
}

void end_atomic() { in_atomic = false; }

extern "C" {

void wb_trace_begin(const Span* traced_buffers, size_t buffer_count, size_t limit) {
  warps.clear();
  buffers.assign(traced_buffers, traced_buffers + buffer_count);
  request_count = 0;
  request_limit = limit;
  in_atomic = false;
}

size_t wb_trace_size() { return request_count; }

// Hands over the requests, by block, then by warp, then in program order.
void wb_trace_end(Request* requests) {
  for (auto& [index, warp] : warps) {
    warp.requests.pop_front();
    warp.requests.sort([](const TimedRequest& a, const TimedRequest& b) {
      return std::tie(a.phase, a.clock) < std::tie(b.phase, b.clock);
    });
    requests = std::copy(warp.requests.begin(), warp.requests.end(), requests);
  }
  warps.clear();
}

void* wb_traced_memcpy(void* target, const void* source, size_t bytes) {
  observe(WB_CALLER, LOAD, source, bytes, false);
  observe(static_cast<char*>(WB_CALLER) - 1, STORE, target, bytes, false);
  return memcpy(target, source, bytes);
}

void* wb_traced_memset(void* target, int byte, size_t bytes) {
  observe(WB_CALLER, STORE, target, bytes, false);
  return memset(target, byte, bytes);
}

#define WB_HOOKS(prefix, bytes, is_word)                    \
  void __tsan_##prefix##read##bytes(const void* address) {  \
    observe(WB_CALLER, LOAD, address, bytes, is_word);      \
  }                                                         \
  void __tsan_##prefix##write##bytes(const void* address) { \
    observe(WB_CALLER, STORE, address, bytes, is_word);     \
  }
WB_HOOKS(, 1, true)
WB_HOOKS(, 2, true)
WB_HOOKS(, 4, true)
WB_HOOKS(, 8, true)
WB_HOOKS(, 16, true)
WB_HOOKS(unaligned_, 2, false)
WB_HOOKS(unaligned_, 4, false)
WB_HOOKS(unaligned_, 8, false)
WB_HOOKS(unaligned_, 16, false)

void __tsan_read_range(const void* address, size_t bytes) {
  observe(WB_CALLER, LOAD, address, bytes, false);
}
void __tsan_write_range(const void* address, size_t bytes) {
  observe(WB_CALLER, STORE, address, bytes, false);
}

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_update(void*, void*) {}

}  // extern "C"
}  // namespace wb::emulator
