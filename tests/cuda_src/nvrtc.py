"""Compiles by NVRTC, with no GPU and no headers but the program's own."""

import ctypes

from cuda.pathfinder import load_nvidia_dynamic_lib

from workbench.runtime import CompileError


def nvrtc_ptx(program, arch="compute_75"):
    nvrtc = ctypes.CDLL(load_nvidia_dynamic_lib("nvrtc").abs_path)
    handle = ctypes.c_void_p()

    def fetch(what):
        size = ctypes.c_size_t()
        nvrtc[f"nvrtcGet{what}Size"](handle, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        nvrtc[f"nvrtcGet{what}"](handle, text)
        return text.value.decode()

    options = ["-std=c++17", f"-arch={arch}", *(f"-I{path}" for path in program.include_path)]
    arguments = (ctypes.c_char_p * len(options))(*map(str.encode, options))
    nvrtc.nvrtcCreateProgram(ctypes.byref(handle), program.source.encode(), b"a.cu", 0, None, None)
    try:
        failed = nvrtc.nvrtcCompileProgram(handle, len(options), arguments)
        if (log := fetch("ProgramLog")) or failed:  # A warning counts too.
            raise CompileError(log)
        return fetch("PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(handle))
