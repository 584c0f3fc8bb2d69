"""Long work as generators. Whoever drives one can show its progress, pause it or drop it."""

from collections.abc import Callable, Generator
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")


class Progress(NamedTuple):
    """A report from long work: what it is doing, and how far it has got."""

    doing: str
    fraction: float | None = None
    so_far: Any = None  # a part of the result, given whenever there is more of it to show
    seconds: float | None = None  # about how long the rest takes, from work that has just found out


Work: TypeAlias = Generator[Progress, None, T]


def finish(work: Work[T]) -> T:
    """Run to the end and give the result."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: T = end.value
            return result


def quietly(work: Work[T], progress: Progress) -> Work[T]:
    """Runs `work` as part of a larger job, reporting `progress` in place of its own."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: T = end.value
            return result
        yield progress


class ResumableWork(Generic[T]):
    """Work that is done only once. If it is dropped halfway, the next call goes on from there."""

    def __init__(self, start: Callable[[], Work[T]]) -> None:
        self._start: Callable[[], Work[T]] | None = start
        self._running: Work[T] | None = None
        self.result: T | None = None
        self.so_far: T | None = None
        self.seconds = 0.0  # the work's own estimate of how long it takes

    def work(self) -> Work[T]:
        while self.result is None:
            assert self._start
            # A generator that raises is spent, so it is put back only after a good turn.
            running = self._running or self._start()
            self._running = None
            try:
                progress = next(running)
            except StopIteration as end:
                self.result = self.so_far = end.value
                self._start = None  # this frees whatever the work was done on
            else:
                self._running = running
                self.so_far = self.so_far if progress.so_far is None else progress.so_far
                self.seconds = progress.seconds or self.seconds
                yield progress
        return self.result
