"""One configuration of the user's kernel, as a function of the caller's arrays."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, cast
from weakref import WeakKeyDictionary

from workbench import arrays
from workbench.arrays import Array, Form, Workspace
from workbench.arrays.workspace import LINE_BYTES
from workbench.policies import Policy
from workbench.runtime import Backend, Module, Queue, backend_name, open_backend
from workbench.runtime.signature import Address
from workbench.subjects.base import Build, Launch
from workbench.subjects.user_kernel.arguments import InOut, Out, array_of, is_scalar
from workbench.subjects.workload import Workload

if TYPE_CHECKING:
    from workbench.subjects.user_kernel.kernel import Kernel

_MOST_PLANS = 256
# Problems share a module, and so its constant memory: whose values each module holds.
_constants_of: WeakKeyDictionary[Module, object] = WeakKeyDictionary()


def fill_constants(queue: Queue, build: Build, constants: Mapping[str, Any], owner: object) -> None:
    module = queue.backend.load(build.program)
    if _constants_of.get(module) is not owner:
        _constants_of.pop(module, None)
        for name, values in constants.items():
            module.fill_variable(queue, name, values)
        _constants_of[module] = owner


class _Described(NamedTuple):
    size: int
    is_output: bool

    @classmethod
    def of(cls, argument: Any) -> "_Described":
        if isinstance(argument, Out):
            return cls(argument.size, True)
        layout = arrays.describe("an argument", array_of(argument)).layout
        return cls(layout.size, isinstance(argument, InOut))


class _Plan(NamedTuple):
    work: Workspace
    module: Module
    outputs: list[int]  # their places among the arguments


class Launcher:
    """Call it with all of the kernel's arguments, in order, and an array for each output.

    Device arrays are used where they lie, on their library's current stream or on `stream`, and
    the call does not wait. Host arrays are copied in, and out again unless the pointer is const.
    A keyword that names an axis of the problem launches the same code for another problem.
    """

    def __init__(self, kernel: "Kernel", policy: Policy, workload: Workload) -> None:
        self.kernel, self.policy, self.workload = kernel, policy, workload
        self._build = kernel.build(policy, workload)
        self._plans: dict[Hashable, _Plan] = {}
        self._others: dict[Hashable, Launcher] = {}

    def __repr__(self) -> str:
        return f"<{self.kernel.name} with {self.kernel.point(self.policy, self.workload)}>"

    def __call__(
        self, /, *arguments: Any, stream: Any = None, backend: str | None = None, **problem: Any
    ) -> None:
        if problem:
            return self._for(problem)(*arguments, stream=stream, backend=backend)
        given = {
            index: arrays.describe(f"argument {index + 1}", array_of(each))
            for index, each in enumerate(arguments)
            if not is_scalar(each)
        }
        if not (operands := list(given.values())):
            raise TypeError(f"no argument of {self.kernel.name} is an array")
        chosen = self._backend(backend, operands)
        if not (plan := self._plans.get(key := (chosen, *_kinds(arguments, given)))):
            if len(self._plans) >= _MOST_PLANS:
                self._plans.clear()
            plan = self._plans[key] = self._plan(chosen, arguments, given)
        work, module, outputs = plan
        handle = None if stream is None else arrays.stream_handle(stream)
        if self._build.program.variables and _constants_of.get(module) is not self:
            current = operands[0].library.current_stream(operands[0])
            with chosen.queue(current if handle is None else handle) as queue:
                constants = self.kernel.constants(self.policy, self.workload)
                fill_constants(queue, self._build, constants, self)
        for index in outputs:
            given[index].library.before_writing(given[index])
        work.run(operands, handle)

    def _for(self, problem: Mapping[str, Any]) -> "Launcher":
        if (key := tuple(problem.items())) not in self._others:
            if len(self._others) >= _MOST_PLANS:
                self._others.clear()
            workload = self.kernel.workload(self.workload, **problem)
            self._others[key] = Launcher(self.kernel, self.policy, workload)
        return self._others[key]

    @staticmethod
    def _backend(requested: str | None, operands: Sequence[Array]) -> Backend:
        first = operands[0]
        if other := next((each for each in operands if each.device != first.device), None):
            raise ValueError(
                f"{other.name} is on {other.location}, but {first.name} is on {first.location}"
            )
        if first.device is None:  # NumPy cannot stand in for this kernel.
            return open_backend(backend_name(requested) or "cuda")
        return arrays.choose_backend(requested, first) or open_backend("cuda")

    @cached_property
    def _described(self) -> dict[int, _Described]:
        """The arrays that the grid was laid out for."""
        listed = enumerate(self.kernel.arguments(self.policy, self.workload))
        return {index: _Described.of(each) for index, each in listed if not is_scalar(each)}

    def _plan(
        self, backend: Backend, arguments: Sequence[Any], given: Mapping[int, Array]
    ) -> _Plan:
        launch = cast(Launch, self._build.launch)
        module = backend.load(self._build.program)
        kernel = module.kernel(self._build.kernel, launch.shared_bytes)

        def named(address_of: Callable[[int], int]) -> dict[str, Any]:
            values = list(arguments)
            for index, array in given.items():
                values[index] = Address(address_of(index), array.dtype if self._described else None)
            return kernel.signature.named(values)

        names = list(named(lambda _: 0))
        work, places, staged = Workspace(backend, list(given.values())), {}, {}
        for position, (index, array) in enumerate(given.items()):
            self._check(names[index], index, array)
            # Vector loads count on the alignment that any allocation has.
            form = Form(alignment=LINE_BYTES, swap=not array.dtype.isnative)
            if (same := (array.address, array.layout)) not in staged:
                staged[same] = work.input(position, form)
            places[index] = staged[same]
            if array.writable and names[index] not in kernel.signature.read_only:
                work.output(position, form, reuse=places[index])
        values = named(places.__getitem__)
        work.record(lambda queue: queue.launch(kernel, launch.grid, launch.block, **values))
        outputs = [at for at, each in self._described.items() if each.is_output and at in given]
        return _Plan(work, module, outputs)

    def _check(self, name: str, index: int, array: Array) -> None:
        size, is_output = self._described.get(index, (array.layout.size, False))
        if array.layout.size != size:
            axes = ", ".join(f"{axis}={value}" for axis, value in self.workload.options)
            raise ValueError(
                f"{name} has {array.layout.size:,} items, but this launch is for {size:,}"
                + f": for another problem than {axes}, give its axes as keywords" * bool(axes)
            )
        if is_output and not array.writable:
            raise ValueError(f"{name} is an output, but cannot be written")


def _kinds(arguments: Sequence[Any], given: Mapping[int, Array]) -> Iterator[object]:
    """All that a plan depends on. Scalars count by their bits, since 0.0 equals -0.0."""
    addresses = [array.address for array in given.values()]
    for index, each in enumerate(arguments):
        if (array := given.get(index)) is None:
            yield type(each), each.tobytes() if hasattr(each, "tobytes") else repr(each)
        else:
            place = array.address % LINE_BYTES, addresses.index(array.address)
            yield array.layout, array.library, array.writable, place
