"""The attention grid on screen: zoom, pan and clicks."""

from PySide6.QtCore import QPointF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QResizeEvent, QWheelEvent

from headscope.widgets.base.scales import precise
from headscope.widgets.base.selection import Selection, stepped
from headscope.widgets.base.sight import UNPAIRED
from headscope.widgets.base.sizes import scale, unscaled
from headscope.widgets.charts.grid_figure import GridData, GridFigure
from headscope.widgets.controls.canvas import Canvas

ZOOM_STEP = 1.6
FEW = 12  # tokens; a grid of so few keeps its numbers at any scale of the window
EDIT = 5  # tokens; a text whose length jumps by more is another text, and is shown whole


class Grid(Canvas):
    """The widget that shows one head's grid of queries by keys, with zoom and pan."""

    clicked = Signal(int)
    moved = Signal(int)
    zoomed = Signal(bool)  # whether some of the grid is out of sight

    def __init__(self, few: int = FEW) -> None:
        self._few = few
        tip = "Click a row, or use the arrow keys. The wheel, + and − zoom, 0 fits, a drag pans."
        self._figure: GridFigure | None = None
        self._keeps_numbers = False  # in a scaled window, it zooms in as far as they need
        super().__init__("Attention grid", tip)
        self.data: GridData | None = None
        self.marks = Selection()
        self.zoom = 1.0
        self._pressed: QPointF | None = None  # where the mouse went down, until it drags
        self._grip = QPointF()

    @property
    def figure(self) -> GridFigure:
        assert self.data
        if self._figure is None:
            self._figure = GridFigure(self.data, self.area, self.zoom)
        self._figure.offset = self.offset
        return self._figure

    def show_grid(self, data: GridData | None) -> None:
        if not (data and self.data and abs(len(data.labels) - len(self.data.labels)) <= EDIT):
            self.zoom = 1.0
            self._keeps_numbers = scale() > 1 and data is not None and len(data.labels) <= self._few
        self.data = data
        self._lay_out()
        self._reveal_chosen()

    def show_marks(self, marks: Selection) -> None:
        if marks != self.marks:
            moved, self.marks = marks.chosen != self.marks.chosen, marks
            self.viewport().update()
            if moved:
                self._reveal_chosen()

    def zoom_by(self, factor: float, around: QPointF | None = None) -> None:
        """Zoom, keeping a point still: by default the chosen token's own cell."""
        if self.data is None:
            return
        before, self._keeps_numbers = self.figure, False
        chosen = min(self.marks.chosen or 0, before.count - 1)
        still = around or before.cell_rect(chosen, chosen).center()
        self.zoom = min(max(self.zoom * factor, 1.0), before.largest_zoom)
        self._lay_out()
        after, was = self.figure, still - before.cell_rect(0, 0).topLeft()
        across, down = was.x() / before.cell.width(), was.y() / before.cell.height()
        now = QPointF(across * after.cell.width(), down * after.cell.height())
        self._scroll_to(after.plot.topLeft() + now - still)
        if around is None:  # the cell has grown, and scroll bars may have taken its place
            self.reveal(self.figure.cell_rect(chosen, chosen), self.figure.plot)

    def rescaled(self) -> None:
        if self._keeps_numbers:
            self.zoom = 1.0
        if before := self._figure:
            self._keeps_numbers = scale() > 1 and (before.has_numbers or before.count <= self._few)
        super().rescaled()

    def least_size(self) -> QSize:
        return QSize(240, 140)

    def is_empty(self) -> bool:
        return self.data is None

    def overflow(self) -> QSizeF:
        return self.figure.overflow

    def paint(self, painter: QPainter) -> None:
        self.figure.paint(painter, self.marks)

    def item_at(self, point: QPointF) -> int | None:
        cell = self.figure.cell_at(point) if self.data else None
        return cell[0] if cell else None

    def describe(self, point: QPointF) -> str:
        cell = self.figure.cell_at(point)
        if cell is None or self.data is None:
            return ""
        (row, column), data = cell, self.data
        query = f"query {row}: {data.labels[row]}"
        if column < 0:
            return query
        unseen = data.why_unseen(row, column)
        number = (
            f"{data.unseen or 0} ({unseen.why})" if unseen else precise(data.values[row, column])
        )
        if unseen is UNPAIRED:
            number = f"unknown ({unseen.why})"
        return f"{query}\nkey {column}: {data.labels[column]}\n{data.meaning} {number}"

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()
        if self._keeps_numbers:
            self._reveal_chosen()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 240), unscaled(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed = unscaled(event.position())
            self._grip = self._pressed + self.offset

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton and self.zoom > 1:
            point = unscaled(event.position())
            if self._pressed is None or (point - self._pressed).manhattanLength() > 5:
                self._pressed = None
                self._scroll_to(self._grip - point)
        else:
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed, self._pressed = self._pressed, None
        if pressed is not None and (row := self.item_at(pressed)) is not None:
            self.clicked.emit(row)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        zooms = {"+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, "0": 0}
        count = len(self.data.labels) if self.data else 0
        sideways = event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right) and self.zoom > 1
        row = stepped(event.key(), self.marks.chosen or 0, count)
        if event.text() in zooms:
            self.zoom_by(zooms[event.text()])
        elif row is None or sideways:
            super().keyPressEvent(event)
        else:
            self.moved.emit(row)

    def _lay_out(self) -> None:
        self._figure = None
        if self.data and self._keeps_numbers:
            self.zoom = 1.0
            while not self.figure.has_numbers and self.zoom < self.figure.largest_zoom:
                self.zoom, self._figure = self.zoom * 1.05, None
        if self.data and self.figure.largest_zoom < self.zoom:
            self.zoom = self.figure.largest_zoom
        self.zoomed.emit(self.zoom > 1)
        self.refresh()

    def _scroll_to(self, offset: QPointF) -> None:
        self.horizontalScrollBar().setValue(round(offset.x()))
        self.verticalScrollBar().setValue(round(offset.y()))

    def _reveal_chosen(self) -> None:
        if self.data and self.marks.chosen is not None and self.zoom > 1:
            row = self.figure.cell_rect(self.marks.chosen, 0)
            row.moveLeft(self.figure.plot.left())
            self.reveal(row, self.figure.plot)
