"""Looks for new checkpoints, on a thread of its own: a folder may be large, or on a slow disk."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

if TYPE_CHECKING:
    from headscope.models.training.timeline import Timeline

WATCH = 2000  # milliseconds between looks


class Watcher(QObject):
    """Looks at the timeline at intervals, and emits `found` when its checkpoints change."""

    found = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.timeline: Timeline | None = None
        self._pool = ThreadPoolExecutor(1, "watcher")
        self._looking: Future[None] | None = None
        self._clock = QTimer(self, interval=WATCH)
        self._clock.timeout.connect(self._tick)
        self._clock.start()

    def stop(self) -> None:
        self._clock.stop()
        self._pool.shutdown()
        self.timeline = None

    def _tick(self) -> None:
        if self.timeline and (self._looking is None or self._looking.done()):
            self._looking = self._pool.submit(self._look, self.timeline)

    def _look(self, timeline: Timeline) -> None:
        if timeline.look():
            self.found.emit()
