// What comes before a timed sample.
#pragma once

#include <device/grid.cuh>

// Reads a buffer of zeros that is larger than L2. Writing it would leave the cache full of dirty
// lines, and the timed kernel would pay to write those back.
extern "C" __global__ void flush_cache(uint4* zeros, uint64_t count) {
  wb::for_each_in_grid(count, [&](uint64_t i) {
    const uint4 word = zeros[i];
    if (word.x | word.y | word.z | word.w) zeros[i] = {};
  });
}

// Holds the stream up until the host lets it go, so that what is queued behind starts all at once.
// It gives up after about a second, in case the host is itself waiting for the stream.
extern "C" __global__ void hold_stream(const volatile uint32_t* released) {
  for (int waited = 0; !*released && waited < 500'000; ++waited) wb::ptx::sleep(1000);
}
