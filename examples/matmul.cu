// C = A * B for square, row-major matrices, three ways. As a program: nvcc matmul.cu && ./a.out
#include <cuda_runtime.h>

#include <cstdio>
#include <vector>

// One thread for each item of C, straight from global memory.
__global__ void matmul_naive(const float* A, const float* B, float* C, int n) {
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= n || col >= n) return;

  float sum = 0.0f;
  for (int k = 0; k < n; ++k) sum += A[row * n + k] * B[k * n + col];
  C[row * n + col] = sum;
}

#define TILE 16

// A block stages tiles of A and B in shared memory, and uses each item TILE times.
// n must be a multiple of TILE.
__global__ void matmul_tiled(const float* A, const float* B, float* C, int n) {
  __shared__ float As[TILE][TILE];
  __shared__ float Bs[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;

  float sum = 0.0f;
  for (int first = 0; first < n; first += TILE) {
    As[ty][tx] = A[row * n + first + tx];
    Bs[ty][tx] = B[(first + ty) * n + col];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < TILE; ++k) sum += As[ty][k] * Bs[k][tx];
    __syncthreads();
  }
  C[row * n + col] = sum;
}

// A block makes BM x BN items of C, and each of its threads TM x TN of them, in registers.
// n must be a multiple of BM, BN and BK, and BK of 4.
template <int BM, int BN, int BK, int TM, int TN>
__global__ void __launch_bounds__(BM / TM * BN / TN)
    matmul_blocked(const float* __restrict__ A, const float* __restrict__ B, float* __restrict__ C,
                   int n) {
  constexpr int THREADS = BM / TM * BN / TN;
  // As is transposed, so that a thread's TM items lie side by side.
  __shared__ __align__(16) float As[BK][BM];
  __shared__ __align__(16) float Bs[BK][BN];
  const int tx = threadIdx.x % (BN / TN), ty = threadIdx.x / (BN / TN);
  A += blockIdx.y * BM * n;
  B += blockIdx.x * BN;
  C += (blockIdx.y * BM + ty * TM) * n + blockIdx.x * BN + tx * TN;

  float sums[TM][TN] = {};
  for (int first = 0; first < n; first += BK) {
    for (int i = 4 * threadIdx.x; i < BM * BK; i += 4 * THREADS) {
      int row = i / BK, k = i % BK;
      float4 a = *reinterpret_cast<const float4*>(&A[row * n + first + k]);
      As[k][row] = a.x, As[k + 1][row] = a.y, As[k + 2][row] = a.z, As[k + 3][row] = a.w;
    }
    for (int i = 4 * threadIdx.x; i < BK * BN; i += 4 * THREADS) {
      int k = i / BN, col = i % BN;
      *reinterpret_cast<float4*>(&Bs[k][col]) =
          *reinterpret_cast<const float4*>(&B[(first + k) * n + col]);
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < BK; ++k) {
      float a[TM], b[TN];
      for (int i = 0; i < TM; ++i) a[i] = As[k][ty * TM + i];
      for (int j = 0; j < TN; ++j) b[j] = Bs[k][tx * TN + j];
      for (int i = 0; i < TM; ++i) {
        for (int j = 0; j < TN; ++j) sums[i][j] += a[i] * b[j];
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < TM; ++i) {
    for (int j = 0; j < TN; ++j) C[i * n + j] = sums[i][j];
  }
}

int main() {
  const int n = 512;
  const size_t bytes = n * n * sizeof(float);
  std::vector<float> host(n * n, 1.0f);
  float *A, *C;
  cudaMalloc(&A, bytes);
  cudaMalloc(&C, bytes);
  cudaMemcpy(A, host.data(), bytes, cudaMemcpyHostToDevice);

  dim3 grid(n / TILE, n / TILE), block(TILE, TILE);
  matmul_naive<<<grid, block>>>(A, A, C, n);
  matmul_tiled<<<grid, block>>>(A, A, C, n);
  matmul_blocked<64, 64, 8, 4, 4><<<dim3(n / 64, n / 64), 256>>>(A, A, C, n);

  cudaError_t status = cudaMemcpy(host.data(), C, bytes, cudaMemcpyDeviceToHost);
  printf("%s: C[0] is %g, and should be %d\n", cudaGetErrorString(status), host[0], n);
  cudaFree(A);
  cudaFree(C);
  return host[0] != n;
}
