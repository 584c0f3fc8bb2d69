"""The ribbon of tokens on screen."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QResizeEvent

from headscope.widgets.base.scales import Array, precise
from headscope.widgets.base.selection import Selection, stepped
from headscope.widgets.base.sight import UNSEEN
from headscope.widgets.base.sizes import px, unscaled
from headscope.widgets.charts.ribbon_figure import NO_WEIGHTS, RibbonData, RibbonFigure
from headscope.widgets.controls.canvas import Canvas


class Ribbon(Canvas):
    """The widget that shows the tokens in a row, with the chosen token's attention to each."""

    clicked = Signal(int)
    second_clicked = Signal(int)
    moved = Signal(int)

    def __init__(self) -> None:
        tip = "Click a token, or use the arrow keys. Right-click marks a second token."
        super().__init__("Tokens", tip)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.labels: Sequence[str] = ()
        self.data = NO_WEIGHTS
        self.first_is = ""  # what the first label stands for, if it is not the token itself
        self.marks = Selection()
        self._figure: RibbonFigure | None = None

    @property
    def weights(self) -> Array:
        return self.data.weights

    @property
    def figure(self) -> RibbonFigure:
        if self._figure is None:
            room = self.extent  # less a scroll bar, so that one appearing moves nothing
            self._figure = RibbonFigure(self.labels, room.width() - 10, room.height())
        return self._figure

    def show_tokens(self, labels: Sequence[str], data: RibbonData) -> None:
        moved = len(data.weights) != len(self.weights) or labels != self.labels
        if labels != self.labels:
            self.labels, self._figure = labels, None
        self.data = data
        self.refresh()
        if moved:
            self._reveal_chosen()

    def show_marks(self, marks: Selection) -> None:
        if marks != self.marks:
            self.marks = marks
            self.viewport().update()

    def missing_height(self) -> int:
        """Returns how many pixels taller the ribbon would have to be to show every line."""
        lines = RibbonFigure(self.labels, self.extent.width() - 10, 0).height if self.labels else 0
        return max(0, px(lines) - self.height())

    def least_size(self) -> QSize:
        return QSize(300, 84)

    def is_empty(self) -> bool:
        return not self.labels

    def row_step(self) -> int:
        return self.figure.pitch if self.labels else 1

    def overflow(self) -> QSizeF:
        return QSizeF(0, self.figure.height - self.room.height())

    def paint(self, painter: QPainter) -> None:
        painter.translate(-self.offset)
        seen = self.room.translated(self.offset)
        self.figure.paint(painter, seen, self.data, self.marks)

    def item_at(self, point: QPointF) -> int | None:
        return self.figure.token_at(point + self.offset) if self.labels else None

    def describe(self, point: QPointF) -> str:
        token = self.item_at(point)
        if token is None:
            return ""
        unseen = UNSEEN.get(self.data.sight.item(token))
        weight = f"weight 0 ({unseen.why})" if unseen else f"weight {precise(self.weights[token])}"
        which = f"\nIt is {self.first_is}" if token == 0 and self.first_is else ""
        return f"Token {token}: {self.labels[token]}\n{weight}{which}"

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._figure = None
        self.refresh()
        self._reveal_chosen()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (token := self.item_at(unscaled(event.position()))) is not None:
            left = event.button() == Qt.MouseButton.LeftButton
            (self.clicked if left else self.second_clicked).emit(token)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        token = stepped(event.key(), self.marks.chosen or 0, len(self.labels))
        if token is None:
            super().keyPressEvent(event)
        else:
            self.moved.emit(token)

    def _reveal_chosen(self) -> None:
        if len(self.weights):
            self.reveal(self.figure.line(len(self.weights) - 1).translated(-self.offset))
