"""The panel that draws “What and where”."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.registry import View
from headscope.explorer.views.probe import content
from headscope.explorer.views.probe.choices import SAME_WORD, ProbeChoices
from headscope.language import tr
from headscope.widgets.base.layout import column
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.heatmap import Heatmap
from headscope.widgets.charts.heatmap_figure import Cell
from headscope.widgets.controls.buttons import with_help

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.probe.compute import ProbeResult

MIN_ROWS = 12
ROW_HEIGHT = 19
LABELS_HEIGHT = 50


class ProbeView(FindingView["ProbeResult"]):
    """Shows a heatmap of words by positions, with a field for more words."""

    view = View.PROBE

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self._result_shown: ProbeResult | None = None
        self.finding = Finding(context, self.view, SAME_WORD)
        self.table = Heatmap(tr("Words by places"), tr("Click a place to see its best word."))
        self.words = with_help(
            QLineEdit(), tr("More words"), tr("Words to try too, with spaces between")
        )
        self.words.setPlaceholderText(tr("Add your own words"))
        self.words.setMaxLength(1000)
        self.setLayout(column(self.finding, self.table, self.words, self.finding.folded()))
        self._fit_rows(0)
        self.words.textEdited.connect(
            lambda text: store.choose(ProbeChoices, UndoLabel.QUESTION, words=text)
        )
        self.table.chosen.connect(self._choose_place)

    def show_state(self, state: State) -> None:
        typed_words = state.of(ProbeChoices).words
        if self.words.text() != typed_words:
            self.words.setText(typed_words)

    def show_nothing(self, hint: str) -> None:
        self._result_shown = None
        self.table.hint = hint
        self.table.show_marks(None)
        self.table.show_content(None)

    def show_result(self, frame: Frame, focus: Focus, result: ProbeResult) -> None:
        self._result_shown = result
        self.finding.show_statement(frame, content.statement(frame, result))
        self.table.hint = ""
        self.table.show_marks(None)
        self.table.show_content(content.heatmap_data(frame, result))
        self.table.show_marks(content.marked_cell(frame, result))
        self._fit_rows(len(result.probe.words))

    def _fit_rows(self, n_words: int) -> None:
        apply_scaled(self.table.setFixedHeight, ROW_HEIGHT * max(n_words, MIN_ROWS) + LABELS_HEIGHT)

    def _choose_place(self, cell: Cell) -> None:
        _, index = cell
        if result := self._result_shown:
            self.store.choose(ProbeChoices, back=result.link.query - result.probe.places[index])


PANEL = ProbeView
