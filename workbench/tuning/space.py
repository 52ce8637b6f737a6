"""The configurations that a search may try: one input, and a list of values for each field."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from workbench.algorithms import Choice
from workbench.cub import tuning as cubs
from workbench.cub.onesweep import OnesweepPolicy
from workbench.hardware import GpuModel, occupancy
from workbench.measure.sweeps.grid import (
    MAX_CONFIGURATIONS,
    Configuration,
    axis_values,
    every_combination,
)
from workbench.operations import OPERATIONS
from workbench.policies import DownsweepPolicy, Policy, PolicyError
from workbench.subjects import Kernel, Primitive, Workload, find_primitive
from workbench.subjects.operations import OperationSubject
from workbench.subjects.settings import Setting, parse_setting
from workbench.tuning.optimiser import Optimiser, Point

_USUAL_TILES = {
    "block_threads": (128, 192, 256, 384, 512, 768, 1024),
    "items_per_thread": range(1, 65),
}
_FEWEST_WARPS = 8  # on an SM; fewer cannot hide the latency of memory
_MOST_REGISTERS = 255
_REGISTERS_BESIDES_KEYS = 16


@dataclass(frozen=True)
class Request:
    """What to tune, checked as far as it can be with no GPU."""

    ours: Primitive[Any]
    subject: Primitive[Any]  # ours, or CUB's
    workload: Workload
    named: Mapping[str, Sequence[Setting]]  # the values that were given for fields
    baseline: Configuration | None  # what runs untuned: a call's default, or CUB as shipped

    @classmethod
    def of(cls, primitive: str | Primitive[Any], /, cub: bool = False, **axes: Any) -> "Request":
        ours = subject = find_primitive(primitive)
        fields = {*vars(ours.default), *(vars(OnesweepPolicy()) if cub else ())}
        given = {name: axes.pop(name) for name in fields & axes.keys()}
        if len(grid := every_combination(ours, **axes)) > 1:
            raise ValueError(
                f"tune takes one value for each axis of the input, but these make {len(grid)}"
            )
        workload = grid[0].workload
        baseline: Configuration | None = None
        workload.require_possible()
        if cub:
            subject, shipped = cubs.cubs_own(ours, workload)
            baseline = Configuration.of(shipped, shipped.default, workload) if shipped else None
        elif is_operation(ours):
            assert isinstance(ours, OperationSubject)
            baseline = Configuration.of(ours, ours.operation(workload).default_policy(), workload)
        defaults = vars(subject.default)
        if unknown := given.keys() - defaults.keys():
            raise TypeError(f"CUB's {ours.name} has no field {min(unknown)}")
        if not (given or ours.has_size):
            names = ", ".join(defaults) or "it has none"
            raise ValueError(
                f"list the values to try for some of {ours.name}'s parameters: {names}"
            )
        named = {
            name: _parsed(name, defaults[name], given[name]) for name in defaults if name in given
        }
        return cls(ours, subject, workload, named, baseline)

    @property
    def is_cubs(self) -> bool:
        return self.subject is not self.ours


def is_operation(subject: Primitive[Any]) -> bool:
    """Whether scripts call it by this name."""
    return isinstance(subject, OperationSubject) and subject.name in [k.name for k in OPERATIONS]


class Space:
    """If the request lists several values for any field, it is the grid that a sweep would run.

    Otherwise each field that it does not name takes its usual values.
    """

    def __init__(self, request: Request, gpu: GpuModel) -> None:
        self.request, self._gpu = request, gpu
        self.refusals: list[str] = []  # why each point that was not worth compiling was not
        default = request.subject.default
        if request.baseline and not request.is_cubs:  # It leaves its tile to be chosen.
            tile = vars(request.baseline.build(gpu).policy)
            chosen = {name: tile[name] for name in _USUAL_TILES}
            default = dataclasses.replace(request.baseline.policy(), **chosen)
        is_listed = any(len(values) > 1 for values in request.named.values())
        self._is_usual = request.ours.has_size and not is_listed
        usual = self._usual_values(default) if self._is_usual else {}
        self.axes = {
            name: request.named.get(name) or _distinct([value, *usual.get(name, ())])
            for name, value in vars(default).items()
        }
        self._start = vars(default)

    def optimiser(self, known: Sequence[Policy] = (), seed: int = 0) -> Optimiser:
        """It tries the default first, and any policies that are `known` to be good."""
        first = [self._point(settings) for settings in (*map(vars, known), self._start)]
        lengths = [len(values) for values in self.axes.values()]
        ordered = [type(values[0]) is int for values in self.axes.values()]
        trusted = self._is_usual and not isinstance(self.request.ours, Kernel)
        return Optimiser(lengths, ordered, self._is_allowed, first, trusted=trusted, seed=seed)

    def configuration(self, point: Point) -> Configuration:
        values = (values[place] for values, place in zip(self.axes.values(), point, strict=True))
        settings = tuple(zip(self.axes, values, strict=True))
        return Configuration(self.request.subject, settings, self.request.workload)

    def _point(self, settings: Mapping[str, Any]) -> Point:
        """A value that its axis lacks gives way to the one in the middle."""
        return tuple(
            values.index(settings[name]) if settings[name] in values else len(values) // 2
            for name, values in self.axes.items()
        )

    def _usual_values(self, default: Policy) -> dict[str, Sequence[Any]]:
        values: dict[str, Sequence[Any]] = dict(_USUAL_TILES)
        for name, value in vars(default).items():
            # A sort stays with AUTO, whose checks protect it from keys unlike these.
            if isinstance(value, Choice) and name != "strategy":
                values[name] = list(type(value))
        if isinstance(default, DownsweepPolicy):
            values["radix_bits"] = range(4, 9)
        if self.request.is_cubs:
            values |= cubs.usual_values(default, self.request.workload.dtype.itemsize)
        return values

    def _is_allowed(self, point: Point) -> bool:
        request = self.request
        try:
            policy = self.configuration(point).build(self._gpu).policy
            if request.is_cubs:
                cubs.require_in_cub(policy, cubs.widest_item(request.ours, request.workload))
            if self._is_usual and not isinstance(request.ours, Kernel):
                require_room(policy, request.workload.dtype.itemsize, self._gpu)
        except PolicyError as error:
            self.refusals.append(str(error))
            return False
        return True


def require_room(policy: Policy, key_bytes: int, gpu: GpuModel) -> None:
    """Raises PolicyError if holding its tile would alone starve an SM."""
    registers = policy.items_per_thread * max(key_bytes // 4, 1) + _REGISTERS_BESIDES_KEYS
    if registers > _MOST_REGISTERS:
        raise PolicyError("its items do not fit a thread's registers")
    at_best = occupancy(
        threads=policy.block_threads,
        registers=registers,
        shared_bytes=policy.tile_items * key_bytes,
        gpu=gpu,
    )
    if at_best.warps_per_sm < _FEWEST_WARPS:
        raise PolicyError(f"its tile leaves an SM fewer than {_FEWEST_WARPS} warps")


def _parsed(name: str, default: Setting, given: Any) -> list[Setting]:
    values = list(islice(axis_values(name, given), MAX_CONFIGURATIONS + 1))
    if len(values) > MAX_CONFIGURATIONS:
        raise ValueError(f"{name} has more than {MAX_CONFIGURATIONS:,} values")
    return _distinct([parse_setting(name, default, each) for each in values])


def _distinct(values: Sequence[Any]) -> list[Any]:
    """Numbers come in order."""
    distinct = list(dict.fromkeys(values))
    return sorted(distinct) if type(values[0]) is int else distinct
