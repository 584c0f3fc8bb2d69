"""The panel that draws the Layers view."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import UNTRAINED
from headscope.explorer.registry import View
from headscope.explorer.views.layers import content
from headscope.explorer.views.layers.choices import DAYS_IN_TURN
from headscope.widgets.base.layout import column
from headscope.widgets.base.scales import Scale
from headscope.widgets.charts.legend import Legend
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
        self.note, self.legend = Label(look="note"), Legend()
        self.table = Table(
            "Layers", "A row for each layer. Click one to inspect it.", 3, content.ROW
        )
        self._first_time = True
        Landmark.LAYERS.mark(self.table)
        layout = column(self.finding, self.table, self.note, self.legend, spacing=4)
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
        self.legend.show_scale(None)

    def show_result(self, frame: Frame, focus: Focus, reading: LayersResult) -> None:
        if self.is_new(content.rows_of(reading)):
            self.finding.say(frame, content.said(frame, reading))
            self.table.show_columns(content.columns(frame, reading))
            if self._first_time:  # the answer takes shape in the last rows
                self.table.reveal_row(self.table.count - 1)
            self._first_time = False
            note = content.ONE_TEXT if reading.own else content.TWO_TEXTS
            self.note.setText(note if frame.opened.about.trained else UNTRAINED)
            ends = "negative", "positive"
            self.legend.show_scale(Scale(signed=True), "each row on its own scale", ends)

    def _inspect(self, row: int) -> None:
        self.store.choose_head((max(row - 1, 0), self.store.shown.head[1]))


PANEL = LayersView
