// NVIDIA's occupancy calculator, for a GPU's limits and a kernel's resources.
#include <cuda_occupancy.h>

#include <initializer_list>

// Gives the blocks per SM, the mask of limiting factors, and the four limits. Returns the status.
extern "C" int oracle(int major, int minor, int threads_per_sm, int shared_per_sm,
                      int shared_per_block, int threads, int registers, int shared_bytes,
                      int* answer) {
  cudaOccDeviceProp gpu;
  gpu.computeMajor = major;
  gpu.computeMinor = minor;
  gpu.numSms = 1;
  gpu.warpSize = 32;
  gpu.maxThreadsPerBlock = 1024;
  gpu.maxThreadsPerMultiprocessor = threads_per_sm;
  gpu.regsPerBlock = gpu.regsPerMultiprocessor = 65536;
  gpu.sharedMemPerBlock = 48 * 1024;
  gpu.sharedMemPerMultiprocessor = shared_per_sm;
  gpu.sharedMemPerBlockOptin = shared_per_block;
  gpu.reservedSharedMemPerBlock = shared_per_sm - shared_per_block;

  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 1024;
  kernel.numRegs = registers;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = shared_bytes;

  const cudaOccDeviceState state;
  cudaOccResult result{};
  const int status = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state,
                                                             threads, shared_bytes);
  for (const int figure :
       {result.activeBlocksPerMultiprocessor, int(result.limitingFactors), result.blockLimitWarps,
        result.blockLimitRegs, result.blockLimitSharedMem, result.blockLimitBlocks}) {
    *answer++ = figure;
  }
  return status;
}
