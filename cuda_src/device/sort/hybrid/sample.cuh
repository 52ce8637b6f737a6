// Makes the hybrid sort's bucket map from a sample of the keys, and judges whether it will pay.
#pragma once

#include <block/bin_sort.cuh>
#include <block/reduce.cuh>
#include <device/sort/hybrid/bucket_map.cuh>
#include <device/sort/onesweep/plan.cuh>

namespace wb {

// The host's part in choosing between buckets and a plain onesweep. Costs are per key, in
// sixteenths of a onesweep pass, so a plain onesweep costs 16 for each digit that varies. Python
// gives the two costs below. They and this file's thresholds are estimates from tuning on an H100,
// not a recorded fit, and serve for every GPU.
struct BucketChoice {
  uint32_t buckets;
  uint32_t linear_cost, curved_cost;  // of partition and finish, for each MapKind
  uint32_t forced;                    // use buckets whatever they cost
};

// One block runs it.
template <typename Data, typename Shape, int ITEMS>
struct SampleAgent {
  using RadixKey = typename Data::RadixKey;
  using Sort = BlockBinSort<Shape, ITEMS>;
  using Map = BucketMap<RadixKey>;
  static constexpr int SAMPLES = Shape::THREADS * ITEMS;
  // The part of those costs that falling back after the census cannot save. On an H100, for 2^28
  // uint32 keys, count_buckets takes 0.38 ms and a pass 1.07 ms: see docs/performance.md.
  static constexpr uint32_t CENSUS_COST = 6;

  struct Summary {
    KeyRange<RadixKey> range;
    RadixKey differences;  // the bits in which some key differs from the first

    WB_DEVICE Summary operator()(Summary a, Summary b) const {
      return {a.range | b.range, a.differences | b.differences};
    }
  };

  // Counts of samples.
  struct Collisions {
    int sharing;  // that share a bucket with the next sample
    int heavy;    // in buckets that are surely too large

    WB_DEVICE Collisions operator()(Collisions a, Collisions b) const {
      return {a.sharing + b.sharing, a.heavy + b.heavy};
    }
  };

  struct TempStorage {
    typename Sort::TempStorage sort;
    typename Sort::Tile sorted;
    typename BlockReduce<Summary, Shape>::TempStorage summary;
    typename BlockReduce<Collisions, Shape>::TempStorage collisions;
    Curves curves;
  };

  TempStorage& storage;
  const typename Sort::Tile& sorted = storage.sorted;

  // Fills in `map`, and returns whether to use it.
  WB_DEVICE bool run(const Data& data, uint64_t count, BucketChoice terms, Map& map) {
    const MapKind kind = choose(data, count, terms, map);
    if (Shape::thread() == 0) map.kind = kind, map.large_buckets = 0;
    return kind != MapKind::NO_BUCKETS;
  }

 private:
  WB_DEVICE MapKind choose(const Data& data, uint64_t count, BucketChoice terms, Map& map) {
    RadixKey samples[ITEMS];
    draw(data, count, samples);
    const RadixKey first = data.order(*data.keys(Buffer::INPUT, 0));
    Summary summary{KeyRange<RadixKey>::empty(), 0};
    bool ascends = false, descends = false;
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      summary = summary(summary, {{samples[i], samples[i]}, samples[i] ^ first});
      ascends |= i > 0 && samples[i] > samples[max(i - 1, 0)];
      descends |= i > 0 && samples[i] < samples[max(i - 1, 0)];
    }
    summary = BlockReduce<Summary, Shape>{storage.summary}.reduce(summary, summary);
    const bool looks_ordered = !__syncthreads_or(ascends) || !__syncthreads_or(descends);
    const uint32_t onesweep_cost = 16 * digits_to_sort(summary);
    if (!terms.forced && (looks_ordered || onesweep_cost <= terms.linear_cost)) {
      return MapKind::NO_BUCKETS;
    }

