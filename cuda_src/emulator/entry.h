// Gives each kernel an entry point that Python can call with packed arguments.
#pragma once

#include "builtins.h"

namespace wb::emulator {

// Reads arguments that are packed with their natural alignment.
struct Arguments {
  const char* bytes;
  size_t offset = 0;

  template <typename T>
  T next() {
    alignas(T) char value[sizeof(T)];
    offset += -offset % alignof(T);
    memcpy(value, bytes + offset, sizeof(T));
    offset += sizeof(T);
    return *reinterpret_cast<T*>(value);
  }
};

template <auto KERNEL, typename... Parameters>
const char* enter(const Launch& launch, void (*)(Parameters...)) {
  // Braces, unlike a call's parentheses, read the arguments from left to right.
  struct Call {
    Call(Parameters... arguments) { KERNEL(arguments...); }
  };
  static __shared__ char shared_variable;
  const auto thread_body = [](const char* bytes) {
    [[maybe_unused]] Arguments arguments{bytes};
    Call{arguments.next<Parameters>()...};
  };
  return run_grid(launch, thread_body, &shared_variable);
}

}  // namespace wb::emulator

#define WB_EMULATOR_ENTRY(kernel)                                            \
  extern "C" __attribute__((externally_visible)) const char* kernel##_entry( \
      const wb::emulator::Launch* launch) {                                  \
    return wb::emulator::enter<kernel>(*launch, kernel);                     \
  }
