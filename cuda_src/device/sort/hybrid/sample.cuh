// Makes the hybrid sort's bucket map from a sample of the keys, and judges whether it will pay.
#pragma once

#include <block/bin_sort.cuh>
#include <block/reduce.cuh>
#include <device/sort/hybrid/bucket_map.cuh>
#include <device/sort/onesweep/plan.cuh>

namespace wb {

// What the host knows of the choice. Costs are in sixteenths of a onesweep pass.
struct BucketTerms {
  uint32_t buckets;
  uint32_t linear_cost, curved_cost;  // of the passes into buckets and the finish
  uint32_t forced;
};

// One block runs it.
template <typename Data, typename Shape, int ITEMS>
struct SampleAgent {
  using Word = typename Data::Word;
  using Sort = BlockBinSort<Shape, ITEMS>;
  using Map = BucketMap<Word>;
  static constexpr int SAMPLES = Shape::THREADS * ITEMS;
  static constexpr uint32_t COUNT_COST = 6;  // of the census, which turning back would not save

  struct Survey {
    Extent<Word> extent;
    Word differences;  // the bits in which some word differs from the first

    WB_DEVICE Survey operator()(Survey a, Survey b) const {
      return {a.extent | b.extent, a.differences | b.differences};
    }
  };

  // Counts of samples.
  struct Crowding {
    int sharing;  // that share a bucket with the next sample
    int heavy;    // in buckets that are surely too large

    WB_DEVICE Crowding operator()(Crowding a, Crowding b) const {
      return {a.sharing + b.sharing, a.heavy + b.heavy};
    }
  };

  struct TempStorage {
    typename Sort::TempStorage sort;
    typename Sort::Tile sorted;
    typename BlockReduce<Survey, Shape>::TempStorage survey;
    typename BlockReduce<Crowding, Shape>::TempStorage crowding;
    Curves curves;
  };

  TempStorage& storage;
  const typename Sort::Tile& sorted = storage.sorted;

  // Fills in `map`, and returns whether to use it.
  WB_DEVICE bool run(const Data& data, uint64_t count, BucketTerms terms, Map& map) {
    const Spread spread = choose(data, count, terms, map);
    if (Shape::thread() == 0) map.spread = spread, map.large_buckets = 0;
    return spread != Spread::NO_BUCKETS;
  }

 private:
  WB_DEVICE Spread choose(const Data& data, uint64_t count, BucketTerms terms, Map& map) {
    Word words[ITEMS];
    draw(data, count, words);
    const Word first = data.order(*data.keys(Place::INPUT, 0));
    Survey survey{Extent<Word>::empty(), 0};
    bool rises = false, falls = false;
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      survey = survey(survey, {{words[i], words[i]}, words[i] ^ first});
      rises |= i > 0 && words[i] > words[max(i - 1, 0)];
      falls |= i > 0 && words[i] < words[max(i - 1, 0)];
    }
    survey = BlockReduce<Survey, Shape>(storage.survey).reduce(survey, survey);
    const bool looks_ordered = !__syncthreads_or(rises) || !__syncthreads_or(falls);
    const uint32_t onesweep_cost = 16 * digits_to_sort(survey);
    if (!terms.forced && (looks_ordered || onesweep_cost <= terms.linear_cost)) {
      return Spread::NO_BUCKETS;
    }

    // Keys beyond the sample's ends would crowd the end buckets, so the window is a little wider.
    const Word margin = (survey.extent.high - survey.extent.low) / (SAMPLES / 8);
    const auto window =
        Window<Word>::of(survey.extent.low - min(margin, survey.extent.low),
                         survey.extent.high + min(margin, Word(~survey.extent.high)));
    uint32_t fractions[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) fractions[i] = window(words[i]);
    const uint32_t end = window(window.high);
    Sort(storage.sort, storage.sorted).sort(fractions, SAMPLES, {0, end}, [] {});
    const bool linear = is_even(end);
    if (!terms.forced && !linear && onesweep_cost <= terms.curved_cost) return Spread::NO_BUCKETS;
    const uint32_t scale =
        linear ? (uint64_t(terms.buckets) << 32) / (uint64_t(max(end, 1u << 31)) + 1)
               : terms.buckets;
    if (Shape::thread() == 0) map.window = window, map.scale = scale;
    Curves& curves = storage.curves;
    if (!linear) {
      fit(curves.coarse, map.curves.coarse, 1, [&](uint32_t x) { return x; });
      fit(curves.fine, map.curves.fine, 24, [&](uint32_t x) { return curves.coarse(x); });
    }
    const uint32_t overflow = overflow_sixteenths(terms.buckets, [&](uint32_t x) {
      return __umulhi(linear ? x : curves.fine(curves.coarse(x)), scale);
    });
    // Leftover buckets sort at about half the speed of a whole array, in their partial tiles.
    const uint32_t leftover_cost = 2 * onesweep_cost;
    const uint32_t cost = linear ? terms.linear_cost : terms.curved_cost;
    if (!terms.forced && cost + overflow * leftover_cost / 16 >= onesweep_cost) {
      return Spread::NO_BUCKETS;
    }
    if (Shape::thread() == 0) {
      map.budget = {leftover_cost, terms.forced ? ~0u : onesweep_cost + COUNT_COST - cost};
    }
    return linear ? Spread::LINEAR : Spread::CURVED;
  }

