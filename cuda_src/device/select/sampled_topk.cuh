// The top-k of long rows: sample_keys, filter_keys, then select_candidates.
//
// The least few items of a random sample are a row's splitters. Those below the last, a few times
// k, are its candidates, and the splitters cut them into ranges that blocks sort side by side.
// Items include their index, and the clock places the sample, so no keys are harder than others.
//
// Needs: those of selection.cuh; a sample's GROUPS; FILTER_BLOCKS on each SM.
#pragma once

#include <block/reduce.cuh>
#include <device/select/selection.cuh>
#include <warp/scan.cuh>

using Warp = wb::BlockShape<wb::WARP_THREADS>;

struct Sample {
  Item minima[GROUPS];     // the least item of each group
  Item splitters[GROUPS];  // the same, in order
  uint32_t passed;         // items below the last splitter, even those that found no room
};
WB_EXPORT_SIZE(sample, Sample);
WB_EXPORT_SIZE(candidate, Item);

struct Filter {
  Sample* samples;   // by row
  Item* candidates;  // `capacity` for each row
  uint32_t group_size, splitter_count, capacity;
};

// Calls visit(i, input[index], index) for the caller's valid items of the batch at `begin`, once
// all their loads are in flight.
template <typename T, typename Valid, typename Visit>
WB_DEVICE void visit_batch(const T* input, uint32_t begin, Valid valid, Visit visit) {
  const auto for_each = [&](auto each) {
    wb::for_each_item<wb::Arrangement::STRIPED, Shape, Select::LOADS>(valid, each);
  };
  T own[Select::LOADS] = {};
  for_each([&](int i, int index) { own[i] = (input + begin)[index]; });
  for_each([&](int i, int index) { visit(i, own[i], begin + index); });
}

// A warp for each group of each row.
extern "C" __global__ void sample_keys(const __grid_constant__ Selection job,
                                       const __grid_constant__ Filter filter) {
  wb::ptx::wait_for_earlier_grid();
  const uint64_t warp = (uint64_t(blockIdx.x) * blockDim.x + threadIdx.x) / wb::WARP_THREADS;
  const uint32_t row = warp / GROUPS, group = warp % GROUPS, lane = Warp::lane();
  const uint32_t seed = wb::scramble(clock64()) + uint32_t(warp) * filter.group_size;
  const auto lesser = [](Item a, Item b) { return b < a ? b : a; };
  Item least = Item::largest();
  constexpr int LOADS = 8;  // in flight
  for (uint32_t first = lane; first < filter.group_size; first += LOADS * wb::WARP_THREADS) {
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      // A lane past the group's end repeats a draw, since a branch would wait for each load.
      const uint32_t draw = first + i * wb::WARP_THREADS;
      const uint32_t random = wb::scramble(seed + (draw < filter.group_size ? draw : first));
      const uint32_t index = __umulhi(random, job.length);
      least = lesser(least, job.item_of(job.row_keys(row)[index], index));
    }
  }
  least = wb::warp_reduce(least, lesser);
  if (lane == 0) filter.samples[row].minima[group] = least;
  if (lane == 0 && group == 0) filter.samples[row].passed = 0;
}

// Returns the last splitter. Every block sorts the minima, which takes less time than a launch to
// do it once. The row's first block keeps them for select_candidates.
WB_DEVICE Item find_threshold(Sample& sample, int splitter_count, bool keeps_splitters) {
  constexpr int ITEMS = GROUPS / wb::WARP_THREADS;
  using Sort = wb::BlockBitonicSort<Item, Warp, ITEMS>;
  __shared__ Sort::TempStorage storage;
  __shared__ Item threshold;
  if (Shape::warp() == 0) {
    const int first = Shape::lane() * ITEMS;
    Item own[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) own[i] = sample.minima[first + i];
    Sort{storage}.sort(own, wb::WARP_THREADS);
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      if (keeps_splitters) sample.splitters[first + i] = own[i];
      if (first + i + 1 == splitter_count) threshold = own[i];
    }
  }
  __syncthreads();
  return threshold;
}

