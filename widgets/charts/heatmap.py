"""The widget for a heatmap: a table of numbers as coloured cells."""

from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from headscope.widgets.base.paint import outline
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.charts.figure_canvas import FigureCanvas
from headscope.widgets.charts.heatmap_figure import Cell, HeatData, HeatFigure

MOVES: dict[int, Cell] = {
    Qt.Key.Key_Left: (0, -1),
    Qt.Key.Key_Right: (0, 1),
    Qt.Key.Key_Up: (-1, 0),
    Qt.Key.Key_Down: (1, 0),
}


class Heatmap(FigureCanvas[HeatData, HeatFigure]):
    """The widget that shows a table of coloured numbers, and lets the user choose a cell."""

    chosen = Signal(object)
    alternate = Signal(object)  # a right click or the M key

    def __init__(self, name: str, tooltip: str) -> None:
        super().__init__(name, tooltip)
        self.marked: Cell | None = None
        self.lit: Cell | None = None

    @property
    def content(self) -> HeatData | None:
        """The data that `show_content` was last given."""
        return self.data

    def build_figure(self, data: HeatData) -> HeatFigure:
        # Room is left for scroll bars, so that nothing moves when one appears.
        return HeatFigure(data, QSizeF(self.extent) - QSizeF(10, 10))

    def cell_rect(self, cell: Cell) -> QRectF:
        return self.figure.cell_rect(cell).translated(-self.scroll_offset)

    def show_content(self, data: HeatData | None) -> None:
        self.set_data(data)

    def show_marks(self, marked: Cell | None, highlighted: Cell | None = None) -> None:
        if (marked, highlighted) != (self.marked, self.lit):
            has_moved = marked != self.marked
            self.marked = marked
            self.lit = highlighted
            self.viewport().update()
            if has_moved and marked and self.data:
                self.reveal(self.cell_rect(marked))

    def least_size(self) -> QSize:
        return QSize(220, 120)

    def overflow(self) -> QSizeF:
        return self.figure.size - self.viewport_rect.size()

    def paint(self, painter: QPainter) -> None:
        painter.translate(-self.scroll_offset)
        self.figure.paint(painter, self.viewport_rect.translated(self.scroll_offset))
        for cell, width in ((self.lit, 1), (self.marked, 2)):
            if cell:
                outline(painter, self.figure.cell_rect(cell).adjusted(-1, -1, 1, 1), "text", width)

    def item_at(self, point: QPointF) -> Cell | None:
        return self.figure.cell_at(point + self.scroll_offset) if self.data else None

    def tooltip_at(self, point: QPointF) -> str:
        cell = self.item_at(point)
        return self.data.describe(cell) if cell and self.data else ""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if cell := self.item_at(unscaled(event.position())):
            is_left_click = event.button() == Qt.MouseButton.LeftButton
            signal = self.chosen if is_left_click else self.alternate
            signal.emit(cell)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row, column = self.marked or (0, 0)
        if self.data and event.key() in MOVES:
            down, across = MOVES[event.key()]
            n_rows, n_columns = self.data.values.shape
            row = self.data.place_of(min(max(self.data.place_of(row) + down, 0), n_rows - 1))
            column = min(max(column + across, 0), n_columns - 1)
            self.chosen.emit((row, column))
        elif self.data and event.key() == Qt.Key.Key_M:
            self.alternate.emit((row, column))
        else:
            super().keyPressEvent(event)
