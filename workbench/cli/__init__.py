"""The `workbench` command.

Each subcommand is a module here, with a docstring, `add_arguments(parser)` and `run(args) -> int`.
"""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from workbench import __version__
from workbench.runtime import BackendUnavailableError, CompileError, DeviceError

_COMMANDS = {
    "lab": "open the notebooks in JupyterLab",
    "doctor": "say what this machine has, and which back end will run",
    "precompile": "compile the kernels that calls will need, with or without a GPU",
    "sweep": "verify and time a primitive over a range of policies",
    "tune": "search for the fastest sort policy",
    "show": "print a saved table",
    "compare": "compare two saved tables",
    "bench": "time the sort and the scan beside CUB",
}
# What bad input or a missing tool raises. Anything else is our fault, and keeps its traceback.
_EXPECTED_ERRORS = (
    ValueError,
    TypeError,
    OverflowError,
    OSError,
    MemoryError,
    BackendUnavailableError,
    CompileError,
    DeviceError,
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # An ASCII locale gets escapes, as stderr does.
        sys.stdout.reconfigure(errors="backslashreplace")
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    parser = _Parser(
        prog="workbench", description="Explore and tune CUDA primitives, and time their sort."
    )
    parser.add_argument("--version", action="version", version=f"workbench {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name == words[0]:  # Only this one is imported: some take a second to load pandas.
            module = import_module(f"{__name__}.{name}")
            command.description = module.__doc__
            module.add_arguments(command)

    args = parser.parse_args(words)

    def report(message: object, *_: object, **__: object) -> None:
        print(f"workbench {words[0]}: {message}", file=sys.stderr)

    try:
        with warnings.catch_warnings():
            warnings.showwarning = report
            return int(module.run(args))
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        sys.stdout = None
        return 141
    except _EXPECTED_ERRORS as error:
        report(error)
        return 2
    except KeyboardInterrupt:
        return 130