// The one read of the keys. A row has `parts` blocks, which take its batches in turn.
extern "C" __global__ void __launch_bounds__(Shape::THREADS, FILTER_BLOCKS)
    filter_keys(const __grid_constant__ Selection job, const __grid_constant__ Filter filter,
                uint32_t parts) {
  wb::ptx::wait_for_earlier_grid();
  const uint64_t row = blockIdx.x / parts;
  const uint32_t part = blockIdx.x % parts;
  const Key* const keys = job.row_keys(row);
  Sample& sample = filter.samples[row];
  const Item threshold = find_threshold(sample, filter.splitter_count, part == 0);

  const auto filter_batch = [&](uint32_t begin, auto valid) {
    uint32_t passing = 0;
    visit_batch(keys, begin, valid, [&](int i, Key key, uint32_t index) {
      passing |= uint32_t(job.item_of(key, index) < threshold) << i;
    });
    if (!__any_sync(wb::ALL_LANES, passing)) return;

    uint32_t count, first = 0;
    uint32_t slot = wb::WarpScan<uint32_t>{}.exclusive_scan(__popc(passing), 0, wb::Sum{}, count);
    if (Shape::lane() == 0) first = atomicAdd(&sample.passed, count);
    first = wb::shuffle(first, 0);
    if (first + count > filter.capacity) return;
    // The few that pass are read again, since to keep them all until now would spill registers.
    for (; passing; passing &= passing - 1) {
      const uint32_t index = begin + (__ffs(passing) - 1) * Shape::THREADS + Shape::thread();
      filter.candidates[row * filter.capacity + first + slot++] = job.item_of(keys[index], index);
    }
  };
  const uint32_t full_batches = job.length / Select::BATCH;
  uint32_t batch = part;
  for (; batch < full_batches; batch += parts) filter_batch(batch * Select::BATCH, wb::FullTile{});
  if (batch == full_batches) filter_batch(batch * Select::BATCH, int(job.length % Select::BATCH));
}

// Writes the results of a row that are from `low` to just below `high`, half a tile at a time.
struct Range {
  struct TempStorage {
    Select::TempStorage select;
    wb::BlockReduce<uint32_t, Shape>::TempStorage reduce;
  };

  TempStorage& storage;
  const Selection& job;
  const uint64_t row;
  Item low;
  const Item high;

  // `input` has at least all the row's winners. The whole block calls.
  template <typename T, typename ItemOf>
  WB_DEVICE void finish(const T* input, uint32_t length, ItemOf item_of) {
    const auto item_from_low = [&](T key, uint32_t i) {
      const Item item = item_of(key, i);
      return item < low ? Item::largest() : item;
    };
    for (uint32_t rank = count_below_low(input, length, item_of); rank < job.k;) {
      const int wanted = min(job.k - rank, uint32_t(Select::TILE / 2));
      Select select{storage.select, wanted, high};
      const int found = select.select_below_threshold(input, length, item_from_low);
      job.write(row, rank, storage.select.items, found);
      if (found < wanted) return;
      const Item last = storage.select.items[found - 1];
      low = Item::of(last.key(), last.index() + 1), rank += found;
      __syncthreads();
    }
  }

  template <typename T, typename ItemOf>
  WB_DEVICE uint32_t count_below_low(const T* input, uint32_t length, ItemOf item_of) const {
    if (!(Item::of(0, 0) < low)) return 0;
    uint32_t count = 0;
    for (uint64_t begin = 0; begin < length; begin += Select::BATCH) {
      const int valid = min(uint32_t(length - begin), uint32_t(Select::BATCH));
      visit_batch(input, begin, valid,
                  [&](int, T key, uint32_t index) { count += item_of(key, index) < low; });
    }
    return wb::BlockReduce<uint32_t, Shape>{storage.reduce}.reduce(count, wb::Sum{});
  }
};

// A row has `ranges` blocks, at most one for each splitter.
WB_DYNAMIC_SHARED(select_candidates, Range::TempStorage);
extern "C" __global__ void __launch_bounds__(Shape::THREADS, 1)
    select_candidates(const __grid_constant__ Selection job, const __grid_constant__ Filter filter,
                      uint32_t ranges) {
  wb::ptx::wait_for_earlier_grid();
  const uint64_t row = blockIdx.x / ranges;
  const uint32_t number = blockIdx.x % ranges;
  const Sample& sample = filter.samples[row];
  const auto start_of = [&](uint32_t range) {
    if (range == 0) return Item::of(0, 0);
    if (range == ranges) return Item::largest();
    return sample.splitters[range * filter.splitter_count / ranges - 1];
  };
  Range range{wb::dynamic_shared<Range::TempStorage>(), job, row, start_of(number),
              start_of(number + 1)};
  if (job.k <= sample.passed && sample.passed <= filter.capacity) {
    range.finish(filter.candidates + row * filter.capacity, sample.passed,
                 [](Item item, uint32_t) { return item; });
  } else {  // About one sample in a million passes too few or too many. This is slow, but exact.
    range.finish(job.row_keys(row), job.length,
                 [&](Key key, uint32_t i) { return job.item_of(key, i); });
  }
}
