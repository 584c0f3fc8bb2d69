"""The panel that draws the Layers view."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import UNTRAINED
from headscope.explorer.registry import View
from headscope.explorer.views.layers import content
from headscope.explorer.views.layers.choices import DAYS_IN_TURN
from headscope.widgets.base.layout import column
from headscope.widgets.charts.layers import LayersChart

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.views.layers.compute import LayersResult


class LayersView(FindingView["LayersResult"]):
    """Shows every layer in one picture."""

    view = View.LAYERS

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self.finding = Finding(context, self.view, DAYS_IN_TURN)
        self.chart = LayersChart()
        layout = column(self.finding, self.chart, self.finding.folded(), spacing=4)
        layout.setStretchFactor(self.chart, 1)
        self.setLayout(layout)
        self.chart.chosen.connect(lambda layer: store.choose_head((layer, store.shown.head[1])))

    def show_marks(self) -> None:
        self.chart.show_marks(self.store.shown.head[0])

    def show_nothing(self, hint: str) -> None:
        self.chart.hint = hint
        self.chart.show_layers(None)

    def show_result(self, frame: Frame, focus: Focus, result: LayersResult) -> None:
        if self.is_new(result.question, result.own, result.in_b, frame.state.side):
            self.finding.show_statement(frame, content.statement(frame, result))
            self.chart.show_layers(content.chart_data(frame, result))
            if not frame.model_info.metadata.trained:
                self.finding.summary.setText(UNTRAINED)


PANEL = LayersView
