// Takes a whole SM with each block, by its shared memory, until it is released or its time is up.
//
// Needs: SHARED_BYTES.
#include <thread/storage.cuh>

struct Siege {
  uint32_t released, started, timed_out;
};

__device__ uint64_t nanoseconds() {
  uint64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

WB_DYNAMIC_SHARED(occupy, char[SHARED_BYTES]);
extern "C" __global__ void occupy(volatile Siege* siege, uint64_t duration) {
  atomicAdd(const_cast<uint32_t*>(&siege->started), 1);
  for (const uint64_t end = nanoseconds() + duration; !siege->released; __nanosleep(2000)) {
    if (nanoseconds() > end) {
      siege->timed_out = 1;
      return;
    }
  }
}
