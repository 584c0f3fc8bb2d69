"""A cache of results, keyed by the function and the arguments that gave them."""

from collections.abc import Callable, Hashable
from functools import singledispatch
from typing import Any, NamedTuple, TypeVar, TypeVarTuple

from headscope.models.work import Work

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


@singledispatch
def cache_key(argument: object) -> Hashable:
    """Returns an argument's part of a cache key. Large types register a small stand-in."""
    return argument


def arguments_key(arguments: tuple[object, ...]) -> tuple[Hashable, ...]:
    return tuple(map(cache_key, arguments))


class _Entry(NamedTuple):
    """A function's last result, with the key of its arguments."""

    key: Hashable
    result: Any


class Memo:
    """Caches each function's last result. The same arguments give the same object again."""

    def __init__(self) -> None:
        self._entries: dict[object, _Entry] = {}

    def cached(self, function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        key = arguments_key(arguments)
        if not self._has(function, key):
            self._entries[function] = _Entry(key, function(*arguments))
        result: T = self._entries[function].result
        return result

    def cached_work(
        self, function: Callable[[*Arguments], Work[T]], *arguments: *Arguments
    ) -> Work[T]:
        """Does what `cached` does, for a generator that yields its progress."""
        key = arguments_key(arguments)
        if not self._has(function, key):
            self._entries[function] = _Entry(key, (yield from function(*arguments)))
        result: T = self._entries[function].result
        return result

    def _has(self, function: object, key: Hashable) -> bool:
        return function in self._entries and self._entries[function].key == key
