"""The widget for the attention grid, with zoom, pan, clicks and dragging of weights."""

from PySide6.QtCore import QEvent, QPointF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QKeySequence, QMouseEvent, QPainter, QResizeEvent, QWheelEvent

from headscope.language import Message, tr, translated
from headscope.widgets.base.scales import format_precise
from headscope.widgets.base.selection import Selection, stepped
from headscope.widgets.base.sizes import scale, unscaled
from headscope.widgets.base.visibility import UNPAIRED
from headscope.widgets.charts.grid_figure import GridCell, GridData, GridFigure
from headscope.widgets.controls.canvas import Canvas
from headscope.widgets.controls.link_drag import SLACK, LinkDrag

ZOOM_STEP = 1.6
MIN_DRAGGABLE_CELL = 6  # pixels
TOOLTIP = Message(
    "Click a row. Drag a cell up or down to hold its weight, or right-click it. Arrows choose a "
    "cell, Shift with ↑ ↓ changes it, and Enter opens its menu. The wheel, + and − zoom, 0 fits, "
    "and Shift with a drag pans."
)
PASTE = QKeySequence.StandardKey.Paste
MAX_SMALL_GRID_TOKENS = 12  # a grid this small shows its numbers at any scale of the window
MAX_EDIT_TOKENS = 5  # a text whose length jumps by more is a new text, so the zoom is reset


