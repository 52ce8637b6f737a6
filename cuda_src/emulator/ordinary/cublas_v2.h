// Sources count on cuBLAS's header to bring in these types, and it would bring the toolkit's.
#pragma once

#include "cuda_bf16.h"

#include_next <cublas_v2.h>
