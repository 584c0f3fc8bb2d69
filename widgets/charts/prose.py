"""The widget for tokens shown as running prose."""

from PySide6.QtCore import QPointF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from headscope.widgets.base.selection import Selection, stepped
from headscope.widgets.base.sizes import scale, unscaled
from headscope.widgets.charts.figure_canvas import FigureCanvas
from headscope.widgets.charts.prose_figure import LINE_HEIGHT, ProseData, ProseFigure

ZOOMS = 1.6, 1.4, 1.2
AROUND_THE_TEXT = 560  # of the window's height is left for all else, when a text grows


class Prose(FigureCanvas[ProseData, ProseFigure]):
    """The widget that shows tokens as tinted prose, and lets the user choose one or a span."""

    clicked = Signal(int)
    second_clicked = Signal(int)
    moved = Signal(int)
    spanned = Signal(int, int)  # the start and the current end of a drag or a move with Shift

    def __init__(self, name: str, tooltip: str, *, grows: bool = False) -> None:
        """With `grows`, a short text is set in larger type."""
        super().__init__(name, tooltip)
        self._zooms = ZOOMS if grows else ()
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.marks = Selection()
        self._pressed_position: int | None = None
        self._has_dragged = False

    def build_figure(self, data: ProseData) -> ProseFigure:
        # Room is left for a scroll bar, so that nothing moves when it appears.
        width = self.extent.width() - 12
        plain = ProseFigure(data, width)
        # The room is the window's, so that the words stay in place as panels come and go.
        room = self.window().height() / scale() - AROUND_THE_TEXT
        zoom = next((zoom for zoom in self._zooms if plain.height * zoom**2 <= room), None)
        return ProseFigure(data, width, zoom) if zoom else plain

    def show_prose(self, data: ProseData | None) -> None:
        self.set_data(data)

    def show_marks(self, marks: Selection) -> None:
        if marks != self.marks:
            self.marks = marks
            self.viewport().update()

    def reveal_token(self, position: int) -> None:
        if self.data and 0 <= position < len(self.data.words):
            self.reveal(self.figure.line(position).translated(-self.scroll_offset))

    def least_size(self) -> QSize:
        return QSize(200, 2 * LINE_HEIGHT)

    def is_empty(self) -> bool:
        return not (self.data and self.data.words)

    def row_step(self) -> int:
        return LINE_HEIGHT

    def overflow(self) -> QSizeF:
        return QSizeF(0, self.figure.height - self.room.height())

    def paint(self, painter: QPainter) -> None:
        painter.setClipRect(self.room)
        painter.translate(-self.scroll_offset)
        self.figure.paint(painter, self.room.translated(self.scroll_offset), self.marks)

    def item_at(self, point: QPointF) -> int | None:
        return None if self.is_empty() else self.figure.token_at(point + self.scroll_offset)

    def tooltip_at(self, point: QPointF) -> str:
        position = self.item_at(point)
        sharing = () if position is None else self.figure.owners(position)
        return "\n\n".join(map(self.figure.data.describe, sharing))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        position = self.item_at(unscaled(event.position()))
        self._pressed_position = None
        self._has_dragged = False
        if position is None:
            return
        if event.button() != Qt.MouseButton.LeftButton:
            self.second_clicked.emit(position)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.spanned.emit(self._span_anchor(), position)
        else:
            self._pressed_position = position

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if self._pressed_position is not None and not self.is_empty():
            position = self.figure.token_at(
                unscaled(event.position()) + self.scroll_offset, nearest=True
            )
            if position is not None and (self._has_dragged or position != self._pressed_position):
                self._has_dragged = True
                self.spanned.emit(self._pressed_position, position)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        position = self._pressed_position
        self._pressed_position = None
        if position is not None and not self._has_dragged:
            self.clicked.emit(position)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        count = len(self.data.words) if self.data and self.marks.chosen is not None else 0
        if (position := stepped(event.key(), self.marks.chosen or 0, count)) is None:
            super().keyPressEvent(event)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.spanned.emit(self._span_anchor(), position)
        else:
            self.moved.emit(position)

    def _span_anchor(self) -> int:
        """Returns the end of the underlined span that is opposite the chosen token."""
        chosen = self.marks.chosen or 0
        span = self.data.underlined if self.data else None
        if not span:
            return chosen
        return span[-1] if chosen == span[0] else span[0]
