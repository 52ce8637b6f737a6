// CUDA's integer functions, beyond those that builtins.h has for our own kernels.
#pragma once

#include <builtins.h>

inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
inline long long llmin(long long a, long long b) { return min(a, b); }
inline long long llmax(long long a, long long b) { return max(a, b); }
inline unsigned long long ullmin(uint64_t a, uint64_t b) { return min(a, b); }
inline unsigned long long ullmax(uint64_t a, uint64_t b) { return max(a, b); }

inline unsigned long long __brevll(uint64_t word) {
  return uint64_t(__brev(word)) << 32 | __brev(word >> 32);
}
inline int __mulhi(int a, int b) { return int64_t(a) * b >> 32; }
inline long long __mul64hi(long long a, long long b) { return __int128_t(a) * b >> 64; }
inline int __mul24(int a, int b) { return int64_t(int(a * 256u) >> 8) * (int(b * 256u) >> 8); }
inline unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __hadd(int a, int b) { return (int64_t(a) + b) >> 1; }
inline int __rhadd(int a, int b) { return (int64_t(a) + b + 1) >> 1; }
inline unsigned __uhadd(unsigned a, unsigned b) { return (uint64_t(a) + b) >> 1; }
inline unsigned __urhadd(unsigned a, unsigned b) { return (uint64_t(a) + b + 1) >> 1; }
inline unsigned __sad(int a, int b, unsigned sum) { return sum + max(a, b) - min(a, b); }
inline unsigned __usad(unsigned a, unsigned b, unsigned sum) { return sum + max(a, b) - min(a, b); }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
  const uint64_t bytes = uint64_t(high) << 32 | low;
  unsigned result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
  return result;
}

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t(high) << 32 | low) << min(shift, 32u) >> 32;
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t(high) << 32 | low) >> min(shift, 32u);
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift % 32);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift % 32);
}

// The place of the nth set bit from `base`: upwards if n is positive, and else downwards.
inline unsigned __fns(unsigned mask, unsigned base, int n) {
  if (!n) return mask >> base & 1 ? base : ~0u;
  const int step = n > 0 ? 1 : -1;
  for (unsigned bit = base; bit < 32; bit += step) {
    if (mask >> bit & 1 && !(n -= step)) return bit;
  }
  return ~0u;
}

#define WB_DOT_PRODUCT(Word, Byte, Bytes)                                         \
  inline Word __dp4a(Word a, Word b, Word sum) {                                  \
    for (int i = 0; i < 32; i += 8) sum += unsigned(Byte(a >> i) * Byte(b >> i)); \
    return sum;                                                                   \
  }                                                                               \
  inline Word __dp4a(Bytes a, Bytes b, Word sum) {                                \
    return sum + unsigned(a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w);         \
  }
WB_DOT_PRODUCT(int, int8_t, char4)
WB_DOT_PRODUCT(unsigned, uint8_t, uchar4)
#undef WB_DOT_PRODUCT
