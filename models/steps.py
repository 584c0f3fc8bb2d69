"""Long work as generators. Whoever drives one can show its progress, pause it or drop it."""

from collections.abc import Callable, Generator
from typing import Generic, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")


class Progress(NamedTuple):
    doing: str
    fraction: float | None = None


Steps: TypeAlias = Generator[Progress, None, T]


def finish(steps: Steps[T]) -> T:
    """Run to the end and give the result."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: T = end.value
            return result


class Job(Generic[T]):
    """Work that is done once, and that goes on from where it was left when its driver returns."""

    def __init__(self, start: Callable[[], Steps[T]]) -> None:
        self._start = start
        self._running: Steps[T] | None = None
        self.result: T | None = None

    def steps(self) -> Steps[T]:
        while self.result is None:
            # A generator that raises is spent, so it is put back only after a good step.
            running, self._running = self._running or self._start(), None
            try:
                progress = next(running)
            except StopIteration as end:
                self.result = end.value
            else:
                self._running = running
                yield progress
        return self.result
