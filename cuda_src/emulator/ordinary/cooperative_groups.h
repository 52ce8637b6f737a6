// Cooperative groups within a block, on top of the warp-level functions and __syncthreads.
#pragma once

#include "integer_intrinsics.h"
#include "warp_intrinsics.h"

namespace wb::emulator {

inline unsigned rank_in_block() {
  return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

// A barrier for the caller's tile of that many warps.
inline void sync_warps(unsigned warps) {
  __shared__ unsigned arrivals[32];  // for each tile of each size, as in a heap
  unsigned* const own = arrivals + (32 + rank_in_block() / 32) / warps;
  constexpr unsigned START = POISON * 0x01010101u;
  __syncwarp();
  if (lane == 0) {
    __threadfence_block();
    const unsigned round = (atomicAdd(own, 1) - START) / warps;
    while ((atomicAdd(own, 0) - START) / warps == round) pause();
    __threadfence_block();
  }
  __syncwarp();
}

}  // namespace wb::emulator

namespace cooperative_groups {

// Some lanes of one warp, or some whole warps, or the block. Every group below converts to it.
class thread_group {
 public:
  explicit thread_group(unsigned lanes, unsigned warps = 0, unsigned rank = 0, unsigned groups = 1)
      : lanes_(lanes), warps_(warps), meta_rank_(rank), meta_size_(groups) {}

  void sync() const {
    lanes_ ? __syncwarp(lanes_) : warps_ ? wb::emulator::sync_warps(warps_) : __syncthreads();
  }
  unsigned thread_rank() const {
    return lanes_ ? rank_of(wb::emulator::lane) : wb::emulator::rank_in_block() % size();
  }
  unsigned size() const { return lanes_ ? __popc(lanes_) : warps_ ? 32 * warps_ : block_threads(); }
  unsigned num_threads() const { return size(); }
  unsigned meta_group_rank() const { return meta_rank_; }
  unsigned meta_group_size() const { return meta_size_; }
  unsigned lanes() const { return lanes_; }

 protected:
  unsigned rank_of(int lane) const { return __popc(lanes_ & ((1u << lane) - 1)); }
  static unsigned block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

  unsigned lanes_, warps_;  // At most one is not 0.
  unsigned meta_rank_, meta_size_;
};

class thread_block : public thread_group {
 public:
  thread_block() : thread_group(0) {}
  static void sync() { __syncthreads(); }
  static unsigned thread_rank() { return wb::emulator::rank_in_block(); }
  static unsigned num_threads() { return block_threads(); }
  static unsigned size() { return block_threads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};

// Lanes of one warp. Its masks and sources count by rank in the group, and not by lane.
class coalesced_group : public thread_group {
 public:
  explicit coalesced_group(thread_group lanes) : thread_group(lanes) {}
  explicit coalesced_group(unsigned lanes, unsigned rank = 0, unsigned groups = 1)
      : thread_group(lanes, 0, rank, groups) {}

  template <typename T>
  T shfl(T item, unsigned source) const {
    return __shfl_sync(lanes_, item, __fns(lanes_, 0, source % size() + 1));
  }
  template <typename T>
  T shfl_up(T item, unsigned distance) const {
    return from_rank_or_own(item, thread_rank() - distance);
  }
  template <typename T>
  T shfl_down(T item, unsigned distance) const {
    return from_rank_or_own(item, thread_rank() + distance);
  }
  template <typename T>
  T shfl_xor(T item, unsigned flipped) const {
    return from_rank_or_own(item, thread_rank() ^ flipped);
  }

  int any(int vote) const { return __any_sync(lanes_, vote); }
  int all(int vote) const { return __all_sync(lanes_, vote); }
  unsigned ballot(int vote) const { return by_rank(__ballot_sync(lanes_, vote)); }
  template <typename T>
  unsigned match_any(T item) const {
    return by_rank(__match_any_sync(lanes_, item));
  }
  template <typename T>
  unsigned match_all(T item, int& all_alike) const {
    return by_rank(__match_all_sync(lanes_, item, &all_alike));
  }

 private:
  template <typename T>
  T from_rank_or_own(T item, unsigned rank) const {
    return shfl(item, rank < size() ? rank : thread_rank());
  }

  unsigned by_rank(unsigned lanes) const {
    unsigned ranks = 0;
    for (; lanes; lanes &= lanes - 1) ranks |= 1u << rank_of(__ffs(lanes) - 1);
    return ranks;
  }
};

// A tile of several warps, which meet in shared memory.
class warp_group : public thread_group {
 public:
  explicit warp_group(thread_group warps) : thread_group(warps) {}

  // Combines, from the left, the items that lane `source` has in some of the warps.
  template <typename T, typename Operator>
  T across_warps(T item, int source, unsigned first, unsigned end, Operator combine) const {
    __shared__ T items[32];
    T* const own = items + wb::emulator::rank_in_block() / size() * warps_;
    if (wb::emulator::lane == source) own[thread_rank() / 32] = item;
    sync();
    item = own[first];
    for (unsigned warp = first + 1; warp < end; ++warp) item = combine(item, own[warp]);
    sync();
    return item;
  }

