// The classic radix sort pass, in which each block owns a run of consecutive tiles. The upsweep
// counts each run's digits, scan_spine turns the counts into offsets, and downsweep scatters.
//
// Needs: those of sort_types.cuh; Policy, SpinePolicy.
#pragma once

#include <block/for_each.cuh>
#include <block/load.cuh>
#include <block/radix_rank.cuh>
#include <device/look_back/scan_look_back.cuh>
#include <device/scan/scan_tile.cuh>
#include <device/signature.cuh>
#include <device/sort/sort_types.cuh>

namespace wb {

// Each of a row's blocks takes `tiles` tiles, and the first `longer_runs` of them one more, so that
// the short runs are the last to start.
struct EvenShare {
  uint64_t length, tiles;
  uint32_t row_blocks, longer_runs;
};

// The block's run of a row, and its counters in the spine, which is [row][digit][block].
template <typename Policy>
struct BlockRun {
  static constexpr int DIGITS = 1 << Policy::RADIX_BITS;
  static constexpr int TILE = Policy::BLOCK_THREADS * Policy::ITEMS_PER_THREAD;

  uint64_t row_begin, begin, end;
  uint64_t* spine;
  uint32_t row_blocks;

  WB_DEVICE BlockRun(uint64_t* counts, const EvenShare& shares) : row_blocks(shares.row_blocks) {
    const uint64_t row = blockIdx.x / row_blocks, block = blockIdx.x % row_blocks;
    const auto first_item = [&](uint64_t of_block) {
      return (of_block * shares.tiles + min(of_block, uint64_t(shares.longer_runs))) * TILE;
    };
    row_begin = row * shares.length;
    begin = first_item(block);
    end = min(first_item(block + 1), shares.length);
    spine = counts + row * DIGITS * row_blocks + block;
  }

  WB_DEVICE uint64_t& counter(int digit) const { return spine[uint64_t(digit) * row_blocks]; }
};

template <typename Order, int RADIX_BITS>
struct OrderedDigit {
  const Order& order;
  DigitAt<RADIX_BITS> digit_at;

  WB_DEVICE uint32_t operator()(typename Order::Key key) const { return digit_at(order(key)); }
};

template <typename Policy, typename Data>
struct UpsweepAgent {
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  static constexpr int DIGITS = 1 << Policy::RADIX_BITS;
  // Each counter is privatised by lane, so that atomics seldom collide.
  static constexpr int COLUMNS = DIGITS <= 256 ? WARP_THREADS : 8192 / DIGITS;
  static constexpr int ITEMS = 16;

  using TempStorage = uint32_t[DIGITS][COLUMNS];
  TempStorage& counters;

  template <typename DigitOf>
  WB_DEVICE void run(const typename Data::Key* keys, const BlockRun<Policy>& run,
                     DigitOf digit_of) {
    for (int i = Shape::thread(); i < DIGITS * COLUMNS; i += Shape::THREADS) {
      counters[i / COLUMNS][i % COLUMNS] = 0;
    }
    __syncthreads();
    for (uint64_t begin = run.begin; begin < run.end; begin += Shape::THREADS * ITEMS) {
      const int valid = min(uint64_t(Shape::THREADS * ITEMS), run.end - begin);
      typename Data::Key items[ITEMS] = {};
      for_each_item<Arrangement::STRIPED, Shape, ITEMS>(valid, [&](int i, int index) {
        items[i] = thread_load<Policy::LOAD_MODIFIER>(keys + begin + index);
      });
      for_each_item<Arrangement::STRIPED, Shape, ITEMS>(valid, [&](int i, int) {
        atomicAdd(&counters[digit_of(items[i])][Shape::lane() % COLUMNS], 1);
      });
    }
    __syncthreads();
    for (int digit = Shape::thread(); digit < DIGITS; digit += Shape::THREADS) {
      uint64_t total = 0;
#pragma unroll
      for (int i = 0; i < COLUMNS; ++i) total += counters[digit][(i + digit) % COLUMNS];
      run.counter(digit) = total;
    }
  }
};

// Policy has BLOCK_THREADS, ITEMS_PER_THREAD, LOAD_ALGORITHM, LOAD_MODIFIER, RANK_ALGORITHM,
// SCAN_ALGORITHM and RADIX_BITS. Where the load leaves the items in another arrangement than the
// rank needs, they are exchanged.
template <typename Policy, typename Data>
struct DownsweepAgent {
  using Key = typename Data::Key;
  using Value = typename Data::Value;
  using Offset = typename Data::Offset;
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD;
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr int DIGITS = 1 << Policy::RADIX_BITS;

