// Warp shuffles for any trivially copyable type.
#pragma once

#include <thread/storage.cuh>

namespace wb {

constexpr int WARP_THREADS = 32;
constexpr uint32_t ALL_LANES = 0xffffffff;

// Applies `shuffle`, which takes and returns a uint32_t, to each 4 bytes of `item`.
template <typename T, typename Shuffle>
WB_DEVICE T shuffle_words(T item, Shuffle shuffle) {
  struct Padded {
    uint32_t words[ceil_div(sizeof(T), 4)];
  } padded{};
  if constexpr (sizeof(T) % 4 == 0) {
    // With a plain memcpy here, nvcc can leave the item in local memory.
    padded = bit_cast<Padded>(item);
  } else {
    memcpy(&padded, &item, sizeof(T));
  }
#pragma unroll
  for (uint32_t& word : padded.words) word = shuffle(word);
  Uninitialized<T> result;
  memcpy(result.bytes, &padded, sizeof(T));
  return result.alias();
}

// Lane `source`'s item, counted within the caller's group of `width` lanes.
template <typename T>
WB_DEVICE T shuffle(T item, int source, uint32_t mask = ALL_LANES, int width = WARP_THREADS) {
  return shuffle_words(item, [&](uint32_t word) { return __shfl_sync(mask, word, source, width); });
}

// The item of the lane `distance` before the caller, or the caller's own where there is none.
template <typename T>
WB_DEVICE T shuffle_up(T item, int distance, uint32_t mask = ALL_LANES, int width = WARP_THREADS) {
  return shuffle_words(item,
                       [&](uint32_t word) { return __shfl_up_sync(mask, word, distance, width); });
}

}  // namespace wb
