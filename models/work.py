"""Long work as generators. Whoever drives one can show its progress, pause it or drop it."""

from collections.abc import Callable, Generator
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")
Report = TypeVar("Report")


class Progress(NamedTuple):
    """A report from long work: what it is doing, and how far it has got."""

    doing: str
    fraction: float | None = None
    partial_result: Any = None  # given whenever there is more of the result to show
    seconds: float | None = None  # the time that the rest will take, given when it is first known


Work: TypeAlias = Generator[Progress, None, T]


def finish(work: Work[T]) -> T:
    """Runs work to its end, and returns its result."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            result: T = end.value
            return result


def with_fixed_progress(work: Work[T], progress: Report) -> Generator[Report, None, T]:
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
        self._generator: Work[T] | None = None
        self.result: T | None = None
        self.partial_result: T | None = None
        self.seconds = 0.0  # the work's own estimate of how long it takes

    def work(self) -> Work[T]:
        while self.result is None:
            assert self._start
            # A generator that raises is spent, so it is put back only after a step succeeds.
            generator = self._generator or self._start()
            self._generator = None
            try:
                progress = next(generator)
            except StopIteration as end:
                self.result = end.value
                self.partial_result = end.value
                self._start = None  # this frees whatever the work was done on
            else:
                self._generator = generator
                if progress.partial_result is not None:
                    self.partial_result = progress.partial_result
                self.seconds = progress.seconds or self.seconds
                yield progress
        return self.result
