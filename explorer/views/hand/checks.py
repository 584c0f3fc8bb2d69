"""The panel beside the grid: the task's held-out sentences, and gradient descent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import QTimer

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.state import Side
from headscope.explorer.panels.base import Panel
from headscope.explorer.registry import View
from headscope.explorer.session.store import Store
from headscope.explorer.views.hand.choices import HandChoices
from headscope.language import Message, join_sentences, tr, translated
from headscope.models.designs.design import Design
from headscope.models.tokenizers.base import Anchor
from headscope.widgets.base.layout import column
from headscope.widgets.base.scales import whole_percent
from headscope.widgets.base.theme import Face, Role
from headscope.widgets.charts.columns import Column, Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import button
from headscope.widgets.controls.labels import ElidedLabel, Label

if TYPE_CHECKING:
    from headscope.explorer.document.state import State
    from headscope.explorer.views.hand.compute import HandResult
    from headscope.models.training.hand_tasks import Attempt

TICK = 40  # milliseconds between steps of gradient descent; a step itself takes under 10
MAX_LISTED_SENTENCES = 4  # the other held-out sentences stay hidden from the user
DESCEND = Message("Let gradient descent finish it")
NO_TASK = Message("Choose a task. What you wire is then tried on sentences that you have not seen.")


class ChecksPanel(Panel):
    """Lists a few of the held-out sentences, the failing ones first, and trains the head."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.heading = ElidedLabel(look="title")
        self.note = Label(look="note")
        self.table = Table(tr("Other sentences"), tr("Click one to make it your text"), 2)
        tip = tr("Train W query and W key from your numbers. Undo takes it all back.")
        self.descend = button(DESCEND, tip, self._start_or_stop)
        layout = column(self.heading, self.table, self.note, self.descend, spacing=3)
        layout.setStretchFactor(self.table, 1)
        self.fill(layout)
        self.numbers = [self.table]
        self.listed: list[Attempt] = []
        self._result: HandResult | None = None
        self._descent: Iterator[Design] | None = None  # yields each step's design, while training
        self._n_steps = 0
        self._trained_design: Design | None = None  # after the latest step
        self._timer = QTimer(self, interval=TICK)
        self._timer.timeout.connect(self._step)
        self.table.activated.connect(self._open_sentence)
        self.table.hovered.connect(lambda row: self.table.show_marks(None, row))
        self.show_result(None)

    @property
    def is_descending(self) -> bool:
        return self._descent is not None

    def show_state(self, state: State) -> None:
        """Stops the descent if the user has changed the head, its task or the view."""
        has_new_task_or_view = self.is_new(
            state.of(HandChoices).task or "", state.view is View.HAND
        )
        if has_new_task_or_view or self.store.state.design_in_use != self._trained_design:
            self._stop()
            self._trained_design = None

    def show_frame(self, frame: object) -> None:
        """Does nothing, since the view passes its result to `show_result`."""

    def show_result(self, result: HandResult | None) -> None:
        self._result = result
        task_result = result.task_result if result else None
        held_out = task_result.others if task_result else []
        self.listed = sorted(held_out, key=lambda attempt: attempt.passes)[:MAX_LISTED_SENTENCES]
        n_passed = sum(attempt.passes for attempt in held_out)
        self.heading.setText(
            tr("Other sentences: {right} of {count} right", right=n_passed, count=len(held_out))
            if held_out
            else tr("Other sentences")
        )
        self.table.hint = task_result.problem if task_result else NO_TASK
        self.table.show_columns(self._columns() if held_out else [])
        self._show_descent()

    def _columns(self) -> list[Column]:
        marks = ["✓" if attempt.passes else "✗" for attempt in self.listed]
        inks: list[Role] = ["text" if attempt.passes else "danger" for attempt in self.listed]
        texts = [" ".join(attempt.words) for attempt in self.listed]
        tooltips = [
            tr(
                "{text}\n“{word}” gives {share} where it should.",
                text=text,
                word=attempt.words[attempt.query],
                share=whole_percent(attempt.share),
            )
            for text, attempt in zip(texts, self.listed, strict=True)
        ]
        return [
            Texts(marks, inks, tooltips, width=14),
            Texts(texts, tips=tooltips, face=Face.SMALL, share=1),
        ]

    def _show_descent(self) -> None:
        task_result = self._result.task_result if self._result else None
        self.descend.setText(tr("Stop") if self.is_descending else translated(DESCEND))
        self.descend.setEnabled(self.is_descending or bool(task_result and task_result.misses))
        self.note.setText(self._descent_note())
        self.note.setVisible(bool(self.note.text()))

    def _descent_note(self) -> str:
        """Returns how gradient descent is going or how it ended, or "" if that is out of date."""
        from headscope.models.training.hand_tasks import is_like_ours  # it needs torch

        result = self._result
        steps = tr("1 step") if self._n_steps == 1 else tr("{count} steps", count=self._n_steps)
        if self.is_descending:
            return tr("Step {count}. Watch W query and W key.", count=self._n_steps)
        has_trained = result and result.design == self._trained_design and self._n_steps > 0
        if not (result and result.task_result and has_trained):
            return ""
        if result.task_result.misses:
            advice = "" if result.design.causal else tr("Try it with the future hidden.")
            return join_sentences(tr("It is not there yet, after {steps}.", steps=steps), advice)
        if is_like_ours(result.design, result.task_result.task):
            return tr("In {steps} it found numbers much like those of our hint.", steps=steps)
        return tr(
            "In {steps} it found numbers that are unlike our hint's, and work as well.", steps=steps
        )

    def _start_or_stop(self) -> None:
        from headscope.models.training.hand_tasks import train_design

        result = self._result
        if self.is_descending:
            self._stop()
        elif result and result.task_result and self.store.current_frame:
            self._descent = train_design(result.design, result.task_result.task)
            self._n_steps = 0
            self._trained_design = self.store.state.design_in_use
            self._timer.start()
            self._show_descent()

    def _step(self) -> None:
        design = None if self._descent is None else next(self._descent, None)
        if design is None:
            self._stop()
            return
        self._trained_design = design
        self._n_steps += 1
        self.store.set(self.store.state.with_design(design), UndoLabel.DESCENT, drag=self._descent)

    def _stop(self) -> None:
        if self.is_descending:
            self._descent = None
            self._timer.stop()
            self._show_descent()

    def _open_sentence(self, row: int) -> None:
        """Makes a listed sentence the text, and pins the word at which the head did worst."""
        attempt = self.listed[row]
        text = " ".join(attempt.words)
        state = self.store.state.with_text(text)
        text_before_query = " ".join(attempt.words[: attempt.query])
        pinned = Anchor(min(len(text_before_query) + 1, len(text) - 1))
        self.store.set(
            replace(state, side=Side.A, pinned=pinned), UndoLabel.OTHER_WORD, supplied=True
        )
