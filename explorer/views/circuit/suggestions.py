"""The texts that the view offers for B, each with what a real run of it gave."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QWidget

from headscope.explorer.compute.results import ResolvedQuestion
from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.state import Side
from headscope.explorer.panels.words import excerpt, percent, quoted
from headscope.explorer.session.store import Store
from headscope.language import Message, tr
from headscope.models.tokenizers.labels import set_label
from headscope.models.tokenizers.spacing import as_typed
from headscope.widgets.base.layout import column
from headscope.widgets.charts.columns import Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.models.analysis.circuits.suggestions import Suggestion

ROW = 40
FOUND = Message("Or take one of these. Each changes one word, and was checked by a real run.")
NONE = Message("None of the one-word changes that we tried makes another answer lead.")


class Suggestions(QWidget):
    """A list of texts for B. A click takes one."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._frame: Frame | None = None
        self.offered: list[Suggestion] = []
        self.heading = Label()
        self.table = Table(
            tr("Texts for B"), tr("Click a text, or press Enter, to make it B."), row_height=ROW
        )
        self.setLayout(column(self.heading, self.table))
        self.table.activated.connect(self._take)
        self.table.hovered.connect(lambda n: self.table.show_marks(None, n))
        self.hide()

    def show_offers(self, frame: Frame, found: list[Suggestion] | None) -> None:
        asked = frame.focus and frame.focus.question
        label = frame.opened.tokenizer.label
        self._frame = frame
        self.offered = found or []
        is_looking = Task.SUGGESTIONS in frame.plan.left - frame.stopped
        self.setVisible(found is not None or is_looking)
        self.heading.setText(
            FOUND if found else tr("Looking for texts to try…") if is_looking else NONE
        )
        target = quoted(asked.target_label) if isinstance(asked, ResolvedQuestion) else ""
        rows = [f"{excerpt(each.text)}\n" + _outcome(each, label, target) for each in self.offered]
        self.table.show_columns([Texts(rows, share=1)] if rows else [])

    def _take(self, row: int) -> None:
        frame = self._frame
        state = self._store.state
        if not (frame and frame.state == self._store.shown and row < len(self.offered)):
            return
        taken = self.offered[row]
        question = state.question
        if not question.rival:  # it need not be B's top prediction
            rival = frame.opened.tokenizer.text_of(taken.rival[0]) or ""
            question = replace(question, rival=as_typed(rival))
        state = replace(state.with_other(taken.text), question=question, side=Side.DIFFERENCE)
        self._store.set(state, UndoLabel.COMPARING, supplied=True)


def _outcome(offer: Suggestion, label: Callable[[int], str], answer: str) -> str:
    return tr(
        "{new} for {old}: {rival} gets {rival_chance}, and {answer} {chance}",
        new=quoted(label(offer.new)),
        old=quoted(label(offer.old)),
        rival=quoted(set_label([*map(label, offer.rival)])),
        rival_chance=percent(offer.rival_chance),
        answer=answer,
        chance=percent(offer.target_chance),
    )
