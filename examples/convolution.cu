// A 2-D convolution of an image that has a border of FILTER_SIZE / 2 pixels on every side.
#ifndef block_size_x
#define block_size_x 32
#endif
#ifndef block_size_y
#define block_size_y 8
#endif
#ifndef tile_size_y
#define tile_size_y 1  // output rows for each thread
#endif

#define FILTER_SIZE 7
#define BORDER (FILTER_SIZE - 1)
#define TILE_HEIGHT (block_size_y * tile_size_y)

__constant__ float d_filter[FILTER_SIZE * FILTER_SIZE];

#if read_only
#define LOAD(address) __ldg(address)
#else
#define LOAD(address) (*(address))
#endif

__global__ void convolution(float* output, const float* input, int width, int height) {
  const int tx = threadIdx.x, ty = threadIdx.y;
  const int left = blockIdx.x * block_size_x, top = blockIdx.y * TILE_HEIGHT;
  const int pitch = width + BORDER;

#if use_shared
  __shared__ float tile[TILE_HEIGHT + BORDER][block_size_x + BORDER];
  for (int y = ty; y < TILE_HEIGHT + BORDER && top + y < height + BORDER; y += block_size_y) {
    for (int x = tx; x < block_size_x + BORDER && left + x < pitch; x += block_size_x) {
      tile[y][x] = LOAD(&input[(top + y) * pitch + left + x]);
    }
  }
  __syncthreads();
#define PIXEL(y, x) tile[y][x]
#else
#define PIXEL(y, x) LOAD(&input[(top + (y)) * pitch + left + (x)])
#endif

#pragma unroll
  for (int row = 0; row < tile_size_y; ++row) {
    const int y = ty * tile_size_y + row;
    if (left + tx >= width || top + y >= height) return;
    float sum = 0.0f;
#pragma unroll
    for (int i = 0; i < FILTER_SIZE; ++i) {
#pragma unroll
      for (int j = 0; j < FILTER_SIZE; ++j) {
        sum += PIXEL(y + i, tx + j) * d_filter[i * FILTER_SIZE + j];
      }
    }
    output[(top + y) * width + left + tx] = sum;
  }
}
