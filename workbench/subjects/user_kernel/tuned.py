"""The winner of a search over the user's kernel, and the files that keep it for later processes."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from workbench.operations import saved
from workbench.policies import Policy
from workbench.subjects.settings import parse_setting
from workbench.subjects.user_kernel.launcher import Launcher
from workbench.subjects.user_kernel.policy import CppName
from workbench.subjects.workload import Workload

if TYPE_CHECKING:
    import pandas as pd

    from workbench.subjects.user_kernel.kernel import Kernel


@dataclass(frozen=True)
class SavedKernel:
    gpu: str
    kernel: str
    source_hash: str
    problem: dict[str, Any]
    held: dict[str, Any]  # the parameters that were not searched, nor at their defaults
    parameters: dict[str, Any]
    row: dict[str, Any]

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, str if name in ("gpu", "kernel", "source_hash") else dict):
                raise TypeError(f"{name} is {value!r}")
        for value in self.parameters.values():
            if not isinstance(value, int):
                CppName.parse(value)  # It goes into the source.
        if not (isinstance(self.row["time_ms"], int | float) and isinstance(self.row["date"], str)):
            raise TypeError("its row has no time and date")


class TunedKernel(Launcher):
    """Launches the winner. `row` is its measurement, and `table` has all that the search tried."""

    def __init__(
        self,
        kernel: "Kernel",
        policy: Policy,
        workload: Workload,
        row: Mapping[str, Any],
        table: "pd.DataFrame | None" = None,  # which is not saved
    ) -> None:
        super().__init__(kernel, policy, workload)
        self.row, self.table = dict(row), table

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(vars(self.policy))

    @property
    def time_ms(self) -> float:
        return float(self.row["time_ms"])

    def save(self, held: Sequence[str] = ()) -> None:
        """A `held` parameter, such as a type, has a winner for each of its values."""
        kernel, parameters = self.kernel, _plain(self.parameters)
        defaults = _plain(vars(kernel.default))
        others = {name: parameters[name] for name in held if parameters[name] != defaults[name]}
        problem = _problem(kernel, self.workload)
        key = self.row["gpu"], kernel.name, kernel.source_hash, problem, others
        saved.write(saved.file_for("kernel", key), vars(SavedKernel(*key, parameters, self.row)))


def saved_kernels() -> list[SavedKernel]:
    return sorted(_read_all(), key=lambda each: (each.gpu, each.kernel, each.row["date"]))


def find_tuned(kernel: "Kernel", gpu: str, axes: Mapping[str, Any]) -> TunedKernel:
    """Raises LookupError, which says what is saved instead."""
    defaults = vars(kernel.default)
    wanted = _plain({n: parse_setting(n, defaults[n], axes[n]) for n in axes if n in defaults})
    workload = kernel.workload(**{name: axes[name] for name in axes if name not in defaults})
    problem = _problem(kernel, workload)
    named = [each for each in saved_kernels() if each.kernel == kernel.name]
    here = [each for each in named if each.gpu == gpu]
    current = [
        each
        for each in here
        if each.source_hash == kernel.source_hash and each.parameters.keys() == defaults.keys()
    ]
    found = [e for e in current if e.problem == problem and wanted.items() <= e.parameters.items()]
    if found:  # The latest, of those that held the fewest parameters that were not asked for.
        best = min(reversed(found), key=lambda each: len(each.held.keys() - wanted.keys()))
        settings = {n: parse_setting(n, defaults[n], best.parameters[n]) for n in defaults}
        return TunedKernel(kernel, kernel.policy(**settings), workload, best.row)
    reason = "nothing is saved for it"
    if current:
        reason = "it is for " + "; ".join(as_text(each.problem | each.held) for each in current)
    elif named:
        reason = "its source or parameters have changed" if here else f"it is on the {named[0].gpu}"
    raise LookupError(
        f"{kernel.name} is not tuned for {as_text(problem | wanted)} on the {gpu} ({reason}): "
        "run wb.tune with save=True"
    )


def as_text(axes: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in axes.items()) or "its one problem"


def _problem(kernel: "Kernel", workload: Workload) -> dict[str, Any]:
    implicit = {"dtype": workload.dtype.name, "size": workload.size} if kernel.has_size else {}
    return _plain(dict(sorted(workload.options)) | implicit)


def _plain(axes: Mapping[str, Any]) -> dict[str, Any]:
    """As they come back from JSON."""
    return {name: v if isinstance(v, int | float) else str(v) for name, v in axes.items()}


def _read_all() -> Iterator[SavedKernel]:
    for path in saved.files("kernel"):
        try:
            yield SavedKernel(**saved.read(path))
        except FileNotFoundError:
            pass
        except (OSError, ValueError, TypeError, KeyError) as error:
            warnings.warn(
                f"the tuned kernel in {path} cannot be read ({error}): tune again, or delete it",
                stacklevel=2,
            )
