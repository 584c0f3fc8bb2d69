"""The panel that draws the Layers view."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.document.state import Fold
from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import UNTRAINED
from headscope.explorer.registry import View
from headscope.explorer.views.layers import content
from headscope.explorer.views.layers.choices import DAYS_IN_TURN
from headscope.widgets.base.layout import column
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.layers.compute import LayersResult


class LayersView(FindingView["LayersResult"]):
    """Shows a row for each layer, with the chosen token's vector and predictions."""

    view = View.LAYERS

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context.store)
        self.finding = Finding(context, self.view, DAYS_IN_TURN)
        self.note = Label(look="note")
        self.table = Table(
            "Layers", "A row for each layer. Click one to inspect it.", 3, content.ROW
        )
        self._first_time = True
        Landmark.LAYERS.mark(self.table)
        layout = column(self.finding, self.table, self.finding.folded(self.note), spacing=4)
        layout.setStretchFactor(self.table, 1)
        self.setLayout(layout)
        self.table.activated.connect(self._inspect)

    def show_marks(self) -> None:
        hovered = self.store.hovered_head
        self.table.show_marks(self.store.shown.head[0] + 1, hovered[0] + 1 if hovered else None)

    def show_nothing(self, hint: str) -> None:
        self.table.hint, self._first_time = hint, True
        self.table.show_columns([])
        self.note.setText("")

    def show_result(self, frame: Frame, focus: Focus, reading: LayersResult) -> None:
        numbers = Fold.NUMBERS in frame.state.unfolded
        if self.is_new(content.rows_of(reading), numbers):
            self.finding.say(frame, content.said(frame, reading))
            self.table.show_columns(content.columns(frame, reading, numbers=numbers))
            if self._first_time:  # the answer takes shape in the last rows
                self.table.reveal_row(self.table.count - 1)
            self._first_time = False
            self.note.setText(content.ONE_TEXT if reading.own else content.TWO_TEXTS)
            if not frame.opened.about.trained:
                self.finding.summary.setText(UNTRAINED)

    def _inspect(self, row: int) -> None:
        self.store.choose_head((max(row - 1, 0), self.store.shown.head[1]))


PANEL = LayersView