class Grid(Canvas):
    """The widget that shows one head's grid of queries by keys, with zoom and pan."""

    clicked = Signal(int)
    moved = Signal(int)
    key_moved = Signal(int)
    pasted = Signal()
    zoomed = Signal(bool)  # whether some of the grid is out of view

    def __init__(self, few: int = MAX_SMALL_GRID_TOKENS, tip: str = TOOLTIP) -> None:
        self._max_small_tokens = few
        self._figure: GridFigure | None = None
        self._zooms_to_numbers = False  # in a scaled window, zoom in until the numbers fit
        super().__init__(tr("Attention grid"), tip)
        self.links = LinkDrag(self)
        self.data: GridData | None = None
        self.marks = Selection()
        self.zoom = 1.0
        self._press_point: QPointF | None = None  # where the mouse went down, until it drags
        self._pan_anchor = QPointF()  # the point of the grid that follows the mouse in a pan

    @property
    def figure(self) -> GridFigure:
        assert self.data
        if self._figure is None:
            self._figure = GridFigure(self.data, self.viewport_rect, self.zoom)
        self._figure.offset = self.scroll_offset
        return self._figure

    def show_grid(self, data: GridData | None) -> None:
        is_edit = (
            data and self.data and abs(len(data.labels) - len(self.data.labels)) <= MAX_EDIT_TOKENS
        )
        if not is_edit:
            self.zoom = 1.0
            is_small = data is not None and len(data.labels) <= self._max_small_tokens
            self._zooms_to_numbers = scale() > 1 and is_small
        self.data = data
        self._lay_out()
        self._reveal_chosen()

    def show_marks(self, marks: Selection) -> None:
        if marks != self.marks:
            has_moved = marks.chosen != self.marks.chosen
            self.marks = marks
            self.viewport().update()
            if has_moved:
                self._reveal_chosen()

    def zoom_by(self, factor: float, around: QPointF | None = None) -> None:
        """Zooms around a fixed point, which by default is the chosen token's diagonal cell."""
        if self.data is None:
            return
        old_figure = self.figure
        self._zooms_to_numbers = False
        chosen = min(self.marks.chosen or 0, old_figure.count - 1)
        anchor = around or old_figure.cell_rect(chosen, chosen).center()
        self.zoom = min(max(self.zoom * factor, 1.0), old_figure.max_zoom)
        self._lay_out()
        new_figure = self.figure
        old_offset = anchor - old_figure.cell_rect(0, 0).topLeft()
        column = old_offset.x() / old_figure.cell.width()
        row = old_offset.y() / old_figure.cell.height()
        new_offset = QPointF(column * new_figure.cell.width(), row * new_figure.cell.height())
        self._scroll_to(new_figure.plot.topLeft() + new_offset - anchor)
        if around is None:  # the cell has grown, and scroll bars may have taken its place
            self.reveal(self.figure.cell_rect(chosen, chosen), self.figure.plot)

    def rescaled(self) -> None:
        if self._zooms_to_numbers:
            self.zoom = 1.0
        if figure := self._figure:
            is_small = figure.count <= self._max_small_tokens
            self._zooms_to_numbers = scale() > 1 and (figure.has_numbers or is_small)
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
        return cell.row if cell else None

    def tooltip_at(self, point: QPointF) -> str:
        cell = self.figure.cell_at(point)
        if cell is None or self.data is None:
            return ""
        row, column = cell
        data = self.data
        query = tr("query {row}: {word}", row=row, word=data.labels[row])
        if column < 0:
            return query
        hidden_kind = data.why_hidden(row, column)
        if hidden_kind is UNPAIRED:
            number = tr("unknown ({reason})", reason=hidden_kind.why)
        elif hidden_kind:
            number = f"{data.hidden_styles or 0} ({translated(hidden_kind.why)})"
        else:
            number = format_precise(data.values[row, column])
        mask_note = f"\n{data.masked.describe(cell)}" if cell in data.masked.links else ""
        key = tr("key {column}: {word}", column=column, word=data.labels[column])
        return f"{query}\n{key}\n{translated(data.meaning)} {number}{mask_note}"

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._lay_out()
        if self._zooms_to_numbers:
            self._reveal_chosen()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 240), unscaled(event.position()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        cell = self.figure.cell_at(point) if self.data else None
        if event.button() == Qt.MouseButton.LeftButton:
            self._press_point = point
            self._pan_anchor = point + self.scroll_offset
            if self.data and cell and self._can_drag(cell) and not event.modifiers():
                self.links.press(cell, float(self.data.values[cell]), point)
        elif event.button() == Qt.MouseButton.RightButton and cell and cell.column >= 0:
            self.links.menu_wanted.emit(*cell, event.globalPosition().toPoint())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        is_down = event.buttons() & Qt.MouseButton.LeftButton
        if is_down and self.links.link:
            self.links.move(point)
            if self.links.has_moved:
                self._press_point = None
        elif is_down and self.zoom > 1:
            if self._press_point is None or (point - self._press_point).manhattanLength() > SLACK:
                self._press_point = None
                self._scroll_to(self._pan_anchor - point)
        else:
            cell = self.figure.cell_at(point) if self.data else None
            self.offer_drag(bool(cell and self._can_drag(cell)))
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press_point = self._press_point
        self._press_point = None
        self.links.release()
        if press_point is not None and (row := self.item_at(press_point)) is not None:
            self.clicked.emit(row)

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QKeyEvent)
            and event.type() == QEvent.Type.ShortcutOverride
            and event.matches(PASTE)
        ):
            event.accept()  # or the Edit menu would paste into the text
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        zoom_factors = {"+": ZOOM_STEP, "=": ZOOM_STEP, "-": 1 / ZOOM_STEP, "0": 0}
        if event.text() in zoom_factors:
            self.zoom_by(zoom_factors[event.text()])
        elif event.matches(PASTE):
            self.pasted.emit()
        elif not (self.data and self._handle_link_key(event, self.data)):
            count = len(self.data.labels) if self.data else 0
            if (row := stepped(event.key(), self.marks.chosen or 0, count)) is None:
                super().keyPressEvent(event)
            else:
                self.moved.emit(row)

    def _handle_link_key(self, event: QKeyEvent, data: GridData) -> bool:
        """Applies a key press to one link, and returns whether the key was handled.

        The link goes from the chosen token to the second one or, failing that, to the key that it
        attends to most.
        """
        row = min(self.marks.chosen or 0, len(data.labels) - 1)
        second = self.marks.second
        across = {Qt.Key.Key_Left: -1, Qt.Key.Key_Right: 1}.get(Qt.Key(event.key()))
        up = {Qt.Key.Key_Down: -1, Qt.Key.Key_Up: 1}.get(Qt.Key(event.key()))
        if second is not None and second <= row:
            key = min(max(second + across, 0), row) if across else second
        else:  # a first press of left or right only selects this key
            key = int(data.values[row, : row + 1].argmax())
        if across:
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

    def _can_drag(self, cell: GridCell) -> bool:
        data = self.data
        size = self.figure.cell
        is_link = data and data.can_drag and cell.column >= 0 and not data.why_hidden(*cell)
        return bool(is_link) and min(size.width(), size.height()) >= MIN_DRAGGABLE_CELL

    def _lay_out(self) -> None:
        self._figure = None
        if self.data and self._zooms_to_numbers:
            self.zoom = 1.0
            while not self.figure.has_numbers and self.zoom < self.figure.max_zoom:
                self.zoom *= 1.05
                self._figure = None
        if self.data and self.figure.max_zoom < self.zoom:
            self.zoom = self.figure.max_zoom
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
