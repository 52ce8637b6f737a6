// Random-looking numbers for choosing samples.
#pragma once

#include <thread/config.cuh>

namespace wb {

// Consecutive numbers give results whose upper bits look independent.
WB_DEVICE uint32_t scramble(uint32_t number) {
  number *= 0x9e3779b1u;
  number = (number ^ number >> 15) * 0x85ebca6bu;
  return (number ^ number >> 13) * 0xc2b2ae35u;
}

}  // namespace wb
