"""A cache for each thread: Qt's fonts and text belong to one, and exports paint on another."""

from collections.abc import Callable
from functools import lru_cache
from threading import local
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


def cache_per_thread(size: int) -> Callable[[Callable[[*Arguments], T]], Callable[[*Arguments], T]]:
    """Works like `lru_cache(size)`, but gives each thread a separate cache."""

    def decorate(function: Callable[[*Arguments], T]) -> Callable[[*Arguments], T]:
        class ThreadCache(local):
            """Holds each thread's own cache of the function."""

            def __init__(self) -> None:
                self.cached: Callable[..., T] = lru_cache(size)(function)

        thread_cache = ThreadCache()
        return lambda *arguments: thread_cache.cached(*arguments)

    return decorate
