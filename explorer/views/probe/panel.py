"""The panel that draws “What and where”."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.state import Fold
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.kinds import Chart, KindChart
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.registry import View
from headscope.explorer.views.probe import content
from headscope.explorer.views.probe.choices import SAME_WORD, ProbeChoices
from headscope.language import Message, tr
from headscope.widgets.base.layout import Scroller, column, row
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.heatmap import Heatmap
from headscope.widgets.charts.heatmap_figure import Cell
from headscope.widgets.controls.buttons import with_help
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.probe.compute import ProbeResult

HINT = Message("Click a place to see the kinds there, and a kind to see its words.")


class ProbeView(FindingView["ProbeResult"]):
    """Shows a chart of kinds of word and one of positions, with a field for more words."""

    view = View.PROBE

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self.finding = Finding(context, self.view, SAME_WORD)
        self.what = KindChart(store, tr("Kinds of word"), "query")
        self.where = Chart(tr("Places"), tr("Click a place to see the kinds there."), "action")
        self.table = Heatmap(
            tr("Kinds by places"), tr("Click a cell to see the kinds in its place.")
        )
        self.words = with_help(
            QLineEdit(), tr("More words"), tr("Words to try too, with spaces between")
        )
        self.words.setPlaceholderText(tr("Add your own words"))
        self.words.setMaxLength(1000)
        self._summary: content.PositionSummary | None = None
        charts = row(self.what, self.where, spacing=12)
        for chart in (self.what, self.where):
            charts.setStretchFactor(chart, 1)
            chart.spread(7)
        layout = column(
            self.finding,
            charts,
            Label(HINT, "note"),
            self.words,
            None,
            self.finding.folded(self.table),
            spacing=10,
        )
        layout.setStretch(4, 1)
        self.setLayout(column(Scroller(layout)))
        self.words.textEdited.connect(
            lambda text: store.choose(ProbeChoices, UndoLabel.QUESTION, words=text)
        )
        self.where.table.activated.connect(self._choose_position)
        self.table.chosen.connect(self._choose_cell)

    def show_state(self, state: State) -> None:
        typed_words = state.of(ProbeChoices).words
        if self.words.text() != typed_words:
            self.words.setText(typed_words)

    def show_nothing(self, hint: str) -> None:
        self._summary = None
        self.what.show_trial(None, None, hint)
        self.where.show_columns([])
        self.table.show_content(None)
        for chart in (self.what, self.where):
            chart.title.setText("")

    def show_result(self, frame: Frame, focus: Focus, result: ProbeResult) -> None:
        summary = content.PositionSummary(frame, result)
        self._summary = summary
        self.finding.show_statement(frame, content.statement(frame, result, summary))
        self.what.show_trial(frame, summary.shown_probe)
        self.where.show_columns(summary.columns())
        for chart, title in zip((self.what, self.where), summary.titles, strict=True):
            chart.title.setText(title)
        self.table.show_content(
            summary.heatmap_data() if Fold.NUMBERS in frame.state.unfolded else None
        )
        apply_scaled(self.table.setFixedHeight, 17 * len(result.kinds) + 70)

    def _choose_cell(self, cell: Cell) -> None:
        _, index = cell
        self._choose_position(index)

    def _choose_position(self, index: int) -> None:
        if summary := self._summary:
            self.store.choose(ProbeChoices, back=summary.query - summary.positions[index])


PANEL = ProbeView
