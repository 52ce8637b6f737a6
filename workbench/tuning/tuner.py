"""`wb.tune`: a request in, and its winner out, saved if that is wanted."""

import warnings
from typing import Any, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from workbench.measure.sweeps.runner import Options
from workbench.operations import Operation, saved
from workbench.policies import Policy
from workbench.subjects import Kernel, Primitive
from workbench.subjects.operations import OperationSubject
from workbench.subjects.user_kernel.tuned import TunedKernel
from workbench.tables import to_table
from workbench.tuning.search import Outcome, search
from workbench.tuning.space import Request, is_operation


@overload
def tune(
    subject: Kernel, /, seconds: float = 60, save: bool = False, **axes: Any
) -> TunedKernel: ...
@overload
def tune(
    subject: str | ArrayLike = "sort", /, seconds: float = 60, save: bool = False, **axes: Any
) -> Policy: ...
def tune(
    subject: str | Kernel | ArrayLike = "sort",
    /,
    seconds: float = 60,
    save: bool = False,
    *,
    keys: ArrayLike | None = None,
    cub: bool = False,
    tries: int | None = None,
    warm: bool = False,
    timeout: float = 60.0,
    device: int = 0,
    progress: bool | None = None,
    **axes: Any,
) -> Policy | TunedKernel:
    """The fastest configuration that about `seconds` of search, or so many `tries`, find.

    `subject` is a `Kernel` of your own, or the name of a primitive or an operation. `tune(keys)`
    is short for `tune("sort", keys=keys)`. The axes are those of `sweep`, with one value for each
    that describes the input or problem, and for the others the values to choose from, however
    many combinations they make. If none lists several, ours take their usual values.

    For a `Kernel` the result launches the winner on your arrays, and otherwise it is a policy.
    An operation's is its default, unless another beats that by more than the noise.
    With `save`, `Kernel.tuned` finds the winner in a later process, and an operation's calls use
    it for inputs of these types and this size class.

    `cub` tunes CUB's counterpart in place of ours: print the result with `to_cpp(cub=True)`.
    """
    if not isinstance(subject, str | Primitive):
        if keys is not None:
            raise TypeError("keys are given twice: name an operation first, or give them once")
        subject, keys = "sort", subject
    request = request_of(subject, keys, cub=bool(cub), save=save, axes=axes)
    options = Options(warm=bool(warm), model=False, timeout=timeout)
    outcome = search(
        request, seconds, tries=tries, options=options, device=device, progress=progress
    )
    if request.baseline and not (outcome.beats_baseline or outcome.keeps_default):
        whose = "CUB as shipped" if cub else "the default" + ", which calls keep" * bool(save)
        message = f"the fastest policy found does not clearly beat {whose}"
        warnings.warn(f"{message}: it has {outcome.speedup:.2f} times its speed", stacklevel=2)
    if save:
        save_winner(outcome)
    return _tuned_kernel(outcome) if isinstance(subject, Kernel) else outcome.policy


def request_of(
    subject: str | Primitive[Any], keys: Any, *, cub: bool, save: bool, axes: dict[str, Any]
) -> Request:
    """Refuses now what would otherwise fail after the search."""
    if keys is not None and np.ndim(keys) != 1:
        raise ValueError(f"tune takes one row of keys, not an array of shape {np.shape(keys)}")
    if isinstance(subject, Kernel):
        own = {*vars(subject.default), *subject.problem}
        if taken := own & {"seconds", "save", "tries"}:
            raise ValueError(f"the axis {min(taken)} has the name of an option of tune: rename it")
    request = Request.of(subject, cub, keys=keys, **axes)
    if save and (cub or not (isinstance(subject, Kernel) or is_operation(request.ours))):
        whose, spelling = ("CUB's ", "to_cpp(cub=True)") if cub else ("", "to_cpp()")
        raise ValueError(
            f"no call would use a saved policy of {whose}{request.ours.name}: "
            f"put the winner's {spelling} in your source"
        )
    if save and not (isinstance(subject, Kernel) or _operation_of(request).is_tunable):
        raise ValueError(
            "no call would use a saved policy for rows or segments: pass the winner as `policy`"
        )
    if save:
        saved.require_writable()
    return request


def save_winner(outcome: Outcome) -> None:
    """An operation's may be its default again."""
    if isinstance(outcome.request.ours, Kernel):
        named = outcome.request.named
        _tuned_kernel(outcome).save(held=[name for name in named if len(named[name]) == 1])
    elif outcome.beats_baseline:
        saved.save(key_of(outcome), outcome.policy, outcome.speedup)
    elif outcome.keeps_default:
        saved.forget(key_of(outcome))


def key_of(outcome: Outcome) -> saved.Key:
    return saved.Key.of(outcome.row["gpu"], _operation_of(outcome.request))


def _operation_of(request: Request) -> Operation:
    return cast(OperationSubject, request.ours).operation(request.workload)


def _tuned_kernel(outcome: Outcome) -> TunedKernel:
    kernel, workload = cast(Kernel, outcome.request.ours), outcome.request.workload
    return TunedKernel(kernel, outcome.policy, workload, outcome.row, to_table(outcome.rows))
