"""Opens the model that the State names, and has the worker compute the State's Frames."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer, Signal

from headscope.explorer.compute.frame import SLOW, STILL_OPENING, Frame, Preview, Request
from headscope.explorer.compute.scheduler import JobOrders, Task
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.model_choice import ModelChoice, OtherModel, Weights
from headscope.explorer.session import status
from headscope.explorer.session.exporter import Exporter
from headscope.explorer.session.loader import Loader
from headscope.explorer.session.store import Store
from headscope.explorer.session.watcher import Watcher
from headscope.explorer.session.worker import Reply, Worker
from headscope.models.cache_paths import is_shown_copy
from headscope.models.errors import HeadscopeError
from headscope.models.work import Progress

if TYPE_CHECKING:
    from headscope.explorer.compute.engine import Engine
    from headscope.models.runs.trace import Trace


class _Phase(Enum):
    """How far the worker has got with the latest request."""

    SUBMITTED = auto()
    FRAME_RECEIVED = auto()  # a complete Frame has come, and long jobs may go on
    FINISHED = auto()


class Session(QObject):
    """Connects the Store to the loader, the worker, the exporter and the watcher."""

    status_changed = Signal(object)  # carries the previous ModelStatus
    model_opened = Signal(object)  # the Engine of the model that was asked for
    progressed = Signal(object)  # the worker's Progress, or None
    failed = Signal(object)  # the error of the worker, or of an export
    settled = Signal()

    def __init__(self, store: Store, device: str, parent: QObject) -> None:
        super().__init__(parent)
        self.store = store
        self.status = status.ModelStatus()
        self.loader = Loader(device, self)
        self.exporter = Exporter(self)
        self._worker = Worker(self)
        self._engine: Engine | None = None
        self._request = Request(store.state)
        self._request_number = 0  # the latest; replies to any other are dropped
        self._phase = _Phase.FINISHED
        # torch takes every core, so the keystroke itself is painted before the worker is woken.
        self._submit_timer = QTimer(self, singleShot=True, interval=0)
        self._submit_timer.timeout.connect(self._submit_latest)
        self._late_timer = QTimer(self, singleShot=True, interval=round(1000 * SLOW))
        self._late_timer.timeout.connect(store.mark_late)
        self._watcher = Watcher(self)
        self._watcher.found.connect(self._on_new_checkpoints)
        self.loader.loaded.connect(self.adopt)
        self.loader.failed.connect(self.stop_loading)
        self.exporter.failed.connect(self.failed)
        self._worker.replied.connect(self._on_reply)
        store.changed.connect(self._on_state_changed)

    @property
    def is_settled(self) -> bool:
        return self.status.loading is None and self._phase is _Phase.FINISHED

    # The model.

    def open(self, choice: ModelChoice) -> None:
        """Chooses a model, and tries again if it was chosen already but did not open."""
        self.store.reset(self.store.state.with_model(choice))
        if choice not in (self.status.open, self.status.awaited):
            self.reload()

    def reload(self) -> None:
        self._handle_event(status.Retried(self.store.state.model))

    def retry(self, choice: ModelChoice) -> None:
        """Loads a model even if it is the open one, as after a reload that failed."""
        self.open(choice)
        if not self.status.awaited:
            self.reload()

    def compare_with(self, other: OtherModel) -> None:
        """Makes a model B. The user has named it, so it may be downloaded."""
        self.allow_download(other)
        self.store.set(self.store.state.with_other_model(other), UndoLabel.COMPARING)

    def allow_download(self, other: OtherModel | None) -> None:
        """Allows a model B to be downloaded."""
        self._request = replace(self._request, allowed_download=other)

    def stop_loading(self, error: Exception | None = None) -> None:
        self._handle_event(status.Stopped(error))

    def adopt(self, engine: Engine) -> None:
        """Makes a newly loaded model the open one, and starts to compute its Frames."""
        model_info = engine.model_info
        self._engine = engine
        self._watcher.timeline = engine.timeline
        orders = JobOrders(is_reloaded=self.status.open == model_info.choice)
        state = self.store.state.fitted_to(model_info.choice, model_info.config)
        self._submit(Request(state, orders, allowed_download=self._request.allowed_download))
        before = self.status
        self.status = status.next_status(self.status, status.Loaded(model_info.choice))
        self.store.open(model_info)
        self.status_changed.emit(before)
        if not self.status.is_toy_fallback:
            self.model_opened.emit(engine)

    def save_model(self, folder: Path) -> None:
        """Writes the model, at the step that is on screen, to a new folder."""
        from headscope.models.formats.native import write_new

        assert self._engine
        write_new(self._engine.model, folder)

    @property
    def weights(self) -> Weights:
        """The fingerprints of the State's models. They are empty unless those are on screen."""
        frame = self.store.frame
        state = self.store.state
        is_shown = frame and (frame.state.model, frame.state.step) == (state.model, state.step)
        return frame.weights if frame and is_shown else Weights()

    def keep_models_beside(self, file: Path) -> list[Path]:
        """Copies the models from `show` beside a saved file, and returns their folders."""
        if self.status.awaited and is_shown_copy(self.store.state.model.source):
            raise HeadscopeError(STILL_OPENING)
        if not self._engine:
            return []
        state, folders = self._engine.keep_models_beside(self.store.state, file)
        self.store.reset(state)
        return folders

    def page(self, frame: Frame) -> Callable[[], bytes]:
        assert self._engine
        return self._engine.page(frame)

    def traces(self, frame: Frame) -> list[Trace]:
        """Returns a Frame's traces. They never change, so any thread may read them."""
        assert self._engine
        return self._engine.traces(frame)

    # Long jobs.

    def cancel(self) -> None:
        """Cancels the job that is running."""
        if (frame := self.store.frame) and frame.running:
            self._submit_orders(self._request.orders.cancelling(frame.plan.number))

    def start(self, task: Task) -> None:
        """Starts a task that was cancelled, or that waits to be started."""
        if (frame := self.store.frame) and task in frame.stopped:
            self._submit_orders(self._request.orders.starting(frame.plan.stopped[task]))

    def start_all(self) -> None:
        self._submit_orders(JobOrders(patient=True))

    @property
    def open_engine(self) -> Engine | None:
        """The Engine of the model that the State names, if that is open."""
        return self._engine if self.status.open == self.store.state.model else None

    def close(self) -> None:
        self._request_number = -1  # whatever is still on its way is stale
        self._phase = _Phase.FINISHED
        self._watcher.stop()
        self.loader.cancel()
        self._worker.stop()
        self.loader.stop()
        self.exporter.stop()
        self._engine = None

    def _handle_event(self, event: status.Event) -> None:
        before = self.status
        self.status = status.next_status(self.status, event)
        current = self.status
        if current == before:
            return
        if current.loading != before.loading:
            self.loader.cancel()
            if current.loading:
                self.loader.start(
                    current.loading.choice,
                    self.store.state.design,
                    with_fallback=current.open is None,
                )
        if current.wanted and current.wanted != self.store.state.model:
            self.store.document.fall_back(current.wanted)
        self.status_changed.emit(before)

    def _on_state_changed(self) -> None:
        self._handle_event(status.Chosen(self.store.state.model))
        state = self.store.shown
        requested = self._request.state
        if state == requested:
            return
        is_draggable = state.differences(requested) in ({"masks"}, {"design"})
        is_drag = is_draggable and self.store.document.history.is_dragging
        if is_drag and self._phase is _Phase.SUBMITTED:
            return  # until the Frame under way is in, or a steady drag would never show one
        is_link_drag = is_drag and any(
            entry.keys for entry in set(state.masks) - set(requested.masks)
        )
        is_typing = state.on_show.text != requested.on_show.text
        self._submit(replace(self._request, state=state, wants_preview=is_link_drag or is_typing))

    def _on_new_checkpoints(self) -> None:
        if self.is_settled:  # otherwise the next request picks up the new steps
            self._submit(self._request)

    def _submit_orders(self, orders: JobOrders) -> None:
        self._submit(replace(self._request, orders=orders))

    def _submit(self, request: Request) -> None:
        self._request = request
        if self._engine:
            self._request_number += 1
            self._phase = _Phase.SUBMITTED
            self._submit_timer.start()
            if not self._late_timer.isActive():  # further typing must not restart the timer
                self._late_timer.start()

    def _submit_latest(self) -> None:
        if self._engine:
            self._worker.submit(self._request_number, self._engine, self._request)

    def _on_reply(self, reply: Reply) -> None:
        if reply.number != self._request_number:
            return
        match reply.content:
            case Frame():
                self._late_timer.stop()
                self.store.show(reply.content)
                if reply.content.is_complete and reply.number == self._request_number:
                    self._phase = _Phase.FRAME_RECEIVED
                    self._on_state_changed()
            case Preview():
                self.store.previewed.emit(reply.content.frame)
            case Progress():
                self.progressed.emit(reply.content)
            case Exception():
                frame = self.store.latest
                if not (frame and frame.state == self._request.state and frame.is_complete):
                    # Old numbers must not pass for those of the new State.
                    self.store.show(None, has_failed=True)
                elif frame.plan.number not in self._request.orders.cancelled:
                    self.cancel()  # or it would fail again after every keystroke
                self.failed.emit(reply.content)
            case None:
                self._phase = _Phase.FINISHED
                self.progressed.emit(None)
                self._on_state_changed()
                if self.is_settled:
                    self.settled.emit()
