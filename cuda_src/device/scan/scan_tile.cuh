// Loads, scans and stores one tile of a device-wide scan.
#pragma once

#include <block/load.cuh>
#include <block/scan.cuh>
#include <block/store.cuh>

namespace wb {

// Each Input is converted to an Output, as NumPy does, and those are scanned as Accumulators.
// Policy has BLOCK_THREADS, ITEMS_PER_THREAD, and the load, store and scan choices.
template <typename Policy, typename Input, typename Accumulator, typename Output, typename Op,
          bool EXCLUSIVE>
struct ScanTileAgent {
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD;
  static constexpr int TILE = Shape::THREADS * ITEMS;
  using Load = BlockLoad<Input, Shape, ITEMS, Policy::LOAD_ALGORITHM, Policy::LOAD_MODIFIER>;
  using Scan = BlockScan<Accumulator, Shape, Policy::SCAN_ALGORITHM>;
  using Store = BlockStore<Output, Shape, ITEMS, Policy::STORE_ALGORITHM, Policy::STORE_MODIFIER>;

  union TempStorage {
    typename Load::TempStorage load;
    typename Scan::TempStorage scan;
    typename Store::TempStorage store;
  };
  TempStorage& storage;

  // Scans the tile that starts at `begin`, of `count` items in all; see BlockScan for the callback.
  // A null `output` is not written. A __syncthreads() must come before the next tile.
  template <typename Callback>
  WB_DEVICE void run(const Input* input, Output* output, uint64_t begin, uint64_t count,
                     Callback& prefix_callback) {
    transform(input, output, begin, count, [&](Accumulator(&items)[ITEMS]) {
      if constexpr (EXCLUSIVE) {
        Scan(storage.scan).exclusive_scan_with_prefix(items, Op{}, prefix_callback);
      } else {
        Scan(storage.scan).inclusive_scan_with_prefix(items, Op{}, prefix_callback);
      }
    });
  }

  // The same, with `scan(items)` as the scan of the blocked items.
  template <typename ScanItems>
  WB_DEVICE void transform(const Input* input, Output* output, uint64_t begin, uint64_t count,
                           ScanItems scan) {
    const int valid = min(uint64_t(TILE), count - begin);
    Input inputs[ITEMS];
    if (valid == TILE) {
      Load(storage.load).load(input + begin, inputs);
    } else {
      Load(storage.load).load(input + begin, inputs, valid, Input());
    }
    __syncthreads();

    Accumulator items[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) items[i] = Accumulator(Output(inputs[i]));
    scan(items);
    if (!output) return;
    __syncthreads();

    Output outputs[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) outputs[i] = Output(items[i]);
    if (valid == TILE) {
      Store(storage.store).store(output + begin, outputs);
    } else {
      Store(storage.store).store(output + begin, outputs, valid);
    }
  }
};

}  // namespace wb
