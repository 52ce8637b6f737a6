// Checks a sort's result where it lies, for arrays too large to bring to the host again and again.
//
// Needs: Item, Index.
#pragma once

#include <device/grid.cuh>

struct Findings {
  unsigned long long faults;
  unsigned long long hash_difference;  // between the input and the output, as multisets
};

WB_DEVICE bool before(Item a, Item b) { return a < b || (a == a && b != b); }

WB_DEVICE uint64_t hash(Item item) {
  uint64_t z = (wb::bit_cast<wb::WidestWord<sizeof(Item)>>(item) + 1ull) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 29) * 0xbf58476d1ce4e5b9;
  return z ^ z >> 32;
}

// Either output may be null. `indices` must be the stable order of the input.
extern "C" __global__ void check_sort(const Item* input, const Item* sorted, const Index* indices,
                                      uint64_t count, Findings* findings) {
  const auto at = [&](uint64_t i) {
    return sorted ? sorted[i] : input[min(uint64_t(indices[i]), count - 1)];
  };
  Findings own{};
  wb::for_each_in_grid(count, [&](uint64_t i) {
    const Item item = at(i), previous = at(i - (i > 0));
    own.hash_difference += hash(item) - hash(input[i]);
    own.faults += before(item, previous);
    if (!indices) return;
    own.faults += indices[i] >= count || hash(input[indices[i]]) != hash(item);
    own.faults += i > 0 && !before(previous, item) && indices[i] <= indices[i - 1];
  });
  if (own.faults) atomicAdd(&findings->faults, own.faults);
  atomicAdd(&findings->hash_difference, own.hash_difference);
}
