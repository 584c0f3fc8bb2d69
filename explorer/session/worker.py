"""The one thread that runs the model. The newest request wins."""

from __future__ import annotations

import threading
import time
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QObject, Signal

from headscope.explorer.compute.frame import Pause
from headscope.models.work import Progress

if TYPE_CHECKING:
    from headscope.explorer.compute.engine import Engine
    from headscope.explorer.compute.frame import Frame, Preview, Request

QUIET = 0.15  # seconds between reports of progress; quicker work reports none


class Reply(NamedTuple):
    """One message from the worker, with the number of the request that it answers."""

    number: int
    content: Frame | Preview | Progress | Exception | None  # None ends the replies to a request


class Worker(QObject):
    """Answers requests on its own thread, and drops one as soon as there is a newer one."""

    replied = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._next: tuple[int, Engine, Request] | None = None
        self._stopping = False
        self._wake = threading.Condition()
        self._thread = threading.Thread(target=self._serve, name="worker")

    def submit(self, number: int, engine: Engine, request: Request) -> None:
        with self._wake:
            self._next = number, engine, request
            self._wake.notify()
        if self._thread.ident is None:  # started late, or a failed start-up could never exit
            self._thread.start()

    def stop(self) -> None:
        """Stops the thread and waits for it: one left inside torch would abort the process."""
        with self._wake:
            self._stopping = True
            self._wake.notify()
        if self._thread.is_alive():
            self._thread.join()

    def _wanted_elsewhere(self) -> bool:
        return self._stopping or self._next is not None

    def _serve(self) -> None:
        while True:
            with self._wake:
                self._wake.wait_for(self._wanted_elsewhere)
                task = self._next
                self._next = None
            if self._stopping or task is None:
                return
            self._answer(*task)
            del task  # or it would keep a closed model alive

    def _answer(self, number: int, engine: Engine, request: Request) -> None:
        reported = time.monotonic()
        try:
            for content in engine.answer(request):
                if self._wanted_elsewhere():
                    return
                if isinstance(content, Pause):
                    with self._wake:
                        if self._wake.wait_for(self._wanted_elsewhere, timeout=content.seconds):
                            return
                elif not isinstance(content, Progress) or time.monotonic() - reported > QUIET:
                    self.replied.emit(Reply(number, content))
                    reported = time.monotonic()
        except Exception as error:
            self.replied.emit(Reply(number, error))
        self.replied.emit(Reply(number, None))
