"""The ribbon of tokens on screen."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QResizeEvent

from headscope.language import tr
from headscope.widgets.base.scales import Array, precise
from headscope.widgets.base.selection import Selection, stepped
from headscope.widgets.base.sight import UNSEEN
from headscope.widgets.base.sizes import px, unscaled
from headscope.widgets.charts.ribbon_figure import NO_WEIGHTS, RibbonData, RibbonFigure
from headscope.widgets.controls.canvas import Canvas
from headscope.widgets.controls.link_drag import LinkDrag


class Ribbon(Canvas):
    """The widget that shows the tokens in a row, with the chosen token's attention to each."""

    clicked = Signal(int)
    second_clicked = Signal(int)
    moved = Signal(int)

    def __init__(self) -> None:
        tip = tr(
            "Click a token, or use the arrow keys. Right-click marks a second token. Drag an arc "
            "up or down to hold its weight, or right-click it."
        )
        super().__init__(tr("Tokens"), tip)
        self.links = LinkDrag(self)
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
            self.labels = labels
            self._figure = None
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
        if token is None and (link := self._link_at(point)):
            token = link[1]
        if token is None:
            return ""
        unseen = UNSEEN.get(self.data.sight.item(token))
        weight = (
            tr("weight 0 ({reason})", reason=unseen.why)
            if unseen
            else tr("weight {weight}", weight=precise(self.weights[token]))
        )
        which = (
            "\n" + tr("It is {token}", token=self.first_is) if token == 0 and self.first_is else ""
        )
        if (link := (len(self.weights) - 1, token)) in self.data.masked.links:
            weight += f"\n{self.data.masked.describe(link)}"
        return tr(
            "Token {token}: {word}\n{weight}{which}",
            token=token,
            word=self.labels[token],
            weight=weight,
            which=which,
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._figure = None
        self.refresh()
        self._reveal_chosen()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        left = event.button() == Qt.MouseButton.LeftButton
        if (token := self.item_at(point)) is not None:
            (self.clicked if left else self.second_clicked).emit(token)
        elif (link := self._link_at(point)) and left:
            self.links.press(link, float(self.weights[link[1]]), point)
        elif link:
            self.links.menu_wanted.emit(*link, event.globalPosition().toPoint())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        if self.links.link and event.buttons() & Qt.MouseButton.LeftButton:
            self.links.move(point)
        else:
            self.offer_drag(self.item_at(point) is None and bool(self._link_at(point)))
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.links.release()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        token = stepped(event.key(), self.marks.chosen or 0, len(self.labels))
        if token is None:
            super().keyPressEvent(event)
        else:
            self.moved.emit(token)

    def _link_at(self, point: QPointF) -> tuple[int, int] | None:
        key = self.figure.arc_at(point + self.offset, self.data) if self.labels else None
        return None if key is None else (len(self.weights) - 1, key)

    def _reveal_chosen(self) -> None:
        if len(self.weights):
            self.reveal(self.figure.line(len(self.weights) - 1).translated(-self.offset))
