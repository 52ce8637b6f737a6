// Holds a stream up until the host lets it go, so that what is queued behind starts all at once.
#pragma once

#include <stdint.h>

// Gives up after about a second, in case the host is itself waiting for the stream.
extern "C" __global__ void hold_stream(const volatile uint32_t* released) {
  for (int waited = 0; !*released && waited < 500'000; ++waited) __nanosleep(1000);
}