  template <typename T>
  T shfl(T item, unsigned source) const {
    return across_warps(item, source % 32, source / 32 % warps_, 0, [](T a, T) { return a; });
  }
  int any(int vote) const {
    return across_warps(__any_sync(~0u, vote), 0, 0, warps_, [](int a, int b) { return a | b; });
  }
  int all(int vote) const { return !any(!vote); }
};

inline thread_group tiled_partition(const thread_group& parent, unsigned size) {
  const unsigned rank = parent.thread_rank(), first = rank - rank % size;
  unsigned lanes = 0;
  if (parent.lanes()) {
    for (unsigned i = first; i < min(first + size, parent.size()); ++i) {
      lanes |= 1u << __fns(parent.lanes(), 0, i + 1);
    }
  } else if (size <= 32) {
    lanes = ~0u >> (32 - size) << first % 32;
  }
  return thread_group(lanes, lanes ? 0 : size / 32, rank / size, (parent.size() + size - 1) / size);
}
inline coalesced_group tiled_partition(const coalesced_group& parent, unsigned size) {
  return coalesced_group(tiled_partition(thread_group(parent), size));
}

template <unsigned SIZE, typename Parent = void>
class thread_block_tile : public thread_block_tile<SIZE> {
  using thread_block_tile<SIZE>::thread_block_tile;
};

template <unsigned SIZE>
class thread_block_tile<SIZE, void>
    : public std::conditional_t<(SIZE > 32), warp_group, coalesced_group> {
 public:
  explicit thread_block_tile(thread_group threads)
      : std::conditional_t<(SIZE > 32), warp_group, coalesced_group>(threads) {}
  static constexpr unsigned num_threads() { return SIZE; }
  static constexpr unsigned size() { return SIZE; }
};

template <unsigned SIZE, typename Parent>
inline thread_block_tile<SIZE, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<SIZE, Parent>(tiled_partition(parent, SIZE));
}

template <unsigned MAX_BLOCK_THREADS = 1024>
struct block_tile_memory {};

inline thread_block this_thread_block() { return {}; }
template <unsigned THREADS>
inline thread_block this_thread_block(block_tile_memory<THREADS>&) {
  return {};
}
inline thread_block_tile<1> this_thread() { return tiled_partition<1>(this_thread_block()); }
__attribute__((always_inline)) inline coalesced_group coalesced_threads() {
  return coalesced_group(__activemask());
}

inline coalesced_group binary_partition(const coalesced_group& parent, bool side) {
  const unsigned lanes = __match_any_sync(parent.lanes(), side);
  return lanes == parent.lanes() ? coalesced_group(lanes) : coalesced_group(lanes, side, 2);
}
inline coalesced_group labeled_partition(const coalesced_group& parent, bool side) {
  return binary_partition(parent, side);
}
template <typename Label>
inline coalesced_group labeled_partition(const coalesced_group& parent, Label label) {
  const unsigned lanes = __match_any_sync(parent.lanes(), label);
  const unsigned leaders = __ballot_sync(parent.lanes(), __ffs(lanes) - 1 == wb::emulator::lane);
  return coalesced_group(lanes, __popc(leaders & ((lanes & -lanes) - 1)), __popc(leaders));
}

// It can be counted, but cannot meet: only a few of its blocks are in flight.
struct grid_group {
  static bool is_valid() { return false; }
  static void sync() { wb::emulator::unsupported("a barrier for the whole grid"); }
  static dim3 block_index() { return blockIdx; }
  static dim3 dim_blocks() { return gridDim; }
  static dim3 group_dim() { return gridDim; }
  static unsigned long long num_blocks() { return uint64_t(gridDim.x) * gridDim.y * gridDim.z; }
  static unsigned long long block_rank() {
    return blockIdx.x + gridDim.x * (blockIdx.y + uint64_t(gridDim.y) * blockIdx.z);
  }
  static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static unsigned long long size() { return num_threads(); }
  static unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
};
inline grid_group this_grid() { return {}; }

// clang-format off
template <typename Group> inline void sync(const Group& group) { group.sync(); }
template <typename Group> inline auto thread_rank(const Group& group) { return group.thread_rank(); }
template <typename Group> inline auto group_size(const Group& group) { return group.size(); }
// clang-format on

template <typename Group, typename Function, typename... Arguments>
inline void invoke_one(const Group& group, Function&& function, Arguments&&... arguments) {
  if (group.thread_rank() == 0) function(static_cast<Arguments&&>(arguments)...);
}
template <typename Function, typename... Arguments>
inline auto invoke_one_broadcast(const coalesced_group& group, Function&& function,
                                 Arguments&&... arguments) {
  std::decay_t<std::invoke_result_t<Function, Arguments...>> result{};
  if (group.thread_rank() == 0) result = function(static_cast<Arguments&&>(arguments)...);
  return group.shfl(result, 0);
}

}  // namespace cooperative_groups
