// Needs: Word, STABLE.
#include <block/proxy_sort.cuh>

using Shape = wb::BlockShape<128>;
constexpr int ITEMS = 15;
using Sort = wb::BlockProxySort<Word, STABLE, Shape, ITEMS>;

// Writes the order of the words, unless the try fails.
extern "C" __global__ void try_sort(const Word* in, int count, Word low, Word high, int* order) {
  __shared__ Sort::TempStorage storage;
  const auto for_each = [&](auto visit) {
    wb::for_each_item<wb::Arrangement::WARP_STRIPED, Shape, ITEMS>(count, visit);
  };
  const auto read_again = [&](auto visit) {
    for_each([&](int, int index) { visit(in[index], index); });
  };
  Word words[ITEMS] = {};
  uint32_t held = 0;
  for_each([&](int i, int index) { words[i] = in[index], held |= 1 << i; });
  Sort sort{storage, {low, high}};
  if (!sort.try_sort(words, held, count, for_each, read_again)) return;
  for (int i = threadIdx.x; i < count; i += Shape::THREADS) order[i] = sort(i).index();
}
