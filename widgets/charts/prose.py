"""Running prose on screen."""

from PySide6.QtCore import QPointF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from headscope.widgets.base.selection import Selection, stepped
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.charts.figure_canvas import FigureCanvas
from headscope.widgets.charts.prose_figure import LINE, ProseData, ProseFigure


class Prose(FigureCanvas[ProseData, ProseFigure]):
    """The widget that shows tokens as tinted prose, and lets the user choose one or a span."""

    clicked = Signal(int)
    second_clicked = Signal(int)
    moved = Signal(int)
    spanned = Signal(int, int)  # where a drag, or a move with Shift, began and has got to

    def __init__(self, name: str, tip: str) -> None:
        super().__init__(name, tip)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.marks = Selection()
        self._pressed: int | None = None
        self._dragged = False

    def build_figure(self, data: ProseData) -> ProseFigure:
        # Room is left for a scroll bar, so that nothing moves when it appears.
        return ProseFigure(data, self.extent.width() - 12)

    def show_prose(self, data: ProseData | None) -> None:
        self.set_data(data)

    def show_marks(self, marks: Selection) -> None:
        if marks != self.marks:
            self.marks = marks
            self.viewport().update()

    def reveal_token(self, token: int) -> None:
        if self.data and 0 <= token < len(self.data.words):
            self.reveal(self.figure.line(token).translated(-self.offset))

    def least_size(self) -> QSize:
        return QSize(200, 2 * LINE)

    def is_empty(self) -> bool:
        return not (self.data and self.data.words)

    def row_step(self) -> int:
        return LINE

    def overflow(self) -> QSizeF:
        return QSizeF(0, self.figure.height - self.room.height())

    def paint(self, painter: QPainter) -> None:
        painter.setClipRect(self.room)
        painter.translate(-self.offset)
        self.figure.paint(painter, self.room.translated(self.offset), self.marks)

    def item_at(self, point: QPointF) -> int | None:
        return None if self.is_empty() else self.figure.token_at(point + self.offset)

    def describe(self, point: QPointF) -> str:
        token = self.item_at(point)
        owners = () if token is None else self.figure.owners(token)
        return "\n\n".join(map(self.figure.data.describe, owners))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        token = self.item_at(unscaled(event.position()))
        self._pressed = None
        self._dragged = False
        if token is None:
            return
        if event.button() != Qt.MouseButton.LeftButton:
            self.second_clicked.emit(token)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.spanned.emit(self._far_end(), token)
        else:
            self._pressed = token

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if self._pressed is not None and not self.is_empty():
            token = self.figure.token_at(unscaled(event.position()) + self.offset, nearest=True)
            if token is not None and (self._dragged or token != self._pressed):
                self._dragged = True
                self.spanned.emit(self._pressed, token)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        token = self._pressed
        self._pressed = None
        if token is not None and not self._dragged:
            self.clicked.emit(token)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        count = len(self.data.words) if self.data and self.marks.chosen is not None else 0
        if (token := stepped(event.key(), self.marks.chosen or 0, count)) is None:
            super().keyPressEvent(event)
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.spanned.emit(self._far_end(), token)
        else:
            self.moved.emit(token)

    def _far_end(self) -> int:
        """Returns the end of the underlined span that is opposite the chosen token."""
        chosen = self.marks.chosen or 0
        span = self.data.underlined if self.data else None
        return chosen if not span else span[-1] if chosen == span[0] else span[0]
