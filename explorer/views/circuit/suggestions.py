"""The texts that the view suggests for B, each with the result of a real run."""

from __future__ import annotations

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
from headscope.models.tokenizers.answer_syntax import as_typed
from headscope.models.tokenizers.base import Tokenizer
from headscope.widgets.base.layout import column
from headscope.widgets.charts.columns import Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.models.analysis.circuits.suggestions import Suggestion

ROW_HEIGHT = 40
SUGGESTIONS_HEADING = Message(
    "Or take one of these. Each changes one word, and was checked by a real run."
)
NO_SUGGESTIONS = Message("None of the one-word changes that we tried makes another answer lead.")


class SuggestionList(QWidget):
    """A list of suggested texts. Clicking one makes it text B."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self._store = store
        self._frame: Frame | None = None
        self.offered: list[Suggestion] = []
        self.heading = Label()
        self.table = Table(
            tr("Texts for B"),
            tr("Click a text, or press Enter, to make it B."),
            row_height=ROW_HEIGHT,
        )
        self.setLayout(column(self.heading, self.table))
        self.table.activated.connect(self._use_as_b)
        self.table.hovered.connect(lambda row: self.table.show_marks(None, row))
        self.hide()

    def show_suggestions(self, frame: Frame, suggestions: list[Suggestion] | None) -> None:
        question = frame.focus.question if frame.focus else None
        tokenizer = frame.model_info.tokenizer
        self._frame = frame
        self.offered = suggestions or []
        is_searching = Task.SUGGESTIONS in frame.plan.left - frame.stopped
        self.setVisible(suggestions is not None or is_searching)
        if suggestions:
            self.heading.setText(SUGGESTIONS_HEADING)
        elif is_searching:
            self.heading.setText(tr("Looking for texts to try…"))
        else:
            self.heading.setText(NO_SUGGESTIONS)
        target = quoted(question.target_label) if isinstance(question, ResolvedQuestion) else ""
        rows = [
            f"{excerpt(suggestion.text)}\n" + _outcome_text(suggestion, tokenizer, target)
            for suggestion in self.offered
        ]
        self.table.show_columns([Texts(rows, share=1)] if rows else [])

    def _use_as_b(self, row: int) -> None:
        frame = self._frame
        state = self._store.state
        if not (frame and frame.state == self._store.shown and row < len(self.offered)):
            return
        suggestion = self.offered[row]
        question = state.question
        if not question.rival:  # name it, since it may not be B's top prediction
            rival = frame.model_info.tokenizer.text_of(suggestion.rival[0][0]) or ""
            question = replace(question, rival=as_typed(rival))
        state = replace(state.with_other(suggestion.text), question=question, side=Side.DIFFERENCE)
        self._store.set(state, UndoLabel.COMPARING, supplied=True)


def _outcome_text(suggestion: Suggestion, tokenizer: Tokenizer, answer: str) -> str:
    return tr(
        "{new} for {old}: {rival} gets {rival_chance}, and {answer} {chance}",
        new=quoted(tokenizer.label(suggestion.new)),
        old=quoted(tokenizer.label(suggestion.old)),
        rival=quoted(tokenizer.answers_label(suggestion.rival)),
        rival_chance=percent(suggestion.rival_chance),
        answer=answer,
        chance=percent(suggestion.target_chance),
    )
