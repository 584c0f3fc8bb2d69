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

PROGRESS_INTERVAL = 0.15  # seconds between reports of progress; quicker work reports none


class Reply(NamedTuple):
    """One message from the worker, with the number of the request that it answers."""

    number: int
    content: Frame | Preview | Progress | Exception | None  # None ends the replies to a request


class _Submission(NamedTuple):
    """A request that waits for the worker, with its number and the Engine that is to answer it."""

    number: int
    engine: Engine
    request: Request


class Worker(QObject):
    """Answers requests on its own thread, and drops one as soon as there is a newer one."""

    replied = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pending: _Submission | None = None
        self._is_stopping = False
        self._wake = threading.Condition()
        self._thread = threading.Thread(target=self._serve, name="worker")

    def submit(self, number: int, engine: Engine, request: Request) -> None:
        with self._wake:
            self._pending = _Submission(number, engine, request)
            self._wake.notify()
        if self._thread.ident is None:  # started late, or a failed start-up could never exit
            self._thread.start()

    def stop(self) -> None:
        """Stops the thread and waits for it: one left inside torch would abort the process."""
        with self._wake:
            self._is_stopping = True
            self._wake.notify()
        if self._thread.is_alive():
            self._thread.join()

    def _is_interrupted(self) -> bool:
        """Whether the worker has been told to stop, or has a newer request."""
        return self._is_stopping or self._pending is not None

    def _serve(self) -> None:
        while True:
            with self._wake:
                self._wake.wait_for(self._is_interrupted)
                submission = self._pending
                self._pending = None
            if self._is_stopping or submission is None:
                return
            self._answer(submission)
            del submission  # or it would keep a closed model alive

    def _answer(self, submission: _Submission) -> None:
        number, engine, request = submission
        reported_at = time.perf_counter()
        try:
            for content in engine.answer(request):
                if self._is_interrupted():
                    return
                if isinstance(content, Pause):
                    with self._wake:
                        if self._wake.wait_for(self._is_interrupted, timeout=content.seconds):
                            return
                elif (
                    not isinstance(content, Progress)
                    or time.perf_counter() - reported_at > PROGRESS_INTERVAL
                ):
                    self.replied.emit(Reply(number, content))
                    reported_at = time.perf_counter()
        except Exception as error:
            self.replied.emit(Reply(number, error))
        self.replied.emit(Reply(number, None))
