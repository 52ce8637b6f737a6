// Doubles its input, or misbehaves as Policy::MODE says.
enum Mode { RIGHT, WRITES_NOTHING, FAULTS, HANGS, DOES_NOT_COMPILE, SPOILS_ITS_INPUT, OFF_BY_ONE };
static_assert(Policy::MODE != DOES_NOT_COMPILE, "this mode is refused");

extern "C" __global__ void unruly(T* input, T* output, int64_t size) {
  const int64_t i = int64_t(blockIdx.x) * Policy::BLOCK_THREADS + threadIdx.x;
  if (i >= size || Policy::MODE == WRITES_NOTHING) return;
  if (Policy::MODE == FAULTS) output[i + (int64_t(1) << 44)] = 0;
  if (Policy::MODE == HANGS) {
    const volatile T* unchanging = input;
    while (*unchanging == *unchanging) {
    }
  }
  output[i] = 2 * input[i] + (Policy::MODE == OFF_BY_ONE && i == size - 1);
  if (Policy::MODE == SPOILS_ITS_INPUT) input[i] = 0;
}
