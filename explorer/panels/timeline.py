"""The slider that chooses a step of the model's training, in every room."""

from __future__ import annotations

from bisect import bisect_right
from functools import partial
from typing import TYPE_CHECKING

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.registry import View
from headscope.explorer.session.session import Session
from headscope.explorer.session.store import Store
from headscope.language import join_sentences, tr
from headscope.models.loading.steps import step_name
from headscope.widgets.base.layout import row
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.base.theme import GAP
from headscope.widgets.controls.buttons import button, slider
from headscope.widgets.controls.labels import ElidedLabel, PlainLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.timeline_cursor import TimelineInfo
    from headscope.explorer.document.state import State


def choose_step(store: Store, index: int) -> None:
    """Chooses the timeline's step at an index. The last index follows new steps as they come."""
    timeline = store.frame.timeline if store.frame else None
    if timeline and timeline.steps:
        is_last = index >= len(timeline.steps) - 1
        store.update(step=None if is_last else timeline.steps[index])


def step_index(timeline: TimelineInfo, step: int) -> int:
    """Returns the index of the timeline's last step that is not after `step`, or else 0."""
    return max(0, bisect_right(timeline.steps, step) - 1)


def wanted_step_index(timeline: TimelineInfo, state: State) -> int:
    """Returns the index of the step that the State asks for, or else of the one that is shown."""
    return step_index(timeline, timeline.step if state.step is None else state.step)


class TimelineBar(StoreObserver):
    """The slider over a model's training steps, with a button to download a missing one."""

    def __init__(self, session: Session) -> None:
        store = session.store
        super().__init__(store)
        tip = tr("Drag it, and every view shows the model as it was at that step")
        self.slider = slider(tr("Step"), tip, partial(choose_step, store))
        self.note = ElidedLabel(look="muted")
        tip = tr("Get this step from huggingface.co. It is at least as large as the model.")
        self.download = button(tr("Download"), tip, partial(session.start, Task.DOWNLOAD))
        self.download.setProperty("small", True)
        layout = row(
            PlainLabel(tr("Timeline"), "title"), self.slider, self.note, self.download, spacing=10
        )
        layout.setStretchFactor(self.slider, 1)
        layout.setStretchFactor(self.note, 1)
        apply_scaled(layout.setContentsMargins, GAP, 0, 0, 0)
        self.setLayout(layout)
        apply_scaled(self.setFixedHeight, 22)
        store.framed.connect(lambda: self.show_state(store.shown))
        self.hide()

    def show_state(self, state: State) -> None:
        frame = self.store.latest
        if not (frame and frame.timeline):
            self.hide()
            return
        timeline = frame.timeline
        is_requested = state.step is not None or state.view is View.TRAINING
        self.setVisible(is_requested or not timeline.is_aside)
        self.slider.setMaximum(max(0, len(timeline.steps) - 1))
        if not self.slider.isSliderDown():
            self.slider.setValue(wanted_step_index(timeline, state))
        self.download.setVisible(Task.DOWNLOAD in frame.stopped)
        self.note.setText(_note(timeline, frame.state.step))


def _note(timeline: TimelineInfo, requested_step: int | None) -> str:
    status = tr("Showing {step}.", step=step_name(timeline.step))
    if timeline.step == 0 and (timeline.recipe or timeline.is_aside):
        status = tr("Showing step 0, before any training.")
    return join_sentences(status, timeline.why_not(requested_step))
