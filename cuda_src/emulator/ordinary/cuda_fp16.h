// Stands in for the toolkit's header of this name.
#pragma once

#include "float16.h"

using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;

#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_NEG_ZERO_FP16 __ushort_as_half(0x8000)
#define CUDART_MIN_DENORM_FP16 __ushort_as_half(1)
#define CUDART_ONE_FP16 __half(1)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(__half::Format::INFINITE - 1)
#define CUDART_INF_FP16 __ushort_as_half(__half::Format::INFINITE)
#define CUDART_NAN_FP16 __ushort_as_half(__half::Format::NOT_A_NUMBER)
