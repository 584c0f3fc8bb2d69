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
        content = b"" if self.cancelled.is_set() else self.make()
        for chunk in in_chunks(content):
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
        self._ended.connect(self._on_export_ended)

    @property
    def is_idle(self) -> bool:
        return not self._queue

    @property
    def saving(self) -> Path | None:
        """Returns the path of the first queued export that is not cancelled, if any."""
        return next((export.path for export in self._queue if not export.cancelled.is_set()), None)

    def save(self, path: Path, make: Callable[[], Content]) -> None:
        """Queues an export. `make` runs on another thread, so it may read only frozen data."""
        export = _Export(path, make, Event())
        self._queue.append(export)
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
        results = [outcome.result() for outcome in outcomes]  # waits even after a failure
        return all(results)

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

    def _on_export_ended(self, error: Exception | None) -> None:
        export = self._queue.popleft()
        n_reported = max(len(self._outcomes) - len(self._queue), 0)
        del self._outcomes[:n_reported]
        self.changed.emit()
        if error is None:
            self.saved.emit(export.path)
        elif not isinstance(error, CancelledError):
            self.failed.emit(error)
