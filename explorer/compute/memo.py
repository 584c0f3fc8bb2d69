"""Results, remembered by the function and the arguments that they were computed from."""

from collections.abc import Callable, Hashable
from functools import singledispatch
from typing import Any, TypeVar, TypeVarTuple

from headscope.models.work import Work

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@singledispatch
def known_as(argument: object) -> Hashable:
    """Returns an argument's part of a cache key. Large types register a small stand-in."""
    return argument


def key_of(arguments: tuple[object, ...]) -> tuple[Hashable, ...]:
    return tuple(map(known_as, arguments))


class Memo:
    """Caches each function's last result. The same arguments give the same object again."""

    def __init__(self) -> None:
        self._last: dict[object, tuple[Hashable, Any]] = {}

    def cached(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        if not self._has(function, key := key_of(arguments)):
            self._last[function] = key, function(*arguments)
        result: T = self._last[function][1]
        return result

    def cached_work(
        self, function: Callable[[*Arguments], Work[T]], *arguments: *Arguments
    ) -> Work[T]:
        if not self._has(function, key := key_of(arguments)):
            self._last[function] = key, (yield from function(*arguments))
        result: T = self._last[function][1]
        return result

    def _has(self, function: object, key: Hashable) -> bool:
        return function in self._last and self._last[function][0] == key
