"""The widget that shows the inside of one layer."""

from PySide6.QtCore import QPointF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter

from headscope.language import tr
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.charts.block_figure import BlockData, BlockFigure, BlockMarks
from headscope.widgets.charts.figure_canvas import FigureCanvas


class Block(FigureCanvas[BlockData, BlockFigure]):
    """Shows each step of a layer, and lets the user choose a head among those side by side."""

    head_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__(tr("Inside the layer"), tr("Read it from the bottom up."))
        self.marks = BlockMarks()

    def build_figure(self, data: BlockData) -> BlockFigure:
        return BlockFigure(data, self.viewport_rect.size())

    def show_marks(self, marks: BlockMarks) -> None:
        has_moved = marks.step != self.marks.step
        self.marks = marks
        self.viewport().update()
        if has_moved and self.data and marks.step in range(len(self.data.cards)):
            assert marks.step is not None
            self.reveal(self.figure.card_rect(marks.step).translated(-self.scroll_offset))

    def least_size(self) -> QSize:
        return QSize(300, 140)

    def overflow(self) -> QSizeF:
        return QSizeF(0, self.figure.size.height() - self.viewport_rect.height())

    def paint(self, painter: QPainter) -> None:
        painter.translate(-self.scroll_offset)
        self.figure.paint(painter, self.marks)

    def tooltip_at(self, point: QPointF) -> str:
        return self.figure.describe(point + self.scroll_offset)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.data and event.button() == Qt.MouseButton.LeftButton:
            part = self.figure.part_at(unscaled(event.position()) + self.scroll_offset)
            if part is not None:
                self.head_chosen.emit(part)
