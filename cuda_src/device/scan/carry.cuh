// The ways in which a device-wide scan carries its prefix from tile to tile.
#pragma once

namespace wb {

enum class CarryAlgorithm {
  LOOK_BACK,       // one pass, in which each tile gathers its prefix from those before it
  RUNNING_PREFIX,  // each block carries a total over consecutive tiles, in two passes
};

}  // namespace wb
