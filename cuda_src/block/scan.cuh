// Prefix scans across a block.
#pragma once

#include <block/scan_strategies.cuh>
#include <thread/operators.cuh>
#include <thread/scan.cuh>

namespace wb {

enum class ScanAlgorithm {
  RAKING,          // one warp rakes over all the threads' totals in shared memory
  RAKING_MEMOIZE,  // the same, keeping them in registers between its two sweeps
  WARP_SCANS,      // every warp scans by shuffles, then adds the totals of the warps before it
};

// Scans a tile in a blocked arrangement, in place, with any associative operator, which need not
// commute. Every scan returns the tile's aggregate to all threads, without `initial` or a prefix.
// All threads call together, with a __syncthreads() before the storage is used again.
//
// The *_with_prefix scans continue from earlier tiles. The block's first warp calls
// `prefix_callback(aggregate)`, and what lane 0 gets back comes before every item.
template <typename T, typename Shape, ScanAlgorithm ALGORITHM = ScanAlgorithm::RAKING>
class BlockScan {
  using Strategy =
      stl::conditional_t<ALGORITHM == ScanAlgorithm::WARP_SCANS, detail::WarpScansScan<T, Shape>,
                         detail::RakingScan<T, Shape, ALGORITHM == ScanAlgorithm::RAKING_MEMOIZE>>;

  struct Storage {
    typename Strategy::Storage strategy;
    T prefix;
  };
  Storage& storage;

  struct Partials {
    T exclusive;  // the reduction of the earlier threads' items
    T aggregate;
  };

  template <int ITEMS, typename Op>
  WB_DEVICE Partials scan_threads(const T (&items)[ITEMS], Op op) {
    T aggregate = thread_reduce(items, op);
    const T exclusive = Strategy::scan(storage.strategy, aggregate, op, aggregate);
    return {exclusive, aggregate};
  }

  // Thread 0's exclusive partial is unspecified, except for an integer sum, where it is 0.
  template <typename Op>
  static WB_DEVICE bool has_exclusive(Op) {
    return IS_INTEGER_SUM<T, Op> || Shape::thread() > 0;
  }

  template <typename Op>
  static WB_DEVICE T thread_prefix(T tile_prefix, const Partials& partials, Op op) {
    return has_exclusive(op) ? op(tile_prefix, partials.exclusive) : tile_prefix;
  }

  template <typename Callback>
  WB_DEVICE T tile_prefix_from(Callback& prefix_callback, T aggregate) {
    if (Shape::warp() == 0) {
      const T prefix = prefix_callback(aggregate);
      if (Shape::thread() == 0) storage.prefix = prefix;
    }
    __syncthreads();
    return storage.prefix;
  }

 public:
  struct TempStorage : Uninitialized<Storage> {};

  WB_DEVICE explicit BlockScan(TempStorage& temp) : storage(temp.alias()) {}

  template <int ITEMS, typename Op>
  WB_DEVICE T inclusive_scan(T (&items)[ITEMS], Op op) {
    const Partials partials = scan_threads(items, op);
    if (has_exclusive(op)) items[0] = op(partials.exclusive, items[0]);
    thread_inclusive_scan(items, op);
    return partials.aggregate;
  }

  template <int ITEMS, typename Op>
  WB_DEVICE T exclusive_scan(T (&items)[ITEMS], T initial, Op op) {
    const Partials partials = scan_threads(items, op);
    thread_exclusive_scan(items, thread_prefix(initial, partials, op), op);
    return partials.aggregate;
  }

  template <int ITEMS, typename Op, typename Callback>
  WB_DEVICE T inclusive_scan_with_prefix(T (&items)[ITEMS], Op op, Callback& prefix_callback) {
    const Partials partials = scan_threads(items, op);
    const T prefix = tile_prefix_from(prefix_callback, partials.aggregate);
    items[0] = op(thread_prefix(prefix, partials, op), items[0]);
    thread_inclusive_scan(items, op);
    return partials.aggregate;
  }

  template <int ITEMS, typename Op, typename Callback>
  WB_DEVICE T exclusive_scan_with_prefix(T (&items)[ITEMS], Op op, Callback& prefix_callback) {
    const Partials partials = scan_threads(items, op);
    const T prefix = tile_prefix_from(prefix_callback, partials.aggregate);
    thread_exclusive_scan(items, thread_prefix(prefix, partials, op), op);
    return partials.aggregate;
  }
};

}  // namespace wb
