// Writes ANSWER, from a header that the test keeps changing.
#include <outer.cuh>

extern "C" __global__ void answer(int* output, int) { *output = ANSWER; }
