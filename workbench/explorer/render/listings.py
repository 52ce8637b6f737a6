"""A row as code: its PTX, its SASS, and the Python that reproduces it."""

import re
import shutil
from collections import Counter
from collections.abc import Callable

from cuda.pathfinder import find_nvidia_binary_utility
from markupsafe import Markup

from workbench.algorithms import Choice
from workbench.explorer.model.request import Request
from workbench.explorer.model.results import Entry
from workbench.explorer.render.markup import join, note, tag
from workbench.explorer.render.views import NothingToShowError
from workbench.measure import Options
from workbench.runtime import toolchain
from workbench.runtime.nvcc import compile_offline
from workbench.subjects import Kernel
from workbench.subjects.operations import OperationSubject

_ACCESS = {  # memory and barrier instructions
    "PTX": r"(?<![\w.$])((?:ld|st|atom|red)\.(?!param)[\w.:]+|bar(?:rier)?\.[\w.]+)",
    "SASS": r"\b((?:(?:LD|ST)[GSL]?|ATOM[GS]?|REDG?|BAR)\b[\w.]*)",
}


def _code(entry: Entry, language: str) -> str:
    """The entry's kernel in PTX or SASS."""
    build = entry.configuration.build(entry.gpu)
    compiled = compile_offline(build.program, entry.gpu.arch)
    if language == "PTX":
        return re.sub(r"(?m)^\s*(// (begin|end) inline asm)?\n", "", compiled.ptx_of(build.kernel))
    if not (nvdisasm := shutil.which("nvdisasm") or find_nvidia_binary_utility("nvdisasm")):
        raise NothingToShowError("SASS needs nvdisasm: pip install nvidia-cuda-nvdisasm")
    whole = toolchain.run(nvdisasm, "--print-code", compiled.cubin_of(build.kernel))
    symbol = re.escape(compiled.symbol(build.kernel))
    found = re.search(rf"(?ms)^\.text\.{symbol}:\n(.*?)(?=^//-----|\Z)", whole)
    return re.sub(r"(?m)^ +(/\*\w+\*/) {10}", r"\1", found[1] if found else whole).rstrip()


def _counts(code: str, language: str) -> str:
    counts = Counter(re.findall(_ACCESS[language], code))
    return ", ".join(f"{count} \N{MULTIPLICATION SIGN} {name}" for name, count in counts.items())


def listing(entry: Entry, title: str, language: str) -> Markup:
    """The kernel's code, with its memory and barrier instructions marked."""
    pieces = re.split(_ACCESS[language], code := _code(entry, language))
    marked = [tag("mark", piece) if index % 2 else piece for index, piece in enumerate(pieces)]
    summary = f"{title}, compiled for {entry.gpu.arch}: {_counts(code, language)}"
    return join(note(summary), tag("pre", marked))


def instruction_table(titled: list[tuple[str, Entry]]) -> Markup:
    """How often each kernel has each memory and barrier instruction."""
    head = tag("tr", [tag("th", each, class_="wb-text") for each in ("", *_ACCESS)])
    rows = (
        [title, *(_counts(_code(entry, language), language) for language in _ACCESS)]
        for title, entry in titled
    )
    body = [tag("tr", [tag("td", cell, class_="wb-words") for cell in row]) for row in rows]
    return tag("table", tag("thead", head), tag("tbody", body))


def python(
    entry: Entry, request: Request, name_of: Callable[[object, str], str] = lambda _, kind: kind
) -> str:
    """`name_of` gives the variable that holds the user's own "keys", "values" or "kernel"."""
    configuration = entry.configuration
    primitive, workload = configuration.primitive, configuration.workload
    arguments = {
        name: f"wb.{value!r}" if isinstance(value, Choice) else repr(value)
        for name, value in configuration.settings
    }
    arguments |= {
        name: repr(value) if name in primitive.problem else f'"{value}"'
        for name, value in workload.options
    }
    if workload.keys is not None:
        arguments["keys"] = name_of(request.keys, "keys")
        if workload.values is not None:
            del arguments["value_dtype"]
            arguments["values"] = name_of(request.axes["values"], "values")
    elif primitive.has_size:
        arguments |= {"dtype": f'"{workload.dtype.name}"', "size": f"{workload.size:_}"}
        if primitive.reads_input:
            arguments["distribution"] = f'"{workload.distribution}"'
    if request.backend:
        arguments["backend"] = repr(request.backend)
    if request.gpu:
        arguments["gpu"] = f'"{entry.gpu.name}"'
    chosen = {"device": request.device}
    chosen |= {name: getattr(request.options, name) for name in ("cub", "counters", "warm")}
    arguments |= {name: repr(value) for name, value in chosen.items() if value}
    if request.options.timeout != Options.timeout:
        arguments["timeout"] = repr(request.options.timeout)

    kernel = name_of(primitive, "kernel") if isinstance(primitive, Kernel) else ""
    lines = [
        "import workbench as wb\n",
        "table = wb.sweep(",
        f"    {kernel}," if kernel else f'    "{primitive.name}",',
        *(f"    {name}={value}," for name, value in arguments.items()),
        ")",
        f"policy = wb.policy_from_row(table.iloc[0]{kernel and ', '}{kernel})",
    ]
    if isinstance(primitive, OperationSubject):
        function = primitive.kind.name.removesuffix("_with_indices")
        lines.append(f"# To run it on your data, give wb.{function} the argument policy=policy.")
    return "\n".join([*lines, "print(policy.to_cpp())"])