    // Keys beyond the sample's ends would crowd the end buckets, so the clamp is a little wider.
    const RadixKey margin = (summary.range.high - summary.range.low) / (SAMPLES / 8);
    const auto clamp =
        Clamp<RadixKey>::of(summary.range.low - min(margin, summary.range.low),
                            summary.range.high + min(margin, RadixKey(~summary.range.high)));
    uint32_t fractions[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) fractions[i] = clamp(samples[i]);
    const uint32_t end = clamp(clamp.high);
    Sort{storage.sort, storage.sorted}.sort(fractions, SAMPLES, {0, end}, [] {});
    const bool linear = is_uniform(end);
    if (!terms.forced && !linear && onesweep_cost <= terms.curved_cost) return MapKind::NO_BUCKETS;
    const uint32_t scale =
        linear ? (uint64_t(terms.buckets) << 32) / (uint64_t(max(end, 1u << 31)) + 1)
               : terms.buckets;
    if (Shape::thread() == 0) map.clamp = clamp, map.scale = scale;
    Curves& curves = storage.curves;
    if (!linear) {
      fit(curves.coarse, map.curves.coarse, 1, [&](uint32_t x) { return x; });
      fit(curves.fine, map.curves.fine, 24, [&](uint32_t x) { return curves.coarse(x); });
    }
    const uint32_t overflow = overflow_sixteenths(terms.buckets, [&](uint32_t x) {
      return __umulhi(linear ? x : curves.fine(curves.coarse(x)), scale);
    });
    // An estimate: leftovers have many partial tiles, and sort at half the speed of a whole array.
    const uint32_t leftover_cost = 2 * onesweep_cost;
    const uint32_t cost = linear ? terms.linear_cost : terms.curved_cost;
    if (!terms.forced && cost + overflow * leftover_cost / 16 >= onesweep_cost) {
      return MapKind::NO_BUCKETS;
    }
    if (Shape::thread() == 0) {
      map.budget = {leftover_cost, terms.forced ? ~0u : onesweep_cost + CENSUS_COST - cost};
    }
    return linear ? MapKind::LINEAR : MapKind::CURVED;
  }

  // A stratified sample: one key from each of SAMPLES equal parts, jittered against periodic input.
  static WB_DEVICE void draw(const Data& data, uint64_t count, RadixKey (&samples)[ITEMS]) {
    typename Data::Key keys[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const uint32_t sample = tile_index<Arrangement::STRIPED, Shape, ITEMS>(i);
      const uint64_t jitter = sample * sample * 0x9e3779b1u >> 20;
      keys[i] = *data.keys(Buffer::INPUT, (count * (sample << 12 | jitter) >> 12) / SAMPLES);
    }
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) samples[i] = data.order(keys[i]);
  }

  static WB_DEVICE int digits_to_sort(const Summary& summary) {
    int digits = 0;
    for (int i = DigitSpan::of(summary.range.low, summary.range.high).digits; i-- > 0;) {
      digits += (summary.differences >> (i * DIGIT_BITS)) % RADIX != 0;
    }
    return digits;
  }

  // Whether no stretch of the sorted sample is over 5/4 as dense as the whole.
  WB_DEVICE bool is_uniform(uint32_t end) const {
    constexpr int STRETCH = SAMPLES < 2048 ? SAMPLES / 4 : 512;
    const int first = min(Shape::thread() * ITEMS, SAMPLES - 1 - STRETCH);
    const uint32_t span = sorted[first + STRETCH].key() - sorted[first].key();
    return __syncthreads_and(span > end / SAMPLES * STRETCH / 5 * 4);
  }

  // Gives each cell a height of `floor`, and a share of the rest by the samples that it holds.
  template <typename AnyCurve, typename Input>
  WB_DEVICE void fit(AnyCurve& shared, AnyCurve& global, uint32_t floor, Input input) {
    const auto begin_of = [&](uint32_t cell) {
      const int below = partition_point(
          0, SAMPLES, [&](int i) { return AnyCurve::cell_of(input(sorted[i].key())) < cell; });
      return cell * floor + (0xffff - AnyCurve::CELLS * floor) * below / SAMPLES;
    };
    for (int cell = Shape::thread(); cell < AnyCurve::CELLS; cell += Shape::THREADS) {
      const uint32_t begin = begin_of(cell);
      global.cells[cell] = shared.cells[cell] = begin << 16 | (begin_of(cell + 1) - begin);
    }
    __syncthreads();
  }

  // Estimates the sixteenths of the keys whose buckets will be too large and need sorting again.
  template <typename Bucket>
  WB_DEVICE uint32_t overflow_sixteenths(uint32_t buckets, Bucket bucket) {
    const float mean = float(SAMPLES) / buckets;
    const int run = 4 + int(4 * mean);  // a bucket that fits rarely has more samples than this
    const auto at = [&](int i) { return sorted[min(max(i, 0), SAMPLES - 1)].key(); };

    Collisions collisions{};
    for (int i = Shape::thread(); i < SAMPLES - 1; i += Shape::THREADS) {
      const uint32_t own = bucket(at(i));
      if (bucket(at(i + 1)) != own) continue;
      const bool heavy = bucket(at(i - run)) == own || bucket(at(i + run)) == own;
      collisions = collisions(collisions, {!heavy, heavy});
    }
    collisions = BlockReduce<Collisions, Shape>{storage.collisions}.reduce(collisions, collisions);

    // Many slightly overfull buckets show only as more sharing than a Poisson distribution gives.
    // The allowance of 3% for sampling noise and the factor of 2 are heuristics.
    const float by_chance = 1 - (1 - expf(-mean)) / mean;
    const float excess = (float(collisions.sharing) / SAMPLES - by_chance) / (1 - by_chance);
    return 16 * min(1.f, float(collisions.heavy) / SAMPLES + 2 * max(0.f, excess - 0.03f));
  }
};

}  // namespace wb
