// The first k of each row's stable sort. Blocks take a part of a row each, and keep its k best as
// candidates. If a row has several parts, a second launch selects from their candidates.
//
// Needs: Key, Index, FLOATING; Policy, BLOCKS on each SM, and a row's MOST_PARTS.
#pragma once

#include <device/select/block_select.cuh>
#include <device/signature.cuh>
#include <thread/key_order.cuh>

using Order = wb::KeyOrder<Key, FLOATING, true>;
using Item = wb::SortItem<Order::RadixKey, true>;
using Shape = wb::BlockShape<Policy::BLOCK_THREADS>;
using Select = wb::BlockSelect<Item, Shape, Policy::ITEMS_PER_THREAD>;

WB_EXPORT_SIZE(candidate, Item);

struct Selection {
  const Key* keys;
  uint32_t length, parts, part_length;  // of a row
  int k;
  Item* candidates;  // by row, rank and part
  Key* values;
  Index* indices;
};

WB_DEVICE void write_results(const Selection& job, const Item* best, uint64_t row) {
  for (int i = Shape::thread(); i < job.k; i += Shape::THREADS) {
    job.values[row * job.k + i] = job.keys[row * job.length + best[i].index()];
    job.indices[row * job.k + i] = best[i].index();
  }
}

WB_DYNAMIC_SHARED(select_keys, Select::TempStorage);
extern "C" __global__ void __launch_bounds__(Shape::THREADS, BLOCKS)
    select_keys(const __grid_constant__ Selection job, const __grid_constant__ Order order) {
  wb::ptx::wait_for_earlier_grid();
  const uint64_t row = blockIdx.x / job.parts;
  const uint32_t part = blockIdx.x % job.parts, begin = part * job.part_length;
  auto& storage = wb::dynamic_shared<Select::TempStorage>();
  const int found = Select{storage, job.k}.select(
      job.keys + row * job.length + begin, min(job.part_length, job.length - begin),
      [&](Key key, uint32_t i) { return Item::of(order(key), begin + i); });

  if (job.parts == 1) return write_results(job, storage.items, row);
  for (int i = Shape::thread(); i < job.k; i += Shape::THREADS) {
    job.candidates[(row * job.k + i) * job.parts + part] =
        i < found ? storage.items[i] : Item::largest();
  }
}

struct CandidateStorage {
  Select::TempStorage select;
  Select::LiveLists<MOST_PARTS> live;
};

// A block for each row.
WB_DYNAMIC_SHARED(select_candidates, CandidateStorage);
extern "C" __global__ void __launch_bounds__(Shape::THREADS, 1)
    select_candidates(const __grid_constant__ Selection job) {
  wb::ptx::wait_for_earlier_grid();
  const Item* const lists = job.candidates + uint64_t(blockIdx.x) * job.k * job.parts;
  auto& storage = wb::dynamic_shared<CandidateStorage>();
  Select{storage.select, job.k}.select_from_lists(lists, job.parts, storage.live);
  write_results(job, storage.select.items, blockIdx.x);
}
