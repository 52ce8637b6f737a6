// What compiles, so that a file's other kernels can run, but ends a launch that reaches it.
#pragma once

#include <stdio.h>

#include <builtins.h>

namespace wb::emulator {

// translation.py puts a call of this in the place of each asm statement.
[[noreturn]] inline void unsupported_ptx(const char* file = __builtin_FILE(),
                                         int line = __builtin_LINE()) {
  static char what[512];
  snprintf(what, sizeof(what), "the inline PTX at %s:%d", basename(file), line);
  unsupported(what);
}

}  // namespace wb::emulator

// Only PTX can use its result.
inline size_t __cvta_generic_to_shared(const void*) { return 0; }

#define WB_UNSUPPORTED(name, what)                    \
  template <typename T = void, typename... Arguments> \
  inline T name(Arguments...) {                       \
    wb::emulator::unsupported(what);                  \
  }
WB_UNSUPPORTED(tex1Dfetch, "textures")
WB_UNSUPPORTED(tex1D, "textures")
WB_UNSUPPORTED(tex2D, "textures")
WB_UNSUPPORTED(tex3D, "textures")
WB_UNSUPPORTED(tex2DLayered, "textures")
WB_UNSUPPORTED(surf2Dread, "surfaces")
WB_UNSUPPORTED(surf2Dwrite, "surfaces")
#undef WB_UNSUPPORTED
