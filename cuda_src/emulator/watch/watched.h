// Comes first in a program that is compiled with -fsanitize=thread and linked with hooks.cpp.
#pragma once

#define WB_WATCHED

// The compiler reports no access that these two make.
#pragma redefine_extname memcpy wb_watched_memcpy
#pragma redefine_extname memset wb_watched_memset

#include <entry.h>

// As under nvcc, a kernel is one function, so a return address names one access in its source.
#undef __global__
#define __global__ __attribute__((flatten, noinline))

// The hooks can tell a relaxed access from a plain one only if it is volatile.
#define Relaxed UnwatchedRelaxed
#include <thread/ptx.cuh>
#undef Relaxed

namespace wb::ptx {

struct Relaxed {
  template <typename Word>
  static Word load(const Word* address) {
    return *static_cast<const volatile Word*>(address);
  }

  template <typename Word>
  static void store(Word* address, Word word) {
    *static_cast<volatile Word*>(address) = word;
  }
};

}  // namespace wb::ptx
