"""The `c` that a kernel's functions get, and a store of what they made of it."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Generic, TypeVar

_T = TypeVar("_T")


class Point:
    """One configuration, with each axis as an attribute. It notes which of them are read."""

    __slots__ = ("_read", "_values")

    def __init__(self, values: Mapping[str, Any], read: dict[str, Any] | None = None) -> None:
        self._values, self._read = values, {} if read is None else read

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._values:
            raise AttributeError(f"there is no axis {name}: choose {', '.join(self._values)}")
        self._read[name] = self._values[name]
        return self._values[name]

    def __repr__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self._values.items())


class Store(Generic[_T]):
    """Makes a thing once for all the points that agree in the axes that making it reads."""

    def __init__(self, size_of: Callable[[_T], int], most_bytes: int) -> None:
        self._size_of, self._most_bytes = size_of, most_bytes
        self._kept: list[tuple[Hashable, dict[str, Any], _T]] = []  # the last used is last

    def get(self, owner: Hashable, values: Mapping[str, Any], make: Callable[[Point], _T]) -> _T:
        for index, (its_owner, read, thing) in enumerate(self._kept):
            if its_owner == owner and read.items() <= values.items():
                self._kept.append(self._kept.pop(index))
                return thing
        while sum(self._size_of(thing) for _, _, thing in self._kept) > self._most_bytes:
            del self._kept[0]
        read = {}
        self._kept.append((owner, read, made := make(Point(values, read))))
        return made
