// What nvcc gives every .cu file without being asked. It comes before a user's source alone, so
// that our own kernels do not pay for compiling it.
#pragma once

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <new>
#include <utility>

#include <builtins.h>

WB_VECTORS(char, signed char)
WB_VECTORS(uchar, unsigned char)
WB_VECTORS(short, short)
WB_VECTORS(ushort, unsigned short)
WB_VECTORS(long, long)
WB_VECTORS(ulong, unsigned long)
WB_VECTORS(longlong, long long)
WB_VECTORS(ulonglong, unsigned long long)

#define WB_WIDE_VECTORS(name, T) WB_VECTOR4(name##4_16a, T, 16) WB_VECTOR4(name##4_32a, T, 32)
WB_WIDE_VECTORS(long, long)
WB_WIDE_VECTORS(ulong, unsigned long)
WB_WIDE_VECTORS(longlong, long long)
WB_WIDE_VECTORS(ulonglong, unsigned long long)
WB_WIDE_VECTORS(double, double)

// The include guards of the toolkit's headers that ours stand in for.
#define __VECTOR_TYPES_H__
#define __VECTOR_FUNCTIONS_H__
#define __DEVICE_LAUNCH_PARAMETERS_H__
#define __COMMON_FUNCTIONS_H__
#define __DEVICE_FUNCTIONS_H__
#define __MATH_FUNCTIONS_H__
#define __CUDA_FP16_H__
#define __CUDA_BF16_H__

#define NVTX_DISABLE  // Or its code would be kept, which only the host can call.

// The runtime's declarations let the file's host code compile. None of that code is linked.
#if __has_include(<cuda_runtime.h>)
#include <crt/host_config.h>
#include <cuda_runtime_api.h>
#define __CUDACC__ 1  // The next header needs it for its templates, and those two must not see it.
#include <cuda_runtime.h>
#endif

#undef __shared__
#undef __constant__
#undef __forceinline__
#undef __noinline__
#undef __maxnreg__
#define __shared__ thread_local
#define __constant__ __attribute__((used, externally_visible))  // The host fills it by name.
#define __forceinline__ inline
#define __noinline__
#define __maxnreg__(registers)
#define __builtin_assume(condition) ((void)0)

// Even what a source would have to include is here, ahead of macros such as SIZE or THREADS.
#include "cooperative_groups.h"
#include "float16.h"
#include "float_intrinsics.h"
#include "integer_intrinsics.h"
#include "memory_intrinsics.h"
#include "unsupported.h"
#include "warp_intrinsics.h"

// A failed assert ends the launch, as on a GPU, and not the process.
extern "C" inline void __assert_fail(const char* condition, const char* file, unsigned line,
                                     const char*) noexcept {
  static char message[512];
  snprintf(message, sizeof(message), "assert(%s) failed at %s:%u", condition, basename(file), line);
  wb::emulator::fault(message);
}

// From here on the source takes the branches that it takes when nvcc compiles it for an H100.
#define __CUDACC__ 1
#define __CUDA_ARCH__ 900
