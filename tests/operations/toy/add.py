"""The description of a toy operation, with two inputs, an option and a policy of its own."""

from dataclasses import dataclass
from typing import ClassVar

from workbench.operations.job import Job
from workbench.operations.operation import Operation
from workbench.policies import Policy
from workbench.runtime import Program, ceil_div


@dataclass(frozen=True, kw_only=True)
class AddPolicy(Policy):
    unroll: int = 1


class AddJob(Job):
    main_kernel = "add"

    def __init__(self, add, policy):
        super().__init__(policy)
        self.program = Program.from_header("device/add.cuh", Policy=policy, Item=add.dtype)
        self._arguments = {"count": add.rows * add.length, "offset": add.offset}

    def enqueue(self, queue, scratch, left, right, sums):
        blocks = ceil_div(self._arguments["count"], self.policy.tile_items)
        shape = blocks, self.policy.block_threads
        self._launch(queue, "add", shape, left=left, right=right, sums=sums, **self._arguments)


@dataclass(kw_only=True, unsafe_hash=True)
class Add(Operation):
    name = "add"
    input_names = ("left", "right")
    policy_kinds = (AddPolicy,)
    axes: ClassVar = {"offset": ("0", "1")}

    offset: int = 0

    def __post_init__(self):
        if self.inputs[0] != self.inputs[1]:
            raise TypeError("left and right must be of one type")

    @property
    def outputs(self):
        return self.inputs[:1]

    def default_policy(self):
        return AddPolicy(block_threads=64, items_per_thread=2)

    def plan(self, gpu, policy):
        return AddJob(self, policy)

    def reference(self, left, right):
        return (left + right + self.offset,)
