// Copies that bring any array into the form that the sort and the scan work on, and back.
//
// Needs: Word, the unit that they move; Index.
#pragma once

#include <device/grid.cuh>

constexpr int MAX_AXES = 8;

// The fastest axis comes first. Strides are in bytes.
struct Axes {
  uint64_t extents[MAX_AXES];
  int64_t target_strides[MAX_AXES], source_strides[MAX_AXES];
  int count;
};

extern "C" __global__ void copy_strided(char* target, const char* source, uint64_t words,
                                        const __grid_constant__ Axes axes) {
  wb::for_each_in_grid(words, [&](uint64_t word) {
    int64_t to = 0, from = 0;
    uint64_t rest = word;
    for (int i = 0; i < axes.count; ++i) {
      const int64_t index = i + 1 < axes.count ? rest % axes.extents[i] : rest;
      if (i + 1 < axes.count) rest /= axes.extents[i];
      to += index * axes.target_strides[i];
      from += index * axes.source_strides[i];
    }
    *reinterpret_cast<Word*>(target + to) = *reinterpret_cast<const Word*>(source + from);
  });
}

// The same where the target's fastest axis is the first and the source's is the second. Blocks turn
// squares of those two over in shared memory, so that both the loads and the stores coalesce.
constexpr int SIDE = 32, SQUARE_WARPS = 8;
extern "C" __global__ void __launch_bounds__(SIDE* SQUARE_WARPS)
    copy_transposed(char* target, const char* source, uint64_t squares,
                    const __grid_constant__ Axes axes) {
  __shared__ Word square[SIDE][SIDE + 1];  // An odd pitch avoids bank conflicts.
  const int lane = threadIdx.x % SIDE, warp = threadIdx.x / SIDE;
  for (uint64_t number = blockIdx.x; number < squares; number += gridDim.x) {
    int64_t to = 0, from = 0;
    int width = 0, height = 0;
    uint64_t rest = number;
    for (int i = 0; i < axes.count; ++i) {
      const uint64_t steps = i < 2 ? wb::ceil_div(axes.extents[i], SIDE) : axes.extents[i];
      const int64_t index = rest % steps * (i < 2 ? SIDE : 1);
      rest /= steps;
      to += index * axes.target_strides[i];
      from += index * axes.source_strides[i];
      if (i < 2) (i ? height : width) = min(axes.extents[i] - index, uint64_t(SIDE));
    }
    const auto offset = [](const int64_t* strides, int x, int y) {
      return x * strides[0] + y * strides[1];
    };
#pragma unroll
    for (int i = 0; i < SIDE; i += SQUARE_WARPS) {
      const int x = warp + i;
      const int64_t at = from + offset(axes.source_strides, x, lane);
      if (x < width && lane < height) square[x][lane] = *reinterpret_cast<const Word*>(source + at);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < SIDE; i += SQUARE_WARPS) {
      const int y = warp + i;
      const int64_t at = to + offset(axes.target_strides, lane, y);
      if (lane < width && y < height) *reinterpret_cast<Word*>(target + at) = square[lane][y];
    }
    __syncthreads();
  }
}

// target[row][i] = source[row][indices[row][i]], for rows of `length` items of `item_words` each.
extern "C" __global__ void gather(Word* target, const Word* source, const Index* indices,
                                  uint64_t words, uint64_t length, uint64_t item_words) {
  wb::for_each_in_grid(words, [&](uint64_t word) {
    const uint64_t item = word / item_words;
    target[word] = source[(item - item % length + indices[item]) * item_words + word % item_words];
  });
}

// target[row][i] = i
extern "C" __global__ void number_items(Index* target, uint64_t words, uint64_t length) {
  wb::for_each_in_grid(words, [&](uint64_t item) { target[item] = item % length; });
}