  // One key from each of SAMPLES equal stretches, at a scrambled place so that no period hides.
  static WB_DEVICE void draw(const Data& data, uint64_t count, Word (&words)[ITEMS]) {
    typename Data::Key keys[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) {
      const uint32_t sample = tile_index<Arrangement::STRIPED, Shape, ITEMS>(i);
      const uint64_t jitter = sample * sample * 0x9e3779b1u >> 20;
      keys[i] = *data.keys(Place::INPUT, (count * (sample << 12 | jitter) >> 12) / SAMPLES);
    }
#pragma unroll
    for (int i = 0; i < ITEMS; ++i) words[i] = data.order(keys[i]);
  }

  static WB_DEVICE int digits_to_sort(const Survey& survey) {
    int digits = 0;
    for (int i = DigitSpan::of(survey.extent.low, survey.extent.high).digits; i-- > 0;) {
      digits += (survey.differences >> (i * DIGIT_BITS)) % RADIX != 0;
    }
    return digits;
  }

  // Whether no stretch of the sorted sample is much denser than the whole.
  WB_DEVICE bool is_even(uint32_t end) const {
    constexpr int STRETCH = SAMPLES < 2048 ? SAMPLES / 4 : 512;
    const int first = min(Shape::thread() * ITEMS, SAMPLES - 1 - STRETCH);
    const uint32_t span = sorted[first + STRETCH].word() - sorted[first].word();
    return __syncthreads_and(span > end / SAMPLES * STRETCH / 5 * 4);
  }

  // Gives each cell a height of `floor`, and a share of the rest by the samples that it holds.
  template <typename AnyCurve, typename Input>
  WB_DEVICE void fit(AnyCurve& shared, AnyCurve& global, uint32_t floor, Input input) {
    const auto begin_of = [&](uint32_t cell) {
      const int below = partition_point(
          0, SAMPLES, [&](int i) { return AnyCurve::cell_of(input(sorted[i].word())) < cell; });
      return cell * floor + (0xffff - AnyCurve::CELLS * floor) * below / SAMPLES;
    };
    for (int cell = Shape::thread(); cell < AnyCurve::CELLS; cell += Shape::THREADS) {
      const uint32_t begin = begin_of(cell);
      global.cells[cell] = shared.cells[cell] = begin << 16 | (begin_of(cell + 1) - begin);
    }
    __syncthreads();
  }

  // Estimates the share of the keys whose buckets will be too large and need sorting again.
  template <typename Bucket>
  WB_DEVICE uint32_t overflow_sixteenths(uint32_t buckets, Bucket bucket) {
    const float mean = float(SAMPLES) / buckets;
    const int run = 4 + int(4 * mean);  // a bucket that fits rarely has more samples than this
    const auto at = [&](int i) { return sorted[min(max(i, 0), SAMPLES - 1)].word(); };

    Crowding crowding{};
    for (int i = Shape::thread(); i < SAMPLES - 1; i += Shape::THREADS) {
      const uint32_t own = bucket(at(i));
      if (bucket(at(i + 1)) != own) continue;
      const bool heavy = bucket(at(i - run)) == own || bucket(at(i + run)) == own;
      crowding = crowding(crowding, {!heavy, heavy});
    }
    crowding = BlockReduce<Crowding, Shape>(storage.crowding).reduce(crowding, crowding);

    // Many buckets that are each somewhat too large show only as more sharing than chance gives.
    const float by_chance = 1 - (1 - expf(-mean)) / mean;
    const float excess = (float(crowding.sharing) / SAMPLES - by_chance) / (1 - by_chance);
    return 16 * min(1.f, float(crowding.heavy) / SAMPLES + 2 * max(0.f, excess - 0.03f));
  }
};

}  // namespace wb
