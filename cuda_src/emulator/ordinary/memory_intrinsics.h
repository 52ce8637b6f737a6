// Loads and stores with a cache hint, and the atomics that builtins.h leaves out.
#pragma once

#include <builtins.h>

// clang-format off
#define WB_LOAD(name) template <typename T> inline T name(const T* address) { return *address; }
#define WB_STORE(name) \
  template <typename T> inline void name(T* address, std::common_type_t<T> item) { *address = item; }
WB_LOAD(__ldca) WB_LOAD(__ldcg) WB_LOAD(__ldcs) WB_LOAD(__ldlu) WB_LOAD(__ldcv)
WB_STORE(__stwb) WB_STORE(__stcg) WB_STORE(__stcs) WB_STORE(__stwt)
#undef WB_LOAD
#undef WB_STORE
    // clang-format on

    inline void __threadfence_system() {
  __threadfence();
}

inline unsigned atomicInc(unsigned* address, unsigned last) {
  return wb::emulator::update(address, [=](unsigned old) { return old >= last ? 0 : old + 1; });
}
inline unsigned atomicDec(unsigned* address, unsigned last) {
  return wb::emulator::update(address,
                              [=](unsigned old) { return !old || old > last ? last : old - 1; });
}
inline float2 atomicAdd(float2* address, float2 item) {
  return wb::emulator::update(address,
                              [=](float2 old) { return float2{old.x + item.x, old.y + item.y}; });
}
inline float4 atomicAdd(float4* address, float4 item) {
  return wb::emulator::update(address, [=](float4 old) {
    return float4{old.x + item.x, old.y + item.y, old.z + item.z, old.w + item.w};
  });
}

// Every atomic here is one for the whole system.
#define WB_SCOPED(name, scope)                      \
  template <typename... Arguments>                  \
  inline auto name##scope(Arguments... arguments) { \
    return name(arguments...);                      \
  }
#define WB_SCOPES(name) WB_SCOPED(name, _block) WB_SCOPED(name, _system)
WB_SCOPES(atomicAdd)
WB_SCOPES(atomicSub)
WB_SCOPES(atomicAnd)
WB_SCOPES(atomicOr)
WB_SCOPES(atomicXor)
WB_SCOPES(atomicMin)
WB_SCOPES(atomicMax)
WB_SCOPES(atomicExch)
WB_SCOPES(atomicCAS)
WB_SCOPES(atomicInc)
WB_SCOPES(atomicDec)
#undef WB_SCOPES
#undef WB_SCOPED
