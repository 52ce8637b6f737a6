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
