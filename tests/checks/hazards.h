// Comes first in a program that is compiled with -fsanitize=thread and linked with hazards.cpp.
#pragma once

#include <traced.h>

// Shuffles and votes make lanes meet too, but CUDA promises no order of memory for them.
extern "C" void wb_ordering_syncwarp(unsigned mask = ~0u);
#define __syncwarp wb_ordering_syncwarp
