"""The widget for the plots over the steps of training."""

from PySide6.QtCore import QPointF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from headscope.language import Message
from headscope.widgets.base.selection import stepped
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.charts.curves_figure import CurvesData, CurvesFigure
from headscope.widgets.charts.figure_canvas import FigureCanvas

TOOLTIP = Message("Drag, or use the arrow keys, to choose a step.")


class Curves(FigureCanvas[CurvesData, CurvesFigure]):
    """The widget that shows plots over the steps of training, and lets the user choose a step."""

    chosen = Signal(int)

    def __init__(self, name: str = Message("Curves"), tooltip: str = TOOLTIP) -> None:
        super().__init__(name, tooltip)

    def build_figure(self, data: CurvesData) -> CurvesFigure:
        return CurvesFigure(data, self.viewport_rect.size())

    def show_curves(self, data: CurvesData | None) -> None:
        self.set_data(data)

    def least_size(self) -> QSize:
        return QSize(200, 170)

    def paint(self, painter: QPainter) -> None:
        self.figure.paint(painter)

    def tooltip_at(self, point: QPointF) -> str:
        return self.figure.data.describe(self.figure.step_at(point.x()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.data and event.buttons() & Qt.MouseButton.LeftButton:
            self.chosen.emit(self.figure.step_at(unscaled(event.position()).x()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        step = stepped(event.key(), self.data.wanted, len(self.data.steps)) if self.data else None
        if step is None:
            super().keyPressEvent(event)
        else:
            self.chosen.emit(step)
