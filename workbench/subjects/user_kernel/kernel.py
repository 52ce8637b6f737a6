"""The user's own kernel, as something to sweep."""

import inspect
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.algorithms import Choice
from workbench.hardware import GpuModel
from workbench.policies import Policy
from workbench.runtime import Program, Queue, ceil_div
from workbench.runtime.signature import Address
from workbench.subjects.base import FLOATS, INTEGERS, Build, Primitive, Trial
from workbench.subjects.guards import Guards
from workbench.subjects.user_kernel.function_hash import describe
from workbench.subjects.user_kernel.policy import policy_class
from workbench.subjects.verification import fetch, on_a_later_run, poison, require_same
from workbench.subjects.workload import Input, Workload

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_CHECKS = 2  # Raised when verification gets stricter, so that journals' rows are made again.


class Kernel(Primitive[Policy]):
    """A kernel of your own, to give to `sweep` or `explore` in place of a primitive's name.

    `source` is CUDA text or the Path of a file, and may include the workbench's headers. It sees
    the item type as `T` and each of `parameters`, in capitals, as a constant of `Policy`:

        extern "C" __global__ void NAME(const T* input, Output* output..., int64_t size, ...)

    `reference(input)` returns the expected output, or a tuple with an array for each output.
    `parameters` has each axis's default: an int, a bool or a member of one of the workbench's
    enums. `block_threads` and `items_per_thread` are always axes.

    `arguments` are passed after `size`: NumPy scalars by value, and arrays as pointers to
    their values in C order. Every run starts from the same input and arguments.
    `blocks(size, policy)` is the size of the grid, by default one block for each tile.
    `in_place` leaves out `input`: the first output holds it at the start of every run.
    `zeroed` outputs start every run as zeros, for a kernel that adds to them.
    `rtol` and `atol` are those of `numpy.isclose`.

    `reference` also gets the policy, if it has a parameter named `policy`.
    """

    dtypes = (*INTEGERS, *FLOATS)

    def __init__(
        self,
        source: str | Path,
        name: str,
        reference: Callable[..., Any],
        *,
        parameters: Mapping[str, int | bool | Choice] | None = None,
        dtype: Any = np.uint32,
        arguments: Sequence[np.generic | NDArray[Any]] = (),
        blocks: Callable[[int, Any], int] | None = None,
        in_place: bool = False,
        zeroed: bool = False,
        rtol: float = 0.0,
        atol: float = 0.0,
        include_dirs: str | Path | Sequence[str | Path] = (),
    ) -> None:
        if not _IDENTIFIER.fullmatch(name):
            raise ValueError(f"name must be that of the kernel's function, not {name!r}")
        if (first := np.dtype(dtype).name) not in self.dtypes:
            raise ValueError(f"dtype {first} has no C++ type: choose {', '.join(self.dtypes)}")
        for argument in arguments:
            if not isinstance(argument, np.ndarray) and not _is_scalar(argument):
                raise TypeError(
                    f"argument {argument!r} has no definite C++ type: "
                    "give an array, or a NumPy scalar such as np.int32(1) or np.float32(1)"
                )
            if argument.dtype.hasobject:
                raise TypeError("an array in arguments must hold numbers, not Python objects")
        if isinstance(source, str) and re.fullmatch(r".*\.cuh?", source):
            raise ValueError(f"source is taken as CUDA text: for a file, give Path({source!r})")
        if isinstance(include_dirs, str | Path):
            include_dirs = [include_dirs]
        if isinstance(source, Path):
            include_dirs = [source.parent, *include_dirs]
            source = source.read_text("utf-8-sig")
        self.name = name
        self.dtypes = (first, *(other for other in self.dtypes if other != first))
        self.default = policy_class(parameters or {})()
        # Compilers' messages then give the lines of the user's own text.
        self._source = f'#line 1 "{name}"\n{source}'
        self._include_dirs = tuple(Path(path).resolve() for path in include_dirs)
        self._token = uuid.uuid4()  # Tells its references from another kernel's in a worker.
        self._reference = reference
        self._takes_policy = "policy" in _parameter_names(reference)
        self._arguments = tuple(arguments)
        self._blocks = blocks
        self._in_place, self._zeroed = in_place, zeroed
        self._rtol, self._atol = float(rtol), float(atol)

    def __repr__(self) -> str:
        return f"<Kernel {self.name}: {', '.join(vars(self.default))}>"

    @property
    def label(self) -> str:
        return f"kernel:{self.name}"

    def identity(self) -> tuple[object, ...]:
        return (Program(self._source, self._include_dirs).digest, self.contract(), _CHECKS)

    def contract(self) -> tuple[object, ...]:
        """How it is launched and what it must give: all that it is but its source."""
        functions = (describe(self._reference), describe(self._blocks))
        arguments = [describe(each) for each in self._arguments]
        options = (self._in_place, self._zeroed, self._rtol, self._atol)
        return (functions, arguments, options)

    def build(self, policy: Policy, workload: Workload, gpu: GpuModel) -> Build:
        return Build(self._program(policy, workload), self.name, policy)

    def small(self, policy: Policy, workload: Workload) -> Workload:
        """A last, partial tile is kept, but none is added: the kernel may rely on full ones."""
        tile = policy.tile_items
        return workload.at_most(2 * tile + workload.size % tile)

    def launch_shape(self, policy: Policy, size: int) -> tuple[int, int]:
        """Its blocks, and the threads of each."""
        blocks = self._blocks(size, policy) if self._blocks else ceil_div(size, policy.tile_items)
        return int(blocks), policy.block_threads

    def trial(self, queue: Queue, policy: Policy, source: Input) -> Trial:
        workload = source.workload
        expected = self._expected(policy, source)
        guards = Guards(queue)
        # The kernel gets copies, so that it cannot spoil the runs and rows after it.
        originals: dict[int, tuple[int, NDArray[Any]]] = {}  # by the address of each copy

        def lend(name: str, array: NDArray[Any], original: int) -> int:
            address = guards.allocate(name, array.nbytes)
            queue.copy(address, original, array.nbytes)
            originals[address] = original, array
            return address

        copy = lend("the input", source.host, source.address)
        separate = expected[1:] if self._in_place else expected
        addresses = [
            guards.allocate(f"output {index}" if len(expected) > 1 else "the output", array.nbytes)
            for index, array in enumerate(separate, int(self._in_place))
        ]
        outputs = [copy, *addresses] if self._in_place else addresses

        arguments: list[Any] = [*map(Address, [copy, *addresses]), np.int64(workload.size)]
        for index, each in enumerate(self._arguments):
            if isinstance(each, np.ndarray):
                array = _dense(each)
                arguments.append(
                    Address(lend(f"arguments[{index}]", array, queue.to_device(array)))
                )
            else:
                arguments.append(each)
        kernel = queue.backend.kernel(self._program(policy, workload), self.name)
        shape = self.launch_shape(policy, workload.size)
        inexact = bool(self._rtol or self._atol)
        moved = sum(array.nbytes for _, array in originals.values())
        moved += sum(array.nbytes for array in expected)
        written = set(originals)  # the copies that a run may change

        def run() -> None:
            queue.launch(kernel, *shape, *arguments)

        def reset() -> None:
            for address in written:
                original, array = originals[address]
                queue.copy(address, original, array.nbytes)
            if self._zeroed:
                for address, array in zip(addresses, separate, strict=True):
                    queue.fill(address, 0, array.nbytes)

        def check() -> None:
            guards.check()
            for address, array in zip(outputs, expected, strict=True):
                tolerance = self._atol + np.abs(self._rtol * array) if inexact else None
                require_same(fetch(queue, address, array), array, tolerance=tolerance)

        def run_checked() -> None:
            guards.arm()
            for address, array in zip(addresses, separate, strict=True):
                poison(queue, address, array, inexact=inexact)
            reset()
            run()
            check()

        def verify() -> None:
            run_checked()
            # Restoring what the kernel only reads would disturb L2 in a warm run.
            for address, (_, array) in originals.items():
                if address in written and _same_bytes(fetch(queue, address, array), array):
                    written.remove(address)
            with on_a_later_run():
                run_checked()

        return Trial(run, verify, check, workload.size, moved, kernel.resources, reset)

    def _program(self, policy: Policy, workload: Workload) -> Program:
        program = Program.from_source(self._source, Policy=policy, T=workload.dtype)
        return Program(program.source, self._include_dirs, entry=self.name)

    def _expected(self, policy: Policy, source: Input) -> list[NDArray[Any]]:
        def compute() -> list[NDArray[Any]]:
            keywords = {"policy": policy} if self._takes_policy else {}
            result = self._reference(source.host.copy(), **keywords)
            arrays = result if isinstance(result, tuple) else (result,)
            return [_dense(array) for array in arrays]

        key = (self._token, self._takes_policy and tuple(vars(policy).values()))
        expected = source.reference(key, compute)
        if not expected or any(array.dtype.hasobject or not array.size for array in expected):
            raise TypeError("reference must return an array of numbers, or a tuple of them")
        if self._in_place and expected[0].nbytes != source.workload.nbytes:
            raise TypeError("in place, the reference's first array must be the size of the input")
        return expected


def _dense(values: Any) -> NDArray[Any]:
    """As a kernel reads them: in C order, with no gaps, and in the machine's byte order."""
    array = np.asarray(values)
    return np.ascontiguousarray(array, array.dtype.newbyteorder("="))


def _same_bytes(one: NDArray[Any], other: NDArray[Any]) -> bool:
    return np.array_equal(one.reshape(-1).view(np.uint8), other.reshape(-1).view(np.uint8))


def _is_scalar(argument: object) -> bool:
    return isinstance(argument, np.generic) and argument.dtype.name in (*Kernel.dtypes, "bool")


def _parameter_names(function: Callable[..., Any]) -> Sequence[str]:
    is_python = inspect.isfunction(function) or inspect.ismethod(function)
    return list(inspect.signature(function).parameters) if is_python else []
