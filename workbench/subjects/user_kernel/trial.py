"""One configuration of the user's kernel on its arguments, run and checked."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.runtime import Kernel, Queue
from workbench.runtime.signature import Address
from workbench.subjects.base import Launch
from workbench.subjects.guards import Guards
from workbench.subjects.user_kernel.arguments import Case, InOut, Out, array_of, is_scalar
from workbench.subjects.verification import (
    WrongAnswerError,
    fetch,
    on_a_later_run,
    poison,
    require_same,
)

# For an output with no answer to differ from. No item can pass for written in two runs in a row.
_POISON_BYTES = (0xFF, 0xA5)


@dataclass(frozen=True)
class Comparison:
    """`verify`, if there is one, takes the place of the tolerances."""

    rtol: float
    atol: float
    verify: Callable[[tuple[Any, ...], tuple[Any, ...]], Any] | None

    def require_same(self, got: NDArray[Any], expected: NDArray[Any]) -> None:
        require_same(got, expected, tolerance=self._tolerance if self.rtol or self.atol else None)

    def _tolerance(self, expected: NDArray[Any]) -> Any:
        return self.atol + self.rtol * np.abs(expected)


class Run:
    """The kernel gets copies of the arrays, so that it cannot spoil the runs and rows after it."""

    def __init__(
        self, queue: Queue, kernel: Kernel, launch: Launch, case: Case, comparison: Comparison
    ) -> None:
        self._queue, self._kernel, self._launch = queue, kernel, launch
        self._case, self._comparison = case, comparison
        self._guards, self._checked_runs = Guards(queue), 0
        self._inputs: dict[int, NDArray[Any]] = {}  # by address, as are the next three
        self._accepted: dict[int, NDArray[Any]] = {}
        self._outputs: dict[int, tuple[str, Any]] = {}
        self._originals: dict[int, int] | None = None  # of the inputs that a run changes

        def as_given(argument: Any, address: int) -> Any:
            if is_scalar(argument):
                return argument
            return Address(address, array_of(argument).dtype if case.is_typed else None)

        kernel.signature.named([as_given(each, 0) for each in case.arguments])
        names = case.names or kernel.signature.names
        addresses = map(self._place, names, case.arguments)
        self._arguments = list(map(as_given, case.arguments, addresses))
        self._expected = dict(self._answers())

    @property
    def bytes_moved(self) -> int:
        """Every array once, and twice if it is both read and written."""
        arrays = (*self._inputs.values(), *(output for _, output in self._outputs.values()))
        return sum(array.nbytes for array in arrays)

    def run(self) -> None:
        self._queue.launch(self._kernel, self._launch.grid, self._launch.block, *self._arguments)

    def reset(self) -> None:
        for address, array in self._inputs.items():
            if self._originals is None:
                self._queue.upload(address, array)
            elif address in self._originals:
                self._queue.copy(address, self._originals[address], array.nbytes)
        for address, (_, output) in self._outputs.items():
            if isinstance(output, Out) and output.zeroed:
                self._queue.fill(address, 0, output.nbytes)

    def verify(self) -> None:
        self._run_checked()
        # Restoring what the kernel only reads would disturb L2 in a warm run.
        if self._originals is None:
            self._originals = {
                address: self._queue.to_device(array)
                for address, array in self._inputs.items()
                if not _same_bytes(fetch(self._queue, address, array), array)
            }
        with on_a_later_run():
            self._run_checked()

    def check(self) -> None:
        self._guards.check()
        if self._comparison.verify:
            return self._check_their_way(self._comparison.verify)
        for address, expected in self._expected.items():
            name, output = self._outputs[address]
            got = fetch(self._queue, address, output)
            # Most kernels repeat their result exactly, and that is far quicker to check.
            if address in self._accepted and _same_bytes(got, self._accepted[address]):
                continue
            try:
                self._comparison.require_same(got, expected)
            except WrongAnswerError as error:
                where = f"in {name}, " * (len(self._outputs) > 1)
                raise WrongAnswerError(f"{where}{error}") from None
            self._accepted[address] = got

    def _place(self, name: str, argument: Any) -> int:
        if is_scalar(argument):
            return 0
        array = array_of(argument)
        address = self._guards.allocate(name, array.nbytes)
        if not isinstance(argument, Out):
            self._inputs[address] = array
        if isinstance(argument, Out | InOut):
            self._outputs[address] = name, array
        return address

    def _answers(self) -> Iterator[tuple[int, NDArray[Any]]]:
        """Those that are compared item by item, in the shapes of their outputs."""
        if self._comparison.verify:
            return
        if all(each is None for each in self._case.expected):
            raise TypeError("reference returned only None, so there is nothing to verify")
        for address, expected in zip(self._outputs, self._case.expected, strict=True):
            name, output = self._outputs[address]
            if expected is None:
                continue
            if expected.size != output.size:
                raise TypeError(
                    f"{name} has shape {output.shape}, but reference gives {expected.shape} for it"
                )
            # An exact answer is rounded as the kernel must round it, but 2.5 is no integer's 2.
            is_fraction = output.dtype.kind in "biu" and expected.dtype.kind not in "biu"
            dtype = expected.dtype if is_fraction else output.dtype
            yield address, expected.astype(dtype, copy=False).reshape(output.shape)

    def _run_checked(self) -> None:
        self._guards.arm()
        self._checked_runs += 1
        for address, (_, output) in self._outputs.items():
            expected = self._expected.get(address)
            if not isinstance(output, Out):
                continue
            if expected is not None and expected.dtype == output.dtype:
                inexact = bool(self._comparison.rtol or self._comparison.atol)
                poison(self._queue, address, expected, inexact=inexact)
            else:
                self._queue.fill(address, _POISON_BYTES[self._checked_runs % 2], output.nbytes)
        self.reset()
        self.run()
        self.check()

    def _check_their_way(self, verify: Callable[..., Any]) -> None:
        got = tuple(fetch(self._queue, at, output) for at, (_, output) in self._outputs.items())
        # Copies, since a check may well sort them in place.
        expected = tuple(None if each is None else each.copy() for each in self._case.expected)
        try:
            verdict = verify(got, expected)
        except AssertionError as error:
            raise WrongAnswerError(f"verify refused it: {str(error).strip()}") from None
        if verdict is not None and not np.all(verdict):
            raise WrongAnswerError("verify refused it")


def _same_bytes(one: NDArray[Any], other: NDArray[Any]) -> bool:
    return np.array_equal(one.reshape(-1).view(np.uint8), other.reshape(-1).view(np.uint8))
