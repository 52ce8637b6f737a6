// Chooses how to split a segment, from a random sample of its keys. One block takes each segment.
#pragma once

#include <block/bitonic_sort.cuh>
#include <block/reduce.cuh>
#include <device/sort/hybrid/level.cuh>
#include <device/sort/onesweep/plan.cuh>
#include <thread/scramble.cuh>

namespace wb {

template <typename Policy, typename Data, int MAX_BINS, int PAGE>
struct SamplingAgent {
  using Shape = BlockShape<Policy::BLOCK_THREADS>;
  using Key = typename Data::Key;
  using RadixKey = typename Data::RadixKey;
  using Offset = typename Data::Offset;
  using Reduce = BlockReduce<uint64_t, Shape>;

  static constexpr int ITEMS = Policy::ITEMS_PER_THREAD;
  static constexpr int TILE = Shape::THREADS * ITEMS;
  static constexpr uint32_t MANY_SAMPLES = 1 << 19, RUN = 8;

  using Sort = BlockBitonicSort<RadixKey, Shape, ITEMS>;

  struct TempStorage {
    union {
      RadixKey sample[TILE];
      typename Sort::TempStorage sort;
    };
    uint32_t counts[MAX_BINS];
    typename BlockKeyRange<RadixKey, Shape>::TempStorage range;
    typename Reduce::TempStorage unevenness, varying;
    uint32_t seed;
  };

  TempStorage& storage;
  const Data& data;
  const Level<Data>& level;

  // Returns false, and makes no split, if `may_decline` and a onesweep would be faster.
  WB_DEVICE bool run(uint32_t index, const Bucket<Data>& segment, bool may_decline) {
    const int bins = min(ceil_div(segment.count, level.bucket_items), Offset(level.max_bins));
    Split<RadixKey>& split = level.splits[index];
    if (bins <= 1 || segment.contents == Contents::EQUAL) {
      if (Shape::thread() == 0) split = {{}, 1, true};
      return !may_decline;
    }

    // A seed from the clock means that no input is always unlucky. The result never depends on it.
    if (Shape::thread() == 0) storage.seed = uint32_t(clock64());
    const int wanted = 1 << 32 - __clz(level.oversampling * bins - 1);
    const int samples = min(max(wanted, WARP_THREADS * ITEMS), TILE);

    // Millions of scattered reads take long, and runs of neighbours far less. Runs can show that
    // the keys are even, since neighbours that are alike only make the bins look less so. They are
    // no use for splitters, so if that test fails, single keys are drawn.
    for (uint32_t run = level.segment_count * samples > MANY_SAMPLES ? RUN : 1;; run = 1) {
      for (int bin = Shape::thread(); bin < bins; bin += Shape::THREADS) storage.counts[bin] = 0;
      __syncthreads();
      Key keys[ITEMS] = {}, following[ITEMS] = {};
      draw(segment, samples, run, keys, following, may_decline);

      auto range = KeyRange<RadixKey>::empty();
      for_each(samples, [&](int i, int place) {
        storage.sample[place] = data.order.reversible(keys[i]);
        range.include(data.order.reversible(keys[i]));
      });
      range = BlockKeyRange<RadixKey, Shape>{storage.range}.reduce(range);
      if (may_decline && suits_onesweep(keys, following, samples, range)) return false;

      const auto even = EvenBins<RadixKey>::over(range, bins);
      for_each(samples, [&](int i, int) {
        atomicAdd(&storage.counts[even(data.order.reversible(keys[i]))], 1);
      });
      const bool is_even = is_balanced(bins, samples / bins);
      if (Shape::thread() == 0) split = {even, uint32_t(bins), is_even};
      if (is_even) return true;
      if (run == 1) break;
    }
    choose_splitters(level.splitters + index * level.max_bins, bins, samples);
    return true;
  }

 private:
  template <typename Visit>
  static WB_DEVICE void for_each(int samples, Visit visit) {
    for_each_item<Arrangement::STRIPED, Shape, ITEMS>(samples, visit);
  }

