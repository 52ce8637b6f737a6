// A hash table of a column's distinct keys. Once its slots are sorted, it gives each key's rank
// among them, which takes far fewer bits than a timestamp or a float64 does.
#pragma once

#include <thread/storage.cuh>

namespace wb {

// It starts as zeros, and no key is zero. Collisions go on to the next slot.
struct Dictionary {
  static constexpr int MOST_PROBES = 64;

  unsigned long long* slots;
  uint32_t* ranks;  // by slot
  uint64_t bits;    // There are 2^bits slots.

  static WB_DEVICE uint32_t hash(uint64_t key, int bits) {
    key *= 0x9e3779b97f4a7c15;
    return (key ^ key >> 32) * 0xd6e8feb86659fd93 >> 64 - bits;
  }

  WB_DEVICE uint32_t size() const { return 1u << bits; }
  WB_DEVICE uint32_t home(uint64_t key) const { return hash(key, bits); }
  WB_DEVICE uint64_t read(uint32_t slot) const {
    return ptx::Relaxed::load(reinterpret_cast<const uint64_t*>(slots + slot));
  }

  // Returns how many keys to add to the count: 0 or 1, or more than fit if it found no room.
  WB_DEVICE uint32_t insert(uint64_t key) const {
    for (uint32_t probe = 0, slot = home(key); probe < MOST_PROBES; ++probe) {
      uint64_t found = read(slot);
      if (!found && !(found = atomicCAS(slots + slot, 0, key))) return 1;
      if (found == key) return 0;
      slot = slot + 1 & size() - 1;
    }
    return size();
  }

  // Of a key that was inserted, by an earlier kernel.
  WB_DEVICE uint32_t rank(uint64_t key) const {
    uint32_t slot = home(key);
    while (slots[slot] != key) slot = slot + 1 & size() - 1;
    return ranks[slot];
  }
};

}  // namespace wb
