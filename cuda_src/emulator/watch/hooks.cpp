// Finds out what memory each access touches, and passes it on to the tracer and the hazard check.
//
// -fsanitize=thread makes the compiler call __tsan_read4 and its kin before every access.

#define WB_WATCHED
#include <dlfcn.h>
#include <observer.h>

#include <cstdio>
#include <cstring>

#include "watch.h"

namespace wb::emulator {

Watch watch;

namespace {

bool in_atomic;
uintptr_t library_base;
char message[256];

uint32_t site_of(const void* caller) {
  Dl_info library;
  if (!library_base && dladdr(caller, &library)) library_base = uintptr_t(library.dli_fbase);
  return uintptr_t(caller) - library_base;
}

void locate(Access& access) {
  const auto is_in = [&](const unsigned char* begin, size_t size, int memory) {
    if (size_t(access.address - begin) >= size) return false;
    access.memory = memory, access.offset = access.address - begin;
    return true;
  };
  if (is_in(static_shared.begin, static_shared.size, STATIC_SHARED)) return;
  if (is_in(dynamic_shared_arena, sizeof(dynamic_shared_arena), DYNAMIC_SHARED)) {
    if (access.offset + access.bytes <= dynamic_shared.size) return;
    fault_at("an access past the end of dynamic shared memory", access.site);
  }
  for (size_t i = 0; i < watch.buffer_count; ++i) {
    if (is_in(watch.buffers[i].begin, watch.buffers[i].size, i)) return;
  }
}

void observe(const void* caller, Operation operation, const void* address, size_t bytes,
             bool is_word, bool is_volatile = false) {
  const auto* const place = static_cast<const unsigned char*>(address);
  if (size_t(place - own_stack.begin) < own_stack.size || in_atomic || !bytes) return;
  Access access{site_of(caller), operation, is_word, is_volatile, UNWATCHED, 0, bytes, place};
  locate(access);
  if (is_volatile && operation == LOAD) poll(address);
  // Warp-synchronous code has no __syncwarp, and trusts its lanes to take each step together.
  if (is_volatile && access.in_shared()) converge(caller);
  // A flag may be a __device__ variable, which is in no buffer.
  const bool may_signal = is_volatile || operation == ATOMIC;
  if (watch.most_accesses && (access.memory != UNWATCHED || may_signal)) hazards::access(access);
  if (watch.most_requests && access.memory != UNWATCHED) tracer::access(access);
}

}  // namespace

void fault_at(const char* reason, uint32_t site) {
  snprintf(message, sizeof(message), "%s, at <%#x>", reason, site);
  fault(message);
}

#define WB_CALLER __builtin_return_address(0)

void observe_barrier() {
  if (watch.most_requests) tracer::barrier(site_of(WB_CALLER));
  if (watch.most_accesses) hazards::barrier();
}

void observe_gather(uint32_t mask, bool orders_memory) {
  if (watch.most_requests) tracer::gather(mask);
  if (watch.most_accesses) hazards::gather(mask, orders_memory);
}

void observe_fence(bool beyond_block) {
  if (watch.most_accesses) hazards::fence(beyond_block);
}

void begin_atomic(const void* address, size_t bytes) {
  observe(WB_CALLER, ATOMIC, address, bytes, true);
  in_atomic = true;
}

void end_atomic() { in_atomic = false; }

extern "C" {

void wb_watch_begin(const Watch* requested) {
  watch = *requested;
  in_atomic = false;
  library_base = 0;
  tracer::begin();
  hazards::begin();
  if (watch.most_accesses) listener = {hazards::settle, hazards::end_block};
}

void wb_watch_end() { listener = {}; }

void* wb_watched_memcpy(void* target, const void* source, size_t bytes) {
  observe(WB_CALLER, LOAD, source, bytes, false);
  observe(static_cast<char*>(WB_CALLER) - 1, STORE, target, bytes, false);
  return memcpy(target, source, bytes);
}

void* wb_watched_memset(void* target, int byte, size_t bytes) {
  observe(WB_CALLER, STORE, target, bytes, false);
  return memset(target, byte, bytes);
}

#define WB_HOOKS(prefix, bytes, ...)                        \
  void __tsan_##prefix##read##bytes(const void* address) {  \
    observe(WB_CALLER, LOAD, address, bytes, __VA_ARGS__);  \
  }                                                         \
  void __tsan_##prefix##write##bytes(const void* address) { \
    observe(WB_CALLER, STORE, address, bytes, __VA_ARGS__); \
  }
#define WB_HOOKS_OF_SIZE(bytes) \
  WB_HOOKS(, bytes, true) WB_HOOKS(volatile_, bytes, true, true) WB_HOOKS(unaligned_, bytes, false)
WB_HOOKS_OF_SIZE(1)
WB_HOOKS_OF_SIZE(2)
WB_HOOKS_OF_SIZE(4)
WB_HOOKS_OF_SIZE(8)
WB_HOOKS_OF_SIZE(16)

void __tsan_read_range(const void* address, size_t bytes) {
  observe(WB_CALLER, LOAD, address, bytes, false);
}
void __tsan_write_range(const void* address, size_t bytes) {
  observe(WB_CALLER, STORE, address, bytes, false);
}

// -fsanitize=alignment calls this. A thread's own variables may be in registers on a GPU.
void __ubsan_handle_type_mismatch_v1(const void*, const unsigned char* address) {
  Access access{site_of(WB_CALLER), LOAD, true, false, UNWATCHED, 0, 1, address};
  locate(access);
  if (access.memory != UNWATCHED) fault_at("a misaligned address", access.site);
}

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_update(void*, void*) {}

}  // extern "C"
}  // namespace wb::emulator
