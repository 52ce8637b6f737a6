// Stands in for the toolkit's header of this name.
#pragma once

#include "cuda_fp16.h"  // as the toolkit's does

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_NEG_ZERO_BF16 __ushort_as_bfloat16(0x8000)
#define CUDART_MIN_DENORM_BF16 __ushort_as_bfloat16(1)
#define CUDART_ONE_BF16 __nv_bfloat16(1)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(__nv_bfloat16::Format::INFINITE - 1)
#define CUDART_INF_BF16 __ushort_as_bfloat16(__nv_bfloat16::Format::INFINITE)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(__nv_bfloat16::Format::NOT_A_NUMBER)
