"""Loads a model beside the worker, so the open one stays usable. torch is first imported here."""

from __future__ import annotations

import threading
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from headscope.explorer.document.model_choice import ModelChoice
from headscope.explorer.session.status import STAND_IN
from headscope.models.designs.design import Design
from headscope.models.loading.catalog import needs_download
from headscope.models.work import Progress

if TYPE_CHECKING:
    from headscope.explorer.compute.engine import Engine


class _Update(NamedTuple):
    """A message from a loading thread, with the flag that cancels its load."""

    cancelled: threading.Event
    content: Engine | Progress | Exception


class Loader(QObject):
    """Loads a model on a thread. A load that is cancelled or replaced sends no more signals."""

    progressed = Signal(object)
    loaded = Signal(object)
    failed = Signal(object)
    _updated = Signal(object)

    def __init__(self, device: str, parent: QObject) -> None:
        super().__init__(parent)
        self._device = device
        self._cancelled = threading.Event()
        self._design: Design | None = None
        self._threads: list[threading.Thread] = []
        self._updated.connect(self._on_update)

    def start(self, choice: ModelChoice, design: Design | None, *, with_fallback: bool) -> None:
        """Starts to load a model, and cancels any earlier load.

        With `with_fallback`, the hand-wired model is delivered first if there is a download.
        """
        self.cancel()
        self._cancelled = threading.Event()
        self._design = design
        # Importing torch would hold up the window's first painting, which is queued already.
        QTimer.singleShot(0, self, partial(self._begin, choice, with_fallback, self._cancelled))

    def cancel(self) -> None:
        self._cancelled.set()

    def stop(self) -> None:
        self.cancel()
        for thread in self._threads:
            thread.join()

    def _begin(self, choice: ModelChoice, with_fallback: bool, cancelled: threading.Event) -> None:
        if not cancelled.is_set():
            thread = threading.Thread(target=self._load, args=(choice, with_fallback, cancelled))
            self._threads = [*(other for other in self._threads if other.is_alive()), thread]
            thread.start()

    def _load(self, choice: ModelChoice, with_fallback: bool, cancelled: threading.Event) -> None:
        try:
            if with_fallback and needs_download(choice.source):
                self._deliver(STAND_IN, cancelled)
            self._deliver(choice, cancelled)
        except Exception as error:
            self._updated.emit(_Update(cancelled, error))

    def _deliver(self, choice: ModelChoice, cancelled: threading.Event) -> None:
        from headscope.explorer.compute.engine import Engine
        from headscope.models.core.heap import release_freed_memory

        # The toy is also what opens when the device is at fault.
        device = "cpu" if choice == STAND_IN else self._device
        with closing(Engine.opening(choice, device, self._design)) as work:
            try:
                while not cancelled.is_set():
                    self._updated.emit(_Update(cancelled, next(work)))
            except StopIteration as end:
                release_freed_memory()
                self._updated.emit(_Update(cancelled, end.value))

    def _on_update(self, update: _Update) -> None:
        if update.cancelled.is_set():
            return
        if isinstance(update.content, Progress):
            self.progressed.emit(update.content)
        elif isinstance(update.content, Exception):
            self.failed.emit(update.content)
        else:
            self.loaded.emit(update.content)