  using Rank = BlockRadixRank<Shape, ITEMS, Policy::RADIX_BITS, Policy::RANK_ALGORITHM, false,
                              Policy::SCAN_ALGORITHM>;
  using Owned = typename Rank::Owned;
  template <typename T>
  using Load = BlockLoad<T, Shape, ITEMS, Policy::LOAD_ALGORITHM, Policy::LOAD_MODIFIER>;
  static constexpr Arrangement LOADED = Load<Key>::ARRANGEMENT, RANKED = Rank::ARRANGEMENT;
  template <typename T>
  using Exchange = ExchangeBetween<LOADED, RANKED, T, Shape, ITEMS>;

  template <typename T>
  union LoadStorage {
    typename Load<T>::TempStorage load;
    typename Exchange<T>::TempStorage exchange;
  };

  union TempStorage {
    LoadStorage<Key> keys;
    typename Rank::TempStorage rank;
    struct {
      Key keys[TILE];
      Offset offsets[DIGITS];  // added to a rank in the tile, gives a position in the row
      int starts[DIGITS];
    } sorted;
    LoadStorage<Value> values;
    Value sorted_values[TILE];
  };

  TempStorage& storage;
  Offset next[Owned::PER_THREAD];  // where in the row the caller's digits go

  WB_DEVICE explicit DownsweepAgent(TempStorage& storage) : storage(storage) {}

  // `move` is the row's, and the spine has been scanned.
  template <typename DigitOf>
  WB_DEVICE void run(const Move<Data>& move, const BlockRun<Policy>& run, DigitOf digit_of) {
    Owned::for_each([&](int i, int digit) { next[i] = run.counter(digit) - run.row_begin; });
    Offset begin = run.begin;
    for (; begin + TILE <= run.end; begin += TILE) move_tile(move, begin, FullTile{}, digit_of);
    if (begin < run.end) move_tile(move, begin, int(run.end - begin), digit_of);
  }

 private:
  template <typename Valid, typename Visit>
  static WB_DEVICE void for_each_sorted(Valid valid, Visit visit) {
    for_each_item<Arrangement::STRIPED, Shape, ITEMS>(valid, visit);
  }

  template <typename T, typename Valid>
  static WB_DEVICE void load(LoadStorage<T>& temp, const T* input, T (&items)[ITEMS], Valid valid) {
    Load<T>(temp.load).load(input, items, valid);
    if constexpr (!std::is_empty_v<decltype(temp.load)>) __syncthreads();
    Exchange<T>(temp.exchange).template exchange<LOADED, RANKED>(items);
    if constexpr (LOADED != RANKED) __syncthreads();
  }

