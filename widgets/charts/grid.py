"""The attention grid on screen: zoom, pan, clicks, and dragging a weight."""

from PySide6.QtCore import QEvent, QPointF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPainter, QResizeEvent, QWheelEvent

from headscope.language import Message, tr, translated
from headscope.widgets.base.scales import precise
from headscope.widgets.base.selection import Selection, stepped
from headscope.widgets.base.sight import UNPAIRED
from headscope.widgets.base.sizes import scale, unscaled
from headscope.widgets.charts.grid_figure import GridData, GridFigure
from headscope.widgets.controls.canvas import Canvas
from headscope.widgets.controls.link_drag import SLACK, LinkDrag

ZOOM_STEP = 1.6
GRIP = 6  # pixels; a smaller cell cannot be dragged
TIP = Message(
    "Click a row. Drag a cell up or down to hold its weight, or right-click it. Arrows choose a "
    "cell, Shift with ↑ ↓ changes it, and Enter opens its menu. The wheel, + and − zoom, 0 fits, "
    "and Shift with a drag pans."
)
PASTE = QKeySequence.StandardKey.Paste
FEW = 12  # tokens; a grid of so few keeps its numbers at any scale of the window
EDIT = 5  # tokens; a text whose length jumps by more is another text, and is shown whole


class Grid(Canvas):
    """The widget that shows one head's grid of queries by keys, with zoom and pan."""

    clicked = Signal(int)
    moved = Signal(int)
    key_moved = Signal(int)
    pasted = Signal()
    zoomed = Signal(bool)  # whether some of the grid is out of sight

    def __init__(self, few: int = FEW, tip: str = TIP) -> None:
        self._few = few
        self._figure: GridFigure | None = None
        self._keeps_numbers = False  # in a scaled window, it zooms in as far as they need
        super().__init__(tr("Attention grid"), tip)
        self.links = LinkDrag(self)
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
            moved = marks.chosen != self.marks.chosen
            self.marks = marks
            self.viewport().update()
            if moved:
                self._reveal_chosen()

    def zoom_by(self, factor: float, around: QPointF | None = None) -> None:
        """Zoom, keeping a point still: by default the chosen token's own cell."""
        if self.data is None:
            return
        before = self.figure
        self._keeps_numbers = False
        chosen = min(self.marks.chosen or 0, before.count - 1)
        still = around or before.cell_rect(chosen, chosen).center()
        self.zoom = min(max(self.zoom * factor, 1.0), before.largest_zoom)
        self._lay_out()
        after = self.figure
        was = still - before.cell_rect(0, 0).topLeft()
        across = was.x() / before.cell.width()
        down = was.y() / before.cell.height()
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
        (row, column) = cell
        data = self.data
        query = tr("query {row}: {word}", row=row, word=data.labels[row])
        if column < 0:
            return query
        unseen = data.why_unseen(row, column)
        number = (
            f"{data.unseen or 0} ({translated(unseen.why)})"
            if unseen
            else precise(data.values[row, column])
        )
        if unseen is UNPAIRED:
            number = tr("unknown ({reason})", reason=unseen.why)
        masked = f"\n{data.masked.describe(cell)}" if cell in data.masked.links else ""
        key = tr("key {column}: {word}", column=column, word=data.labels[column])
        return f"{query}\n{key}\n{translated(data.meaning)} {number}{masked}"

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()
        if self._keeps_numbers:
            self._reveal_chosen()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 240), unscaled(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        cell = self.figure.cell_at(point) if self.data else None
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed = point
            self._grip = point + self.offset
            if self.data and cell and self._can_drag(cell) and not event.modifiers():
                self.links.press(cell, float(self.data.values[cell]), point)
        elif event.button() == Qt.MouseButton.RightButton and cell and cell[1] >= 0:
            self.links.menu_wanted.emit(*cell, event.globalPosition().toPoint())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        is_down = event.buttons() & Qt.MouseButton.LeftButton
        if is_down and self.links.link:
            self.links.move(point)
            self._pressed = None if self.links.has_moved else self._pressed
        elif is_down and self.zoom > 1:
            if self._pressed is None or (point - self._pressed).manhattanLength() > SLACK:
                self._pressed = None
                self._scroll_to(self._grip - point)
        else:
            cell = self.figure.cell_at(point) if self.data else None
            self.offer_drag(bool(cell and self._can_drag(cell)))
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed = self._pressed
        self._pressed = None
        self.links.release()
        if pressed is not None and (row := self.item_at(pressed)) is not None:
            self.clicked.emit(row)

    def event(self, event: QEvent) -> bool:
        is_shortcut = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride
        if is_shortcut and isinstance(event, QKeyEvent) and event.matches(PASTE):
            event.accept()  # or the Edit menu would paste into the text
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        zooms = {"+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, "0": 0}
        if event.text() in zooms:
            self.zoom_by(zooms[event.text()])
        elif event.matches(PASTE):
            self.pasted.emit()
        elif not (self.data and self._act_on_link(event, self.data)):
            count = len(self.data.labels) if self.data else 0
            if (row := stepped(event.key(), self.marks.chosen or 0, count)) is None:
                super().keyPressEvent(event)
            else:
                self.moved.emit(row)

    def _act_on_link(self, event: QKeyEvent, data: GridData) -> bool:
        """Acts on the cell of the chosen token and the second, or else on the row's strongest."""
        row = min(self.marks.chosen or 0, len(data.labels) - 1)
        second = self.marks.second
        is_seen = second is not None and second <= row
        key = (
            second if second is not None and is_seen else int(data.values[row, : row + 1].argmax())
        )
        across = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}.get(Qt.Key(event.key()))
        up = {Qt.Key.Key_Down: -1, Qt.Key.Key_Up: 1}.get(Qt.Key(event.key()))
        if across:
            key = min(max(key + across * is_seen, 0), row)
            self.key_moved.emit(key)
            self.reveal(self.figure.cell_rect(row, key), self.figure.plot)
        elif up and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            if data.can_drag:
                self.key_moved.emit(key)
                self.links.step((row, key), float(data.values[row, key]), up)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Menu):
            corner = self.figure.cell_rect(row, key).bottomLeft() * scale()
            self.links.menu_wanted.emit(row, key, self.viewport().mapToGlobal(corner.toPoint()))
        else:
            return False
        return True

    def _can_drag(self, cell: tuple[int, int]) -> bool:
        data = self.data
        size = self.figure.cell
        is_link = data and data.can_drag and cell[1] >= 0 and not data.why_unseen(*cell)
        return bool(is_link) and min(size.width(), size.height()) >= GRIP

    def _lay_out(self) -> None:
        self._figure = None
        if self.data and self._keeps_numbers:
            self.zoom = 1.0
            while not self.figure.has_numbers and self.zoom < self.figure.largest_zoom:
                self.zoom = self.zoom * 1.05
                self._figure = None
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
