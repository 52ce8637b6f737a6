// One thread's load or store of any trivially copyable type, with a cache modifier.
//
// The item moves in the widest words that its alignment allows. An iterator that yields a
// reference has the modifier applied to the item's address, which must be in global memory unless
// the modifier is DEFAULT or VOLATILE. One that yields a value or a proxy has no address to apply
// it to, and is simply dereferenced.
#pragma once

#include <thread/storage.cuh>

namespace wb {

template <LoadModifier MODIFIER = LoadModifier::DEFAULT, typename Iterator>
WB_DEVICE auto thread_load(Iterator input) {
  if constexpr (MODIFIER == LoadModifier::DEFAULT ||
                !stl::is_lvalue_reference_v<decltype(*input)>) {
    return *input;
  } else {
    using T = stl::decay_t<decltype(*input)>;
    const auto* source = reinterpret_cast<const typename Words<T>::Word*>(const_cast<T*>(&*input));
    Words<T> item;
#pragma unroll
    for (int i = 0; i < item.COUNT; ++i) item.words[i] = ptx::CacheLoad<MODIFIER>::load(source + i);
    return bit_cast<T>(item);
  }
}

template <StoreModifier MODIFIER = StoreModifier::DEFAULT, typename Iterator, typename Value>
WB_DEVICE void thread_store(Iterator output, const Value& value) {
  if constexpr (MODIFIER == StoreModifier::DEFAULT ||
                !stl::is_lvalue_reference_v<decltype(*output)>) {
    *output = value;
  } else {
    using T = stl::decay_t<decltype(*output)>;
    static_assert(!stl::is_const_v<stl::remove_reference_t<decltype(*output)>>,
                  "thread_store cannot write to a const item");
    auto* target = reinterpret_cast<typename Words<T>::Word*>(const_cast<T*>(&*output));
    const auto item = bit_cast<Words<T>, T>(value);
#pragma unroll
    for (int i = 0; i < item.COUNT; ++i)
      ptx::CacheStore<MODIFIER>::store(target + i, item.words[i]);
  }
}

}  // namespace wb
