"""Looks for new checkpoints, on a thread of its own: a folder may be large, or on a slow disk."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

if TYPE_CHECKING:
    from headscope.models.training.timeline import Timeline

WATCH = 2000


class Watcher(QObject):
    """Polls the timeline at intervals, and emits `found` when its checkpoints change."""

    found = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.timeline: Timeline | None = None
        self._pool = ThreadPoolExecutor(1, "watcher")
        self._pending_poll: Future[None] | None = None
        self._timer = QTimer(self, interval=WATCH)
        self._timer.timeout.connect(self._on_timeout)
        self._timer.start()

    def stop(self) -> None:
        self._timer.stop()
        self._pool.shutdown()
        self.timeline = None

    def _on_timeout(self) -> None:
        if self.timeline and (self._pending_poll is None or self._pending_poll.done()):
            self._pending_poll = self._pool.submit(self._poll, self.timeline)

    def _poll(self, timeline: Timeline) -> None:
        if timeline.scan():
            self.found.emit()
