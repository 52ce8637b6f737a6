// C = A B, for A of m x k and B of k x n. A block computes BM x BN of C, and a thread TM x TN.

constexpr int COLUMNS = BN / TN;  // of threads
constexpr int ROWS = BM / TM;
constexpr int THREADS = ROWS * COLUMNS;

__global__ void __launch_bounds__(THREADS)
    matmul(const float* __restrict__ a, const float* __restrict__ b, float* c, int n, int k) {
  __shared__ float a_tile[BM][BK + PAD];
  __shared__ float b_tile[BK][BN];
  const int row = threadIdx.x / COLUMNS * TM, column = threadIdx.x % COLUMNS * TN;
  a += blockIdx.y * BM * k;
  b += blockIdx.x * BN;
  c += (blockIdx.y * BM + row) * n + blockIdx.x * BN + column;

  float sums[TM][TN] = {};
  for (int first = 0; first < k; first += BK, a += BK, b += BK * n) {
    for (int i = threadIdx.x; i < BM * BK; i += THREADS) {
      a_tile[i / BK][i % BK] = a[i / BK * k + i % BK];
    }
    for (int i = threadIdx.x; i < BK * BN; i += THREADS) {
      b_tile[i / BN][i % BN] = b[i / BN * n + i % BN];
    }
    __syncthreads();
#pragma unroll 4
    for (int step = 0; step < BK; ++step) {
      for (int y = 0; y < TM; ++y) {
        for (int x = 0; x < TN; ++x) sums[y][x] += a_tile[row + y][step] * b_tile[step][column + x];
      }
    }
    __syncthreads();
  }
  for (int y = 0; y < TM; ++y) {
    for (int x = 0; x < TN; ++x) c[y * n + x] = sums[y][x];
  }
}
