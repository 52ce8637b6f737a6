// Copies that bring any array into the form that the sort and the scan work on, and back.
//
// Needs: Word, the unit that they move; Index.
#pragma once

#include <thread/ptx.cuh>

constexpr int MAX_AXES = 8;

struct Axis {
  uint64_t extent;
  int64_t target_stride, source_stride;  // in bytes
};

struct Axes {
  Axis axes[MAX_AXES];  // the fastest first
  uint64_t count;
};

extern "C" __global__ void copy_strided(char* target, const char* source, uint64_t words,
                                        const __grid_constant__ Axes layout) {
  const uint64_t step = uint64_t(gridDim.x) * blockDim.x;
  for (uint64_t word = uint64_t(blockIdx.x) * blockDim.x + threadIdx.x; word < words;
       word += step) {
    int64_t to = 0, from = 0;
    uint64_t rest = word;
    for (int i = 0; i < layout.count; ++i) {
      const Axis& axis = layout.axes[i];
      const int64_t index = i + 1 < layout.count ? rest % axis.extent : rest;
      if (i + 1 < layout.count) rest /= axis.extent;
      to += index * axis.target_stride;
      from += index * axis.source_stride;
    }
    *reinterpret_cast<Word*>(target + to) = *reinterpret_cast<const Word*>(source + from);
  }
}

// target[row][i] = source[row][indices[row][i]], for rows of `length` items of `item_words` each.
extern "C" __global__ void gather(Word* target, const Word* source, const Index* indices,
                                  uint64_t words, uint64_t length, uint64_t item_words) {
  const uint64_t step = uint64_t(gridDim.x) * blockDim.x;
  for (uint64_t word = uint64_t(blockIdx.x) * blockDim.x + threadIdx.x; word < words;
       word += step) {
    const uint64_t item = word / item_words;
    target[word] = source[(item - item % length + indices[item]) * item_words + word % item_words];
  }
}

// target[row][i] = i
extern "C" __global__ void number_items(Index* target, uint64_t count, uint64_t length) {
  const uint64_t step = uint64_t(gridDim.x) * blockDim.x;
  for (uint64_t item = uint64_t(blockIdx.x) * blockDim.x + threadIdx.x; item < count;
       item += step) {
    target[item] = item % length;
  }
}
