"""The widget for the ribbon: the tokens in a row, with arcs for their attention weights."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPen, QResizeEvent

from headscope.language import tr
from headscope.widgets.base.scales import Array, format_precise
from headscope.widgets.base.selection import Selection, stepped
from headscope.widgets.base.sizes import px, unscaled
from headscope.widgets.base.theme import colour
from headscope.widgets.base.visibility import UNSEEN
from headscope.widgets.charts.ribbon_figure import NO_WEIGHTS, RibbonData, RibbonFigure
from headscope.widgets.controls.canvas import Canvas
from headscope.widgets.controls.link_drag import LinkDrag


class _Link(NamedTuple):
    """The positions at the two ends of an arc."""

    query: int
    key: int


class Ribbon(Canvas):
    """The widget that shows the tokens in a row, with the chosen token's attention to each."""

    clicked = Signal(int)
    second_clicked = Signal(int)
    moved = Signal(int)
    joined = Signal(int, int)  # a drag from one token to another

    def __init__(self) -> None:
        tooltip = tr(
            "Click a token, or use the arrow keys. Drag from one to another, for the heads that "
            "join them. Right-click marks a second token. Drag an arc up or down to hold its "
            "weight, or right-click it."
        )
        super().__init__(tr("Tokens"), tooltip)
        self.links = LinkDrag(self)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.labels: Sequence[str] = ()
        self.data = NO_WEIGHTS
        self.first_is = ""  # what the first label stands for, if it is not the token itself
        self.marks = Selection()
        self._figure: RibbonFigure | None = None
        self._pressed: int | None = None  # the token that a drag began on
        self._dragged_to: int | None = None  # the other token that it is over

    @property
    def weights(self) -> Array:
        return self.data.weights

    @property
    def figure(self) -> RibbonFigure:
        if self._figure is None:
            # Room is left for a scroll bar, so that nothing moves when it appears.
            self._figure = RibbonFigure(self.labels, self.extent.width() - 10, self.extent.height())
        return self._figure

    def show_tokens(self, labels: Sequence[str], data: RibbonData) -> None:
        has_moved = len(data.weights) != len(self.weights) or labels != self.labels
        if labels != self.labels:
            self.labels = labels
            self._figure = None
        self.data = data
        self.refresh()
        if has_moved:
            self._reveal_chosen()

    def show_marks(self, marks: Selection) -> None:
        if marks != self.marks:
            self.marks = marks
            self.viewport().update()

    def missing_height(self) -> int:
        """Returns how many pixels taller the ribbon would have to be to show every line."""
        needed = RibbonFigure(self.labels, self.extent.width() - 10, 0).height if self.labels else 0
        return max(0, px(needed) - self.height())

    def least_size(self) -> QSize:
        return QSize(300, 84)

    def is_empty(self) -> bool:
        return not self.labels

    def row_step(self) -> int:
        return self.figure.pitch if self.labels else 1

    def overflow(self) -> QSizeF:
        return QSizeF(0, self.figure.height - self.room.height())

    def paint(self, painter: QPainter) -> None:
        painter.translate(-self.scroll_offset)
        visible = self.room.translated(self.scroll_offset)
        self.figure.paint(painter, visible, self.data, self.marks)
        if ends := self._dragged_link():
            painter.setPen(QPen(colour("text"), 1.5, Qt.PenStyle.DashLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawPath(self.figure.arc(*ends))

    def item_at(self, point: QPointF) -> int | None:
        return self.figure.token_at(point + self.scroll_offset) if self.labels else None

    def tooltip_at(self, point: QPointF) -> str:
        position = self.item_at(point)
        if position is None and (link := self._link_at(point)):
            position = link.key
        if position is None:
            return ""
        if hidden_kind := UNSEEN.get(self.data.visibility.item(position)):
            weight_text = tr("weight 0 ({reason})", reason=hidden_kind.why)
        else:
            weight_text = tr("weight {weight}", weight=format_precise(self.weights[position]))
        link = _Link(len(self.weights) - 1, position)
        if link in self.data.masked.links:
            weight_text += f"\n{self.data.masked.describe(link)}"
        start_note = ""
        if position == 0 and self.first_is:
            start_note = "\n" + tr("It is {token}", token=self.first_is)
        return tr(
            "Token {token}: {word}\n{weight}{which}",
            token=position,
            word=self.labels[position],
            weight=weight_text,
            which=start_note,
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._figure = None
        self.refresh()
        self._reveal_chosen()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        is_left_click = event.button() == Qt.MouseButton.LeftButton
        if (position := self.item_at(point)) is not None:
            signal = self.clicked if is_left_click else self.second_clicked
            self._pressed = position if is_left_click else None
            signal.emit(position)
        elif (link := self._link_at(point)) and is_left_click:
            self.links.press(link, float(self.weights[link.key]), point)
        elif link:
            self.links.menu_wanted.emit(*link, event.globalPosition().toPoint())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        if self.links.link and event.buttons() & Qt.MouseButton.LeftButton:
            self.links.move(point)
        elif self._pressed is not None and event.buttons() & Qt.MouseButton.LeftButton:
            self._dragged_to = self.item_at(point)
            self.viewport().update()
        else:
            self.offer_drag(self.item_at(point) is None and bool(self._link_at(point)))
            super().mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.links.release()
        ends = self._dragged_link()
        self._pressed = None
        self._dragged_to = None
        if ends:
            self.viewport().update()
            self.joined.emit(*ends)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        position = stepped(event.key(), self.marks.chosen or 0, len(self.labels))
        if position is None:
            super().keyPressEvent(event)
        else:
            self.moved.emit(position)

    def _dragged_link(self) -> _Link | None:
        if self._pressed is None or self._dragged_to in (None, self._pressed):
            return None
        assert self._dragged_to is not None
        key, query = sorted((self._pressed, self._dragged_to))
        return _Link(query, key) if query < len(self.labels) else None

    def _link_at(self, point: QPointF) -> _Link | None:
        key = self.figure.arc_at(point + self.scroll_offset, self.data) if self.labels else None
        return None if key is None else _Link(len(self.weights) - 1, key)

    def _reveal_chosen(self) -> None:
        if len(self.weights):
            self.reveal(self.figure.line(len(self.weights) - 1).translated(-self.scroll_offset))
