// Needs: Word, STABLE.
#include <block/proxy_sort.cuh>

using Shape = wb::BlockShape<128>;
constexpr int ITEMS = 15;
using Sort = wb::BlockProxySort<Word, STABLE, Shape, ITEMS>;

// Writes the order of the words, unless the try fails.
extern "C" __global__ void try_sort(const Word* in, int count, Word low, Word high, int* order) {
  __shared__ Sort::TempStorage storage;
  const auto load = [&](Word(&words)[ITEMS]) {
    wb::for_each_item<wb::Arrangement::WARP_STRIPED, Shape, ITEMS>(
        count, [&](int i, int index) { words[i] = in[index]; });
  };
  Word words[ITEMS] = {};
  load(words);
  Sort sort{storage, {low, high}};
  if (!sort.try_sort(words, count, load, [] {})) return;
  for (int i = threadIdx.x; i < count; i += Shape::THREADS) order[i] = sort(i).index();
}
