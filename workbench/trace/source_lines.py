"""The lines of source behind a site in a watched program."""

import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from workbench.paths import CUDA_SRC
from workbench.runtime import toolchain

# An access that is made inside one of these belongs to the line that called it.
_WRAPPERS = re.compile(
    r"/include/c\+\+/|^/usr/include/|/cuda_src/(emulator/|thread/(load_store|storage|scan)\.cuh$)"
)
_LINE_DIRECTIVE = re.compile(r'#line (\d+)(?: "(.*)")?')


@dataclass(frozen=True)
class SourceLine:
    place: str  # such as "block/store.cuh:70"; empty where binutils is not installed
    text: str


def source_lines(library: Path, sites: Iterable[int]) -> dict[int, list[SourceLine]]:
    """For each site its own line, and then those of the calls that lead to it."""
    lines: dict[int, list[SourceLine]] = {site: [] for site in sites}
    if addr2line := shutil.which("addr2line"):
        calls = (hex(site - 1) for site in lines)  # A site is the address after its call.
        report = toolchain.run(addr2line, "--addresses", "--inlines", "--exe", library, *calls)
        for site, frames in zip(lines, re.split(r"(?m)^0x\w+$", report)[1:], strict=True):
            places = re.findall(r"(?m)^(/.+):(\d+)", frames)
            lines[site] = [
                source_line(Path(file), int(number), library)
                for file, number in places
                if not _WRAPPERS.search(file)
            ]
    return {site: found or [SourceLine("", "")] for site, found in lines.items()}


def with_places(message: str, library: Path) -> str:
    """With each site, spelled as <0x1f2>, as its file and line."""

    def place(site: re.Match[str]) -> str:
        (lines,) = source_lines(library, [int(site[1], 16)]).values()
        return " from ".join(each.place for each in lines) or "a line that needs binutils to name"

    return re.sub(r"<(0x[0-9a-f]+)>", place, message)


def source_line(path: Path, number: int, library: Path) -> SourceLine:
    # The cache may hold what another installation built from the same headers.
    header = CUDA_SRC / str(path).rpartition(f"/{CUDA_SRC.name}/")[2]
    path = header if header.is_file() else path
    if path.is_file():
        text = "".join(path.read_text(errors="replace").split("\n")[number - 1 : number])
    else:
        text = _compiled_line(library.with_suffix(".cpp"), path.name, number)
    name = path.relative_to(CUDA_SRC) if path.is_relative_to(CUDA_SRC) else path.name
    return SourceLine(f"{name}:{number}", text.strip())


def _compiled_line(compiled: Path, name: str, wanted: int) -> str:
    """A user's source is part of the compiled text, where #line gives it its name and numbers."""
    file, number, found = "", 1, ""
    for line in compiled.read_text(errors="replace").split("\n"):
        if directive := _LINE_DIRECTIVE.fullmatch(line):
            file, number = directive[2] or file, int(directive[1])
            continue
        if (file, number) == (name, wanted):
            found = line  # The last one: lines that were put in come before a #line.
        number += 1
    return found