  // A `run` of keys from each equal stretch of the pages, and if wanted the key after each.
  WB_DEVICE void draw(const Bucket<Data>& segment, int samples, uint32_t run, Key (&keys)[ITEMS],
                      Key (&following)[ITEMS], bool wants_following) const {
    const uint64_t slots = uint64_t(segment.pages) * PAGE, stretch = (slots << 16) / samples;
    const PagePool<Data>& source = level.source;
    Offset lasts[ITEMS] = {};
    uint32_t places[ITEMS] = {};
    for_each(samples, [&](int i, int number) {
      const uint32_t first = number & -run, hash = scramble(storage.seed + first);
      const uint64_t slot = first * stretch + __umul64hi(stretch * run, uint64_t(hash) << 32) >> 16;
      lasts[i] = level.template list<PAGE>().last_slot(segment.first_page + slot / PAGE);
      places[i] = slot % PAGE;
    });
    for_each(samples, [&](int i, int number) {
      const uint32_t last = lasts[i] % PAGE, place = places[i] * (last + 1) / PAGE;
      const Offset slot = lasts[i] - last + min((place & -run) | (number & (run - 1)), last);
      keys[i] = *source.keys(slot);
      if (wants_following) following[i] = *source.keys(min(slot + 1, level.count - 1));
    });
  }

  // The onesweep only copies or reverses keys that are in order, and skips digits that do not vary.
  WB_DEVICE bool suits_onesweep(const Key (&keys)[ITEMS], const Key (&following)[ITEMS],
                                int samples, KeyRange<RadixKey> range) const {
    bool rises = false, falls = false;
    RadixKey varying = 0;
    if (Shape::thread() == 0) storage.varying[0] = data.order(keys[0]);
    __syncthreads();
    const RadixKey first = storage.varying[0];
    for_each(samples, [&](int i, int place) {
      const RadixKey own = data.order.reversible(keys[i]),
                     next = data.order.reversible(following[i]);
      const RadixKey later = storage.sample[min(place + 1, samples - 1)];
      rises |= max(next, later) > own;
      falls |= min(next, later) < own;
      varying |= data.order(keys[i]) ^ first;
    });
    const bool is_ordered = !__syncthreads_or(falls) || !__syncthreads_or(rises);
    varying = Reduce{storage.varying}.reduce(varying, [](auto a, auto b) { return a | b; });
    int passes = 0;
    for (int digit = 0; digit < DigitSpan::of(range.low, range.high).digits; ++digit) {
      passes += (varying >> digit * DIGIT_BITS) % RADIX != 0;
    }
    return is_ordered || passes <= 2;
  }

  // Pearson's test. If the statistic is below 7/4 of the bins, the true counts in bins of equal
  // width vary less than those between splitters would.
  WB_DEVICE bool is_balanced(int bins, int per_bin) const {
    __syncthreads();
    uint64_t squares = 0;
    for (int bin = Shape::thread(); bin < bins; bin += Shape::THREADS) {
      const int excess = storage.counts[bin] - per_bin;
      // A bin that is over twice as full fails the test by itself.
      squares += uint64_t(excess * excess) << 32 * (excess > per_bin);
    }
    return 4 * Reduce{storage.unevenness}.reduce(squares, Sum{}) < 7 * bins * per_bin;
  }

  // The splitters are quantiles of the sample. Where several are equal, the first is made one less,
  // so that the heavy key has the bins of the others to itself.
  WB_DEVICE void choose_splitters(RadixKey* splitters, int bins, int samples) const {
    const int threads = samples / ITEMS, thread = Shape::thread();
    RadixKey keys[ITEMS] = {};
#pragma unroll
    for (int i = 0; i < ITEMS && thread < threads; ++i)
      keys[i] = storage.sample[i * threads + thread];
    Sort{storage.sort}.sort(keys, threads);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) storage.sort[i][thread] = keys[i];
    __syncthreads();
    const auto quantile = [&](int bin) {
      const int rank = (bin + 1) * samples / bins - 1;
      return storage.sort[rank % ITEMS][rank / ITEMS];
    };
    for (int bin = Shape::thread(); bin < bins - 1; bin += Shape::THREADS) {
      const RadixKey key = quantile(bin);
      const bool starts_run = key == quantile(bin + 1) && (bin == 0 || quantile(bin - 1) != key);
      splitters[bin] = key - (starts_run && key > 0);
    }
    if (Shape::thread() == 0) splitters[bins - 1] = ~RadixKey(0);
  }
};

}  // namespace wb
