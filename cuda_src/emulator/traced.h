// Comes first in a program that is compiled with -fsanitize=thread and linked with tracer.cpp.
#pragma once

#define WB_TRACE

// The compiler reports no access that these two make.
#pragma redefine_extname memcpy wb_traced_memcpy
#pragma redefine_extname memset wb_traced_memset

#include "entry.h"

// As under nvcc, a kernel is one function, so a return address names one access in its source.
#undef __global__
#define __global__ __attribute__((flatten, noinline))
