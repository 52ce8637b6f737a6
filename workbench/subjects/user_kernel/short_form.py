"""The short form of `Kernel`, for a map from one input, spelled out as the full one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.policies import Policy
from workbench.runtime import ceil_div
from workbench.subjects.user_kernel.arguments import Case, InOut, Out, on_host, takes_policy
from workbench.subjects.user_kernel.point import Point
from workbench.subjects.workload import Input


@dataclass(frozen=True)
class ShortForm:
    """The kernel takes the sweep's input, its outputs, the size, and then `arguments`."""

    arguments: Sequence[Any]
    reference: Callable[..., Any]
    policy_class: type[Policy]
    blocks: Callable[[int, Any], int] | None
    in_place: bool
    zeroed: bool

    def grid(self, point: Point) -> int:
        policy = self._policy(point)
        if self.blocks:
            return int(self.blocks(point.size, policy))
        return ceil_div(point.size, policy.tile_items)

    def block(self, point: Point) -> int:
        return int(point.block_threads)

    def case(self, point: Point, source: Input) -> Case:
        keywords = {"policy": self._policy(point)} if takes_policy(self.reference) else {}
        result = self.reference(source.host.copy(), **keywords)
        results = result if isinstance(result, tuple) else (result,)
        if not results or any(each is None or not np.size(each) for each in results):
            raise TypeError("reference must return an array of numbers, or a tuple of them")
        expected = tuple(on_host("reference's result", each) for each in results)

        arrays: list[Any] = [Out(each.shape, each.dtype, zeroed=self.zeroed) for each in expected]
        names = [f"output {index}" for index in range(len(arrays))]
        if not self.in_place:
            arrays = [source.host, *arrays]
            names = ["the input", *(names if len(names) > 1 else ["the output"])]
        elif expected[0].nbytes == source.workload.nbytes:
            arrays[0], names[0] = InOut(source.host.view(expected[0].dtype)), "the input"
        else:
            raise TypeError("in place, the reference's first array must be the size of the input")
        names += ["the size", *(f"arguments[{index}]" for index in range(len(self.arguments)))]
        arguments = [*arrays, np.int64(source.workload.size), *self.arguments]
        return Case(arguments, expected, names, is_typed=False)

    def _policy(self, point: Point) -> Policy:
        names = vars(self.policy_class())
        return self.policy_class(**{name: getattr(point, name) for name in names})
