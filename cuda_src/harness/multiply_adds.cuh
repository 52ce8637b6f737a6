// Nothing but multiply-adds, whose speed is the roofline's upper bound.
// The stub defines Number, CHAINS and STEPS.
#pragma once

#include <math.h>

#include <type_traits>

template <typename T>
__device__ T multiply_add(T a, T b, T c) {
  if constexpr (std::is_class_v<T>) {
    return __hfma2(a, b, c);
  } else {
    return fma(a, b, c);
  }
}

// `values` are CHAINS + 2 zeros, which the compiler cannot know. The chains are independent, so
// that one warp can issue in every clock.
extern "C" __global__ void multiply_adds(Number* values) {
  const Number factor = values[CHAINS], addend = values[CHAINS + 1];
  Number chains[CHAINS];
  for (int i = 0; i < CHAINS; ++i) chains[i] = values[(i + threadIdx.x) % CHAINS];
#pragma unroll 64
  for (int step = 0; step < STEPS; ++step) {
    for (Number& chain : chains) chain = multiply_add(chain, factor, addend);
  }
  for (int i = 0; i < CHAINS; ++i) {
    if (!(chains[i] == addend)) values[i] = chains[i];
  }
}
