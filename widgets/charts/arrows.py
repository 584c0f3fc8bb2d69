"""The widget for the chart of the attention links that produce an answer."""

from PySide6.QtCore import QPointF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from headscope.language import tr
from headscope.widgets.base.selection import stepped
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.charts.arrows_figure import ArrowsData, ArrowsFigure
from headscope.widgets.charts.figure_canvas import FigureCanvas


class Arrows(FigureCanvas[ArrowsData, ArrowsFigure]):
    """The widget that shows the arrows, and lets the user choose one."""

    chosen = Signal(int)
    alternate = Signal(int)  # a right click or the M key

    def __init__(self) -> None:
        tooltip = tr("Click an arrow, or use the arrow keys. Right-click or M mutes it.")
        super().__init__(tr("The links behind the answer"), tooltip)
        self.marked: int | None = None  # the index of the selected arrow
        self.lit: int | None = None

    def build_figure(self, data: ArrowsData) -> ArrowsFigure:
        return ArrowsFigure(data, self.viewport_rect.size())

    def show_arrows(self, data: ArrowsData | None) -> None:
        self.set_data(data)

    def show_marks(self, marked: int | None, highlighted: int | None) -> None:
        if (marked, highlighted) != (self.marked, self.lit):
            self.marked = marked
            self.lit = highlighted
            self.viewport().update()

    def least_size(self) -> QSize:
        return QSize(360, 200)

    def paint(self, painter: QPainter) -> None:
        self.figure.paint(painter, self.marked, self.lit)

    def item_at(self, point: QPointF) -> int | None:
        return self.figure.arrow_at(point) if self.data else None

    def tooltip_at(self, point: QPointF) -> str:
        if (arrow := self.item_at(point)) is not None:
            return self.figure.data.describe(arrow)
        is_on_axis = point.y() >= self.figure.axis_top
        return self.figure.axis.describe(point.x()) if is_on_axis else ""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (arrow := self.item_at(unscaled(event.position()))) is not None:
            is_left_click = event.button() == Qt.MouseButton.LeftButton
            signal = self.chosen if is_left_click else self.alternate
            signal.emit(arrow)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        count = len(self.data.arrows) if self.data else 0
        current = -1 if self.marked is None else self.marked
        if (arrow := stepped(event.key(), current, count)) is not None:
            self.chosen.emit(arrow)
        elif event.key() == Qt.Key.Key_M and self.marked is not None:
            self.alternate.emit(self.marked)
        else:
            super().keyPressEvent(event)
