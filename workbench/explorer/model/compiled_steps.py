"""A trace's steps as the compiled kernel has them.

The emulator traces the source. nvcc drops a load whose value is not used, and ptxas turns a shared
increment whose result is not used into ATOMS.POPC.INC, in which lanes on one word share a pass.
"""

import dataclasses
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import PurePath

from workbench.hardware import GpuModel
from workbench.runtime import BackendUnavailableError
from workbench.runtime.nvcc import compile_offline
from workbench.subjects import Build
from workbench.trace import Step, Trace, steps
from workbench.trace.instructions import Operation

_FIRST_ARCH_THAT_MERGES = 80


def compiled_steps(trace: Trace, build: Build, gpu: GpuModel) -> tuple[list[Step], list[str]]:
    """The steps, and a sentence on each way in which they differ from the source's."""
    found = steps(trace)
    doubtful = [
        step
        for step in found
        if step.in_shared and step.operation != Operation.STORE and step.waste.max() > 1
    ]
    if not doubtful:  # This spares most kernels a compile.
        return found, []
    with suppress(BackendUnavailableError):
        return _corrected(found, doubtful, _instructions_by_line(build, gpu), gpu)
    return found, ["With no nvcc here, these are the source's accesses: it may remove some."]


def _corrected(
    found: list[Step], doubtful: list[Step], code: dict[str, list[str]], gpu: GpuModel
) -> tuple[list[Step], list[str]]:
    files = {line.partition(":")[0] for line in code}
    merges = int(re.sub(r"\D", "", gpu.arch)) >= _FIRST_ARCH_THAT_MERGES
    kept = []
    places: dict[str, dict[str, None]] = defaultdict(dict)
    for step in found:
        place, line = step.source.place, PurePath(step.source.place).name
        if step not in doubtful or line.partition(":")[0] not in files:
            kept.append(step)
        elif step.operation == Operation.LOAD and line not in code:
            places["nvcc removes the load at {}, so it is left out."][place] = None
        elif step.operation == Operation.ATOMIC and merges and _only_counts(line, code):
            requests = step.requests.copy()
            requests["operation"] = Operation.STORE  # which the banks serve in the same way
            kept.append(dataclasses.replace(step, requests=requests))
            places["nvcc merges the increments of one word at {}."][place] = None
        else:
            kept.append(step)
    return kept, [remark.format(", ".join(each)) for remark, each in places.items()]


def _instructions_by_line(build: Build, gpu: GpuModel) -> dict[str, list[str]]:
    """By "file:line". An inlined instruction belongs to the line that called it, too."""
    program = dataclasses.replace(build.program, options=(*build.program.options, "-lineinfo"))
    compiled, files = compile_offline(program, gpu.arch), {}
    for number, path in re.findall(r'\.file\s+(\d+) "([^"]*)"', compiled.ptx):
        name = PurePath(path).name  # nvcc knows a user's file by the name of its kernel.
        files[number] = (program.file_name or name) if name == program.entry_name else name
    code, lines = defaultdict(list), []
    for text in map(str.strip, compiled.ptx_of(build.kernel).splitlines()):
        if text.startswith(".loc\t"):
            places = re.findall(r"(?:\.loc|inlined_at)\s(\d+) (\d+)", text)
            lines = [f"{files[file]}:{number}" for file, number in places]
        for line in lines:
            code[line].append(text)
    return dict(code)


def _only_counts(line: str, code: dict[str, list[str]]) -> bool:
    """Whether each of the line's atomics adds 1, and gives a result that nothing reads."""
    atomics = [text for text in code.get(line, ()) if text.startswith("atom.")]
    adds = [
        re.fullmatch(r"atom\.shared\.add\.[us]32\s+(%\w+), \[.*\], 1;", each) for each in atomics
    ]
    others = "\n".join({text for texts in code.values() for text in texts} - {*atomics})
    registers = set(re.findall(r"%\w+", others))
    return bool(adds) and all(add and add[1] not in registers for add in adds)
