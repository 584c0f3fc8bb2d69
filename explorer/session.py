"""Keeps the open model and the Frame in step with the State."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from headscope.explorer.frames.frame import Frame, Request, Task
from headscope.explorer.loader import STAND_IN, Loader
from headscope.explorer.state import ModelChoice
from headscope.explorer.store import Store
from headscope.explorer.worker import Reply, Worker
from headscope.models.work import Progress

if TYPE_CHECKING:
    from headscope.explorer.frames.engine import Engine


class Session(QObject):
    loading_changed = Signal()
    load_failed = Signal(object, object)  # the choice, and the error
    model_opened = Signal(object)  # the Engine of the model that was asked for
    progressed = Signal(object)  # the worker's Progress, or None
    failed = Signal(object)  # the worker's error
    settled = Signal()

    def __init__(self, store: Store, device: str, parent: QObject) -> None:
        super().__init__(parent)
        self.store = store
        self.loading: ModelChoice | None = None
        self.standing_in = False  # the toy is open only because the chosen model is not
        self.loader = Loader(device, self)
        self._worker = Worker(self)
        self._engine: Engine | None = None
        self._asked: ModelChoice | None = None
        self._request = Request(store.state)
        self._number = self._answered = 0
        # torch takes every core, so the keystroke itself is painted before the worker is woken.
        self._hand_over = QTimer(self, singleShot=True, interval=0)
        self._hand_over.timeout.connect(self._submit_latest)
        self.loader.loaded.connect(self.adopt)
        self.loader.failed.connect(self._load_failed)
        self._worker.replied.connect(self._replied)
        store.changed.connect(self._follow)

    @property
    def is_settled(self) -> bool:
        return self.loading is None and self._answered == self._number

    def open(self, choice: ModelChoice) -> None:
        """Choose a model, and try again if it was chosen already but did not open."""
        self._asked = self.loading
        self.store.reset(replace(self.store.state, model=choice))

    def reload(self) -> None:
        self._load(self.store.state.model)

    def retry(self, choice: ModelChoice) -> None:
        """Load a model even if it is the open one, as after a reload that failed."""
        self.open(choice)
        if self.loading != choice:
            self.reload()

    def cancel_loading(self) -> None:
        self.loader.cancel()
        self.loading = None
        opened = self.store.opened
        if opened is None and self._asked != STAND_IN:
            self.standing_in = True
            self.loading = STAND_IN
            self.loader.start(STAND_IN, stand_in=False)
        elif opened and not self.standing_in:
            self.store.reset(replace(self.store.state, model=opened.choice))
        self.loading_changed.emit()

    def adopt(self, engine: Engine) -> None:
        choice = engine.opened.choice
        self._engine = engine
        self.standing_in = choice != self.store.state.model
        if choice == self.loading:
            self.loading = None
        if not self.standing_in:
            self._asked = choice
        self._submit(Request(self.store.state.fitted(choice, engine.opened.config)))
        self.store.open(engine.opened)
        self.loading_changed.emit()
        if not self.standing_in:
            self.model_opened.emit(engine)

    def pause(self, task: Task) -> None:
        self._submit(replace(self._request, paused=self._request.paused | {task}))

    def resume(self, task: Task) -> None:
        """Go on with a task that was cancelled, or start a sweep that waits to be started."""
        started = self._request.state if task is Task.SWEEP else self._request.started
        self._submit(replace(self._request, paused=self._request.paused - {task}, started=started))

    def close(self) -> None:
        self._number = self._answered = -1  # whatever is still on its way is stale
        self.loader.cancel()
        self._worker.stop()
        self.loader.stop()
        self._engine = None

    def _load(self, choice: ModelChoice) -> None:
        self._asked = self.loading = choice
        self.loader.start(choice, stand_in=self.store.opened is None)
        self.loading_changed.emit()

    def _load_failed(self, error: Exception) -> None:
        choice = self.loading
        self.cancel_loading()
        self.load_failed.emit(choice, error)

    def _follow(self) -> None:
        state, opened = self.store.shown, self.store.opened
        if (choice := self.store.state.model) != self._asked:
            if opened and choice == opened.choice:
                self._asked, self.standing_in = choice, False
                self.cancel_loading()
            else:
                self._load(choice)
        if state != self._request.state:
            self._submit(self._request.following(state))

    def _submit(self, request: Request) -> None:
        self._request = request
        if self._engine:
            self._number += 1
            self._hand_over.start()

    def _submit_latest(self) -> None:
        if self._engine:
            self._worker.submit(self._number, self._engine, self._request)

    def _replied(self, reply: Reply) -> None:
        if reply.number != self._number:
            return
        match reply.content:
            case Frame():
                self.store.show(reply.content)
            case Progress():
                self.progressed.emit(reply.content)
            case Exception():
                frame = self.store.frame
                if frame and frame.state != self._request.state:
                    self.store.show(None)  # old numbers must not pass for those of the new State
                elif frame and frame.running and frame.running not in self._request.paused:
                    self.pause(frame.running)  # or it would fail again after every keystroke
                self.failed.emit(reply.content)
            case None:
                self._answered = reply.number
                self.progressed.emit(None)
                if self.is_settled:
                    self.settled.emit()
