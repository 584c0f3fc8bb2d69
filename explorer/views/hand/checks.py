"""The panel beside the grid: the task's other sentences, and gradient descent."""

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
from headscope.language import Message, sentences, tr, translated
from headscope.models.designs.design import Design
from headscope.models.tokenizers.base import Anchor
from headscope.widgets.base.layout import column
from headscope.widgets.base.scales import whole_percent
from headscope.widgets.base.theme import Face, Role
from headscope.widgets.charts.columns import Column, Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import button
from headscope.widgets.controls.labels import Label, Line

if TYPE_CHECKING:
    from headscope.explorer.document.state import State
    from headscope.explorer.views.hand.compute import HandResult
    from headscope.models.training.hand_tasks import Attempt

TICK = 40  # milliseconds for a step of gradient descent, which itself takes under 10
LISTED = 4  # of the sentences; the rest stay unseen
DESCEND = Message("Let gradient descent finish it")
NO_TASK = Message("Choose a task. What you wire is then tried on sentences that you have not seen.")


class ChecksPanel(Panel):
    """Lists a few of the checked sentences, the failing ones first, and trains the head."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.heading = Line(look="title")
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
        self._steps: Iterator[Design] | None = None  # of the descent under way
        self._count = 0
        self._reached: Design | None = None  # by its latest step
        self._clock = QTimer(self, interval=TICK)
        self._clock.timeout.connect(self._step)
        self.table.activated.connect(self._try)
        self.table.hovered.connect(lambda row: self.table.show_marks(None, row))
        self.show_result(None)

    @property
    def is_descending(self) -> bool:
        return self._steps is not None

    def show_state(self, state: State) -> None:
        """Stops the descent if the user has changed the head, its task or the view."""
        is_moved = self.is_new(state.of(HandChoices).task or "", state.view is View.HAND)
        if is_moved or self.store.state.design_in_use != self._reached:
            self._stop()
            self._reached = None

    def show_frame(self, frame: object) -> None:
        """Does nothing, since the view hands it the result."""

    def show_result(self, result: HandResult | None) -> None:
        self._result = result
        tried = result.tried if result else None
        others = tried.others if tried else []
        self.listed = sorted(others, key=lambda each: each.passes)[:LISTED]
        right = sum(each.passes for each in others)
        self.heading.setText(
            tr("Other sentences: {right} of {count} right", right=right, count=len(others))
            if others
            else tr("Other sentences")
        )
        self.table.hint = tried.problem if tried else NO_TASK
        self.table.show_columns(self._columns() if others else [])
        self._show_descent()

    def _columns(self) -> list[Column]:
        marks = ["✓" if each.passes else "✗" for each in self.listed]
        inks: list[Role] = ["text" if each.passes else "danger" for each in self.listed]
        texts = [" ".join(each.words) for each in self.listed]
        tips = [
            tr(
                "{text}\n“{word}” gives {share} where it should.",
                text=text,
                word=each.words[each.query],
                share=whole_percent(each.share),
            )
            for text, each in zip(texts, self.listed, strict=True)
        ]
        return [
            Texts(marks, inks, tips, width=14),
            Texts(texts, tips=tips, face=Face.SMALL, share=1),
        ]

    def _show_descent(self) -> None:
        tried = self._result.tried if self._result else None
        self.descend.setText(tr("Stop") if self.is_descending else translated(DESCEND))
        self.descend.setEnabled(self.is_descending or bool(tried and (tried.misses)))
        self.note.setText(self._on_descent())
        self.note.setVisible(bool(self.note.text()))

    def _on_descent(self) -> str:
        from headscope.models.training.hand_tasks import is_like_ours  # it needs torch

        result = self._result
        steps = tr("1 step") if self._count == 1 else tr("{count} steps", count=self._count)
        if self.is_descending:
            return tr("Step {count}. Watch W query and W key.", count=self._count)
        if not (result and result.tried and result.design == self._reached and self._count):
            return ""
        if result.tried.misses:
            advice = "" if result.design.causal else tr("Try it with the future hidden.")
            return sentences(tr("It is not there yet, after {steps}.", steps=steps), advice)
        if is_like_ours(result.design, result.tried.task):
            return tr("In {steps} it found numbers much like those of our hint.", steps=steps)
        return tr(
            "In {steps} it found numbers that are unlike our hint's, and work as well.", steps=steps
        )

    def _start_or_stop(self) -> None:
        from headscope.models.training.hand_tasks import descend

        result = self._result
        if self.is_descending:
            self._stop()
        elif result and result.tried and self.store.current_frame:
            self._steps = descend(result.design, result.tried.task)
            self._count = 0
            self._reached = self.store.state.design_in_use
            self._clock.start()
            self._show_descent()

    def _step(self) -> None:
        if self._steps is None or (design := next(self._steps, None)) is None:
            self._stop()
            return
        self._reached = design
        self._count = self._count + 1
        self.store.set(self.store.state.with_design(design), UndoLabel.DESCENT, drag=self._steps)

    def _stop(self) -> None:
        if self.is_descending:
            self._steps = None
            self._clock.stop()
            self._show_descent()

    def _try(self, row: int) -> None:
        state = self.store.state.with_text(text := " ".join(self.listed[row].words))
        query = len(" ".join(self.listed[row].words[: self.listed[row].query]))
        pinned = Anchor(min(query + 1, len(text) - 1))
        self.store.set(
            replace(state, side=Side.A, pinned=pinned), UndoLabel.OTHER_WORD, supplied=True
        )
