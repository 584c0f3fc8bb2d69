"""Makes and writes exports on a thread of their own, one after another."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from headscope.explorer.document.disk import Content, in_chunks, write_whole


class _Export(NamedTuple):
    """One queued export: its path, the function that makes it, and a flag to cancel it."""

    path: Path
    make: Callable[[], Content]
    cancelled: Event

    def chunks(self) -> Iterator[bytes]:
        for chunk in in_chunks(b"" if self.cancelled.is_set() else self.make()):
            if self.cancelled.is_set():
                break
            yield chunk
        if self.cancelled.is_set():
            raise CancelledError


class Exporter(QObject):
    """Queues exports, writes them in the background and signals how each one ended."""

    changed = Signal()
    saved = Signal(object)  # the Path
    failed = Signal(object)
    _ended = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(1, "exporter")
        self._queue: deque[_Export] = deque()
        self._outcomes: list[Future[bool]] = []
        self._ended.connect(self._pass_on)

    @property
    def is_idle(self) -> bool:
        return not self._queue

    @property
    def saving(self) -> Path | None:
        return next((each.path for each in self._queue if not each.cancelled.is_set()), None)

    def save(self, path: Path, make: Callable[[], Content]) -> None:
        """Queues an export. `make` runs on another thread, so it may read only frozen data."""
        self._queue.append(export := _Export(path, make, Event()))
        self._outcomes.append(self._pool.submit(self._write, export))
        self.changed.emit()

    def cancel(self) -> None:
        """Cancels every queued export, and leaves their files as they were."""
        for export in self._queue:
            export.cancelled.set()
        self.changed.emit()

    def finish(self) -> bool:
        """Waits for every export. Returns False if one fails, which `failed` then reports."""
        outcomes = self._outcomes
        self._outcomes = []
        return False not in [outcome.result() for outcome in outcomes]

    def stop(self) -> None:
        self._pool.shutdown()

    def _write(self, export: _Export) -> bool:
        try:
            write_whole(export.path, export.chunks())
        except Exception as error:
            self._ended.emit(error)
            return isinstance(error, CancelledError)
        self._ended.emit(None)
        return True

    def _pass_on(self, error: Exception | None) -> None:
        export = self._queue.popleft()
        del self._outcomes[: max(len(self._outcomes) - len(self._queue), 0)]
        self.changed.emit()
        if error is None:
            self.saved.emit(export.path)
        elif not isinstance(error, CancelledError):
            self.failed.emit(error)
