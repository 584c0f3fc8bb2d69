"""The widget for the chart that has a row for each layer."""

from PySide6.QtCore import QPointF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from headscope.language import tr
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.charts.figure_canvas import FigureCanvas
from headscope.widgets.charts.layers_figure import LayersData, LayersFigure


class LayersChart(FigureCanvas[LayersData, LayersFigure]):
    """The widget that shows every layer at once, and lets the user choose one."""

    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__(
            tr("Layers"), tr("Click a layer, or use the arrow keys, to see one of its heads.")
        )
        self.marked = 0  # the selected layer

    def build_figure(self, data: LayersData) -> LayersFigure:
        return LayersFigure(data, self.viewport_rect.size())

    def show_layers(self, data: LayersData | None) -> None:
        self.set_data(data)

    def show_marks(self, marked: int) -> None:
        if marked != self.marked:
            self.marked = marked
            self.viewport().update()

    def least_size(self) -> QSize:
        return QSize(380, 200)

    def paint(self, painter: QPainter) -> None:
        self.figure.paint(painter, self.marked)

    def tooltip_at(self, point: QPointF) -> str:
        return self.figure.describe(point)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.data and (layer := self.figure.layer_at(unscaled(event.position()))) is not None:
            self.chosen.emit(layer)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        up = {Qt.Key.Key_Up: 1, Qt.Key.Key_Down: -1}.get(Qt.Key(event.key()))
        if self.data and up:
            self.chosen.emit(min(max(self.marked + up, 0), len(self.data.chances) - 1))
        else:
            super().keyPressEvent(event)
