// What the test cases share. library_cases.py says what a case is.
#pragma once

#include <block/shape.cuh>

using namespace wb;

template <typename Case>
__device__ __forceinline__ void run_case(char* input, char* output, int count) {
  Case::run(dynamic_shared<typename Case::Storage>(), input, output, count);
}

struct NoStorage {};

// The caller's place in the block, worked out without the library.
__device__ __forceinline__ int flat_thread() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

template <int SIZE, int ALIGNMENT>
struct alignas(ALIGNMENT) Blob {
  unsigned char bytes[SIZE];

  Blob() = delete;
};

// A thread's items, and their plain way from and to memory: thread after thread, block after block.
template <typename T, typename Shape, int ITEMS>
struct Held {
  union {
    T items[ITEMS];
  };
  const int first = (blockIdx.x * Shape::THREADS + flat_thread()) * ITEMS;

  __device__ Held() {}
  __device__ void read(const char* input, int skip = 0) {
    for (int i = 0; i < ITEMS; ++i) items[i] = reinterpret_cast<const T*>(input)[skip + first + i];
  }
  __device__ void write(char* output, int skip = 0) {
    for (int i = 0; i < ITEMS; ++i) reinterpret_cast<T*>(output)[skip + first + i] = items[i];
  }
};

// An iterator that yields references, from `last` backwards.
template <typename T>
struct Backwards {
  T* last;

  __device__ T& operator*() const { return *last; }
  __device__ Backwards operator+(int n) const { return {last - n}; }
};

// One that yields values, and traps past its end.
template <typename T>
struct Bounded {
  const T* at;
  int left;

  __device__ T operator*() const {
    if (left <= 0) __trap();
    return *at;
  }
  __device__ Bounded operator+(int n) const { return {at + n, left - n}; }
};

// One that yields proxies, which store twice what they are given.
struct Doubling {
  uint32_t* at;

  __device__ Doubling operator*() const { return *this; }
  __device__ void operator=(uint32_t value) const { *at = 2 * value; }
  __device__ Doubling operator+(int n) const { return {at + n}; }
};
