"""What the user asked to see, as the arguments of a sweep."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from workbench.algorithms import Choice, SortStrategy
from workbench.measure import Configuration, Options, configurations
from workbench.policies import (
    DownsweepPolicy,
    PolicyError,
    RingPartitionPolicy,
    ScanPolicy,
    SortPolicy,
)
from workbench.subjects import Primitive, find_primitive

MAX_ROWS = 512
SUGGESTED = {  # what a number is varied over, until the user says otherwise
    "block_threads": [64, 128, 256, 512],
    "items_per_thread": [4, 8, 16, 32],
    "line_items": [1, 2, 4, 8, 16, 32, 64],
    "radix_bits": [4, 5, 6, 7, 8],
    "size": [2**16, 2**20, 2**24, 2**28],
}
# These open on what a script's call would run, since its speed depends most on the keys.
_OPEN_ON_AUTO = ("sort", "sort_pairs")
_FIRST_INPUTS = ["uniform", "normal", "flights", "sawtooth", "sorted"]
# Where a primitive's main choice is not its first.
_FIRST_VARIED: dict[type, str] = {
    DownsweepPolicy: "rank_algorithm",
    RingPartitionPolicy: "line_items",
    SortPolicy: "rank_algorithm",
    ScanPolicy: "scan_algorithm",
}


@dataclass(frozen=True, eq=False)
class Request:
    primitive: Primitive[Any]
    axes: Mapping[str, Any] = field(default_factory=dict)
    keys: ArrayLike | None = None
    backend: str | None = None
    device: int = 0
    gpu: Any = None
    options: Options = field(default_factory=Options)

    @classmethod
    def of(cls, primitive: str | Primitive[Any], /, **axes: Any) -> "Request":
        """Takes the arguments of `sweep`."""
        flags = {name: bool(axes.pop(name, False)) for name in ("cub", "counters", "warm")}
        options = Options(timeout=axes.pop("timeout", Options.timeout), **flags)
        others = {name: axes.pop(name) for name in {"keys", "backend", "device", "gpu"} & {*axes}}
        return cls(find_primitive(primitive), axes, options=options, **others)

    def configurations(self) -> list[Configuration]:
        grid = configurations(self.primitive, keys=self.keys, **self.axes)
        if len(grid) > MAX_ROWS:
            raise ValueError(
                f"these choices make {len(grid):,} rows, but the explorer shows at most "
                f"{MAX_ROWS}: hold a field, or use wb.sweep"
            )
        return grid


def first_view(primitive: Primitive[Any], /, **given: Any) -> Request:
    """What the explorer opens on, if the `given` arguments vary nothing."""
    usual = default_axes(primitive)
    if primitive.label in _OPEN_ON_AUTO and given.keys().isdisjoint(vars(primitive.default)):
        inputs = {"distribution": _FIRST_INPUTS} if given.get("keys") is None else {}
        usual = {"strategy": "AUTO", "cub": True} | inputs
    return Request.of(primitive, **usual | given)


def open_fields(grid: Sequence[Configuration]) -> list[str]:
    """Those that the grid leaves at 0, such as a sort's tile, which each strategy then fills."""
    zeros = dict.fromkeys(
        name for each in grid for name, value in each.settings if type(value) is int and not value
    )
    return [name for name in zeros if all(is_filled(name, dict(e.settings), e) for e in grid)]


def is_filled(name: str, settings: Mapping[str, Any], like: Configuration) -> bool:
    """Whether a 0 for this field would give these very settings."""
    filled = like.primitive.settings({**settings, name: 0}, like.workload)
    return bool(filled[name] == settings[name])


def default_axes(primitive: Primitive[Any]) -> dict[str, Any]:
    """A primitive's main choice, with the values to vary it over."""
    fields = vars(primitive.default)
    if fields.get("strategy") is SortStrategy.AUTO:
        return {}  # The usual keys and size take no onesweep pass, so the ranks would tie.
    first_choice = next((name for name in fields if isinstance(fields[name], Choice)), None)
    if not (name := _FIRST_VARIED.get(type(primitive.default), first_choice)):
        if primitive.has_size:
            return {"block_threads": SUGGESTED["block_threads"]}
        # Only its author knows which numbers a kernel's parameters may be.
        return next(({name: bool} for name in fields if isinstance(fields[name], bool)), {})
    if name in SUGGESTED:
        return {name: SUGGESTED[name]}
    valid = []
    for member in type(fields[name]):
        with suppress(PolicyError):
            valid.append(getattr(primitive.policy(**{name: member}), name))
    return {name: valid}
