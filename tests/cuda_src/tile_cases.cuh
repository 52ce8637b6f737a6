#pragma once

#include <block/load.cuh>
#include <block/store.cuh>

#include "common.cuh"

// Loads `count` items, a tile a block, and writes out what each thread then holds. The last block
// always takes the guarded path, and fills up with the input's first item.
template <typename T, typename Shape, int ITEMS, LoadAlgorithm ALGORITHM, LoadModifier MODIFIER>
struct Load {
  using Collective = BlockLoad<T, Shape, ITEMS, ALGORITHM, MODIFIER>;
  using Storage = typename Collective::TempStorage;

  static __device__ void run(Storage& storage, char* input, char* output, int count) {
    const int first = blockIdx.x * Shape::THREADS * ITEMS;
    const T* items = reinterpret_cast<T*>(input);
    Held<T, Shape, ITEMS> held;
    if (blockIdx.x + 1 < gridDim.x) {
      Collective(storage).load(items + first, held.items);
    } else {
      Collective(storage).load(items + first, held.items, count - first, items[0]);
    }
    held.write(output);
  }
};

// The other way round.
template <typename T, typename Shape, int ITEMS, StoreAlgorithm ALGORITHM, StoreModifier MODIFIER>
struct Store {
  using Collective = BlockStore<T, Shape, ITEMS, ALGORITHM, MODIFIER>;
  using Storage = typename Collective::TempStorage;

  static __device__ void run(Storage& storage, char* input, char* output, int count) {
    const int first = blockIdx.x * Shape::THREADS * ITEMS;
    T* items = reinterpret_cast<T*>(output);
    Held<T, Shape, ITEMS> held;
    held.read(input);
    if (blockIdx.x + 1 < gridDim.x) {
      Collective(storage).store(items + first, held.items);
    } else {
      Collective(storage).store(items + first, held.items, count - first);
    }
  }
};

// Moves one tile through iterators, with the two collectives' storage in a union: first `count`
// items, doubled, and then all of them, backwards at both ends.
template <typename Shape, int ITEMS, LoadAlgorithm LOAD, StoreAlgorithm STORE>
struct ThroughIterators {
  using Loader = BlockLoad<uint32_t, Shape, ITEMS, LOAD, LoadModifier::CS>;
  using Storer = BlockStore<uint32_t, Shape, ITEMS, STORE, StoreModifier::CS>;
  union Storage {
    typename Loader::TempStorage load;
    typename Storer::TempStorage store;
  };

  static __device__ void run(Storage& storage, char* input, char* output, int count) {
    constexpr int TILE = Shape::THREADS * ITEMS;
    auto* in = reinterpret_cast<uint32_t*>(input);
    auto* out = reinterpret_cast<uint32_t*>(output);
    uint32_t items[ITEMS];
    Loader(storage.load).load(Bounded<uint32_t>{in, count}, items, count);
    __syncthreads();
    Storer(storage.store).store(Doubling{out}, items, count);
    __syncthreads();
    Loader(storage.load).load(Backwards<uint32_t>{in + TILE - 1}, items);
    __syncthreads();
    Storer(storage.store).store(Backwards<uint32_t>{out + 2 * TILE - 1}, items);
  }
};

template <typename T, typename Shape, int ITEMS, Arrangement FROM, Arrangement TO>
struct Exchange {
  using Collective = BlockExchange<T, Shape, ITEMS>;
  using Storage = typename Collective::TempStorage;

  static __device__ void run(Storage& storage, char* input, char* output, int) {
    Held<T, Shape, ITEMS> held;
    held.read(input);
    Collective(storage).template exchange<FROM, TO>(held.items);
    held.write(output);
  }
};

// The input is a tile of items, and then a tile of their ranks.
template <typename Shape, int ITEMS, Arrangement TO>
struct Scatter {
  using Collective = BlockExchange<int, Shape, ITEMS>;
  using Storage = typename Collective::TempStorage;

  static __device__ void run(Storage& storage, char* input, char* output, int) {
    Held<int, Shape, ITEMS> held, ranks;
    held.read(input);
    ranks.read(input, Shape::THREADS * ITEMS);
    Collective(storage).template scatter<TO>(held.items, ranks.items);
    held.write(output);
  }
};

// An item that lets other warps run whenever it is assigned.
struct Dozing {
  int value;

  __device__ void operator=(const Dozing& other) {
    __nanosleep(0);
    value = other.value;
  }
};

// Gives a wrong result unless each warp's turn ends before the next one's begins.
template <typename Shape, int ITEMS>
struct TakeTurns {
  using Collective = BlockExchange<Dozing, Shape, ITEMS, true>;
  using Storage = typename Collective::TempStorage;

  static __device__ void run(Storage& storage, char* input, char* output, int) {
    Held<Dozing, Shape, ITEMS> held;
    held.read(input);
    Collective(storage).template exchange<Arrangement::BLOCKED, Arrangement::WARP_STRIPED>(
        held.items);
    held.write(output);
  }
};
