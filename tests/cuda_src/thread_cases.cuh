#pragma once

#include <thread/load_store.cuh>

#include "common.cuh"

// Copies `count` bytes once for each type, into consecutive rows of count + 32 bytes. Each copy
// starts at the type's alignment, so that no wider word would do.
template <LoadModifier LOAD, StoreModifier STORE, typename... Types>
struct CopyAs {
  using Storage = NoStorage;

  static __device__ void run(Storage&, char* input, char* output, int count) {
    ((copy<Types>(input, output, count), output += count + 32), ...);
  }

  template <typename T>
  static __device__ void copy(char* input, char* output, int count) {
    const auto* source = reinterpret_cast<const T*>(input + alignof(T));
    auto* target = reinterpret_cast<T*>(output + alignof(T));
#pragma unroll 1
    for (int i = flat_thread(); i < count / int(sizeof(T)); i += 32) {
      thread_store<STORE>(target + i, thread_load<LOAD>(source + i));
    }
  }
};

template <LoadModifier LOAD, StoreModifier STORE>
using CopyWords = CopyAs<LOAD, STORE, uint8_t, int16_t, float, double, uint4>;

template <LoadModifier LOAD, StoreModifier STORE>
using CopyStructs = CopyAs<LOAD, STORE, Blob<3, 1>, Blob<6, 2>, Blob<12, 4>, Blob<24, 8>,
                           Blob<48, 16>, Blob<32, 32>>;

// Fills five rows of 32 words, each through another kind of iterator or pointer.
template <LoadModifier LOAD, StoreModifier STORE>
struct ThroughIterators {
  using Storage = NoStorage;

  static __device__ void run(Storage&, char* input, char* output, int) {
    const int i = flat_thread();
    auto* in = reinterpret_cast<uint32_t*>(input);
    auto* out = reinterpret_cast<uint32_t*>(output);
    thread_store<STORE>(out + i, thread_load<LOAD>(Backwards<const uint32_t>{in + 31} + i));
    thread_store<STORE>(Backwards<uint32_t>{out + 63} + i,
                        thread_load<LOAD>(Bounded<uint32_t>{in, 32} + i));
    thread_store<STORE>(Doubling{out + 64} + i, in[i]);
    thread_store<STORE>(out + 96 + i, uint8_t(in[i]));
    thread_store<STORE>(static_cast<volatile uint32_t*>(out + 128 + i),
                        thread_load<LOAD>(static_cast<volatile uint32_t*>(in + i)));
  }
};

// Reverses 32 items on their way through shared memory.
template <typename T>
struct VolatileShared {
  using Storage = Uninitialized<T[32]>;

  static __device__ void run(Storage& storage, char* input, char* output, int) {
    const int i = flat_thread();
    thread_store<StoreModifier::VOLATILE>(&storage.alias()[i], reinterpret_cast<T*>(input)[i]);
    __syncwarp();
    reinterpret_cast<T*>(output)[i] = thread_load<LoadModifier::VOLATILE>(&storage.alias()[31 - i]);
  }
};
