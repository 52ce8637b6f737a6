"""Turns a user's preprocessed CUDA into C++, where no macro could. Every line keeps its number."""

import re
from contextlib import suppress
from pathlib import Path

from workbench.runtime import toolchain
from workbench.runtime.errors import BackendUnavailableError
from workbench.runtime.program import Program

# These are written in inline PTX, or for nvcc's own built-ins.
_LIBRARIES = {
    r"cub/": "CUB",
    r"thrust/": "Thrust",
    r"cutlass/|cute/": "CUTLASS",
    r"cuda/": "libcu++",
    r"mma\.h": "the tensor cores' mma.h",
    r"cuda_pipeline|cuda_awbarrier|cooperative_groups/memcpy_async": "asynchronous copies",
    r"curand_kernel\.h": "cuRAND",
    r"cuda_fp[468]\.h": "floats of fewer than 16 bits",
}
_LINE_MARKER = re.compile(r'^# (\d+) "(.*)"(.*)\n', re.MULTILINE)
_LITERAL = (
    r"""R"(?P<fence>\w*)\((?s:.*?)\)(?P=fence)"|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\])'"""
)
_QUALIFIERS = r"(?:\s|const\b|volatile\b|__attribute__\s*\(\(.*?\)\)+|alignas\s*\(.*?\)+)*"
_CONSTRUCT = re.compile(
    r'(?P<exported>extern\s+"C"\s)(?=[^(){};]*=)'
    rf"|{_LITERAL}|operator\s*<<"  # These are matched only to be passed over.
    r"|(?P<launch><<\s*<[^;]*?>>\s*>)(?=\s*\()"
    rf"|(?P<dynamic>\b(?:extern{_QUALIFIERS}thread_local|thread_local{_QUALIFIERS}extern)\b[^;]*)"
    r"|(?P<static>\bthread_local\b[^;{}=]*\]\s*;)"
    r'|(?P<assembly>\b(?:asm|__asm|__asm__)\b[\s\w]*\((?!\s*""\s*[:)])(?:"(?:\\.|[^"\\])*"|[^";])*)'
    r"|(?P<main>\bmain)(?=\s*\()"
)
_UNBOUNDED_ARRAY = re.compile(
    r"(\w+)(\s*\[\s*\](?:\s*\[[^]]*\])*)(?:\s*__attribute__\s*\(\(.*\)\))?"
)


def preprocessor_options(program: Program) -> tuple[str, ...]:
    """Without nvcc, only what needs none of the toolkit's headers compiles."""
    toolkit: list[str] = []
    with suppress(BackendUnavailableError):
        toolkit = [f"-isystem{folder}" for folder in toolchain.nvcc_include_dirs()]
        release = zip(("MAJOR", "MINOR"), toolchain.nvcc_release().split("."), strict=False)
        toolkit += [f"-D__CUDACC_VER_{part}__={number}" for part, number in release]
    # Or a system header's macro, such as NULL, would split a statement with line markers.
    return ("-ftrack-macro-expansion=0", *toolkit)


def refuse_libraries(program: Program) -> None:
    """Raises BackendUnavailableError if a library is the likely cause of a failed compile."""
    for headers, library in _LIBRARIES.items():
        if re.search(rf'(?m)^\s*#\s*include\s*[<"](?:{headers})', "\n".join(program.texts)):
            raise BackendUnavailableError(f"the emulator cannot run {library}") from None


def translate(preprocessed: Path, target: Path) -> None:
    """Consumes the file. Latin-1 passes any bytes through as they are."""
    target.write_text(_to_cpp(preprocessed.read_text("latin-1")), "latin-1")
    preprocessed.unlink()


def _to_cpp(preprocessed: str) -> str:
    """The system's and the toolkit's headers are left as they are."""
    parts, start, place = [], 0, ("", True)
    for marker in _LINE_MARKER.finditer(preprocessed):
        if (next_place := (marker[2], "3" in marker[3])) != place:
            part = preprocessed[start : marker.start()]
            parts.append(part if place[1] else _CONSTRUCT.sub(_translate, part))
            start, place = marker.start(), next_place
    return "".join([*parts, _CONSTRUCT.sub(_translate, preprocessed[start:])])


def _translate(found: re.Match[str]) -> str:
    text = found[0]
    line_breaks = "\n" * text.count("\n")
    match found.lastgroup:
        case "exported":  # The compiler drops all that is neither so marked nor reached from such.
            return f"{text}__attribute__((externally_visible)) "
        case "main":
            return "wb_unused_main"
        case "launch":  # Only host code has one.
            return line_breaks
        case "assembly":
            return f"wb::emulator::unsupported_ptx(){line_breaks}"
        case "static":  # Or g++ may guard an array of structs by a flag, which a trace would show.
            return re.sub(r"\](?=\s*(;|,\s*\w+\s*[\[,]))", "]{}", text)
        case "dynamic":  # `extern __shared__ float s[]` becomes a reference to an array.
            declaration = re.sub(r"\bthread_local\b", "", re.sub(r"\bextern\b", "static", text))
            arena = "wb::emulator::dynamic_shared_arena"
            return _UNBOUNDED_ARRAY.sub(
                rf"(&\1)\2 = reinterpret_cast<decltype(\1)>({arena})", declaration
            )
    return text