  template <typename Valid, typename DigitOf>
  WB_DEVICE void move_tile(const Move<Data>& move, Offset begin, Valid valid, DigitOf digit_of) {
    auto& sorted = storage.sorted;
    Key keys[ITEMS] = {};
    int ranks[ITEMS], starts[Owned::PER_THREAD];
    load(storage.keys, move.keys_in + begin, keys, valid);
    Rank(storage.rank).rank_keys(keys, ranks, digit_of, starts, valid);
    __syncthreads();

#pragma unroll
    for (int i = 0; i < ITEMS; ++i) sorted.keys[ranks[i]] = keys[i];
    Owned::for_each([&](int i, int digit) {
      sorted.starts[digit] = starts[i];
      sorted.offsets[digit] = next[i] - starts[i];
    });
    __syncthreads();
    Owned::for_each([&](int i, int digit) {
      next[i] += (digit + 1 < DIGITS ? sorted.starts[digit + 1] : TILE) - starts[i];
    });
    // Left to itself, nvcc adds the row's start to every position, in 64 bits.
    Key* const keys_out = ptx::as_global(move.keys_out);
    Offset positions[ITEMS] = {};
    for_each_sorted(valid, [&](int i, int index) {
      const Key key = sorted.keys[index];
      positions[i] = sorted.offsets[digit_of(key)] + index;
      if (move.writes_keys()) keys_out[positions[i]] = key;
    });
    __syncthreads();

    if constexpr (Data::HAS_VALUES) {
      Value values[ITEMS] = {};
      if (!move.generates_indices) {
        load(storage.values, move.values_in + begin, values, valid);
      } else if constexpr (Data::ARGSORT) {
#pragma unroll
        for (int i = 0; i < ITEMS; ++i) values[i] = begin + tile_index<RANKED, Shape, ITEMS>(i);
      }
#pragma unroll
      for (int i = 0; i < ITEMS; ++i) storage.sorted_values[ranks[i]] = values[i];
      __syncthreads();
      for_each_sorted(valid, [&](int i, int index) {
        move.store_value(positions[i], storage.sorted_values[index]);
      });
      __syncthreads();
    }
  }
};

}  // namespace wb

using Run = wb::BlockRun<Policy>;
using Digit = wb::OrderedDigit<Data::Order, Policy::RADIX_BITS>;

struct PassParams {
  uint64_t* spine;
  wb::EvenShare shares;
  int begin_bit;
  wb::Buffer from, to;
  uint32_t is_last;
};

using Upsweep = wb::UpsweepAgent<Policy, Data>;
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    upsweep(const __grid_constant__ Data data, PassParams terms) {
  __shared__ Upsweep::TempStorage storage;
  const Run run(terms.spine, terms.shares);
  Upsweep{storage}.run(data.keys(terms.from, run.row_begin), run,
                       Digit{data.order, {terms.begin_bit}});
}

// A block for each tile of the spine, the table of counts. `tickets` and `states` start as zeros.
using SpineScan = wb::ScanTileAgent<SpinePolicy, uint64_t, uint64_t, uint64_t, wb::Sum, true>;
WB_EXPORT_SIZE(tile_state, wb::TileState<uint64_t>);
extern "C" __global__ void __launch_bounds__(SpinePolicy::BLOCK_THREADS)
    scan_spine(uint64_t* spine, uint64_t count, uint32_t* tickets,
               wb::TileState<uint64_t>* states) {
  __shared__ SpineScan::TempStorage storage;
  __shared__ uint32_t ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(tickets, 1);
  __syncthreads();
  wb::LookBackPrefix<uint64_t, wb::Sum> prefix{states, ticket, 0};
  SpineScan{storage}.run(spine, spine, uint64_t(prefix.tile) * SpineScan::TILE, count, prefix);
}

using Downsweep = wb::DownsweepAgent<Policy, Data>;
WB_DYNAMIC_SHARED(downsweep, Downsweep::TempStorage);
extern "C" __global__ void __launch_bounds__(Policy::BLOCK_THREADS)
    downsweep(const __grid_constant__ Data data, PassParams terms) {
  const Run run(terms.spine, terms.shares);
  Downsweep{wb::dynamic_shared<Downsweep::TempStorage>()}.run(
      wb::Move<Data>::of(data, run.row_begin, terms.from, terms.to, terms.is_last), run,
      Digit{data.order, {terms.begin_bit}});
}
