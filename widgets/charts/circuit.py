"""The widget for a circuit diagram."""

from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPainterPathStroker

from headscope.language import tr
from headscope.widgets.base.scales import format_precise
from headscope.widgets.base.selection import stepped
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.charts.circuit_figure import (
    LEGEND,
    PORT_DESCRIPTIONS,
    CircuitFigure,
    paint_legend,
)
from headscope.widgets.charts.circuit_layout import CircuitData
from headscope.widgets.charts.figure_canvas import FigureCanvas


class CircuitCanvas(FigureCanvas[CircuitData, CircuitFigure]):
    """The widget that shows a circuit's heads and wires, and lets the user choose a head."""

    chosen = Signal(int)
    opened = Signal(int)  # a double click, or Enter
    alternate = Signal(int)  # a right click or the M key

    def __init__(self) -> None:
        super().__init__(
            tr("Circuit"),
            tr(
                "Click a head, or use the arrow keys. A double click or Enter follows it step by "
                "step. Right-click or M switches it off."
            ),
        )
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.marked: int | None = None
        self.lit: int | None = None

    def build_figure(self, data: CircuitData) -> CircuitFigure:
        # Room is left for a scroll bar, so that nothing moves when it appears.
        return CircuitFigure(data, QSizeF(self.extent) - QSizeF(10, LEGEND + 1))

    def box_rect(self, box: int) -> QRectF:
        return self.figure.layout.rects[box].translated(self._figure_origin)

    def show_circuit(self, data: CircuitData | None) -> None:
        self.marked = None
        self.lit = None
        self.set_data(data)

    def show_marks(self, marked: int | None, highlighted: int | None) -> None:
        if self.data and (marked, highlighted) != (self.marked, self.lit):
            has_moved = marked != self.marked
            self.marked = marked
            self.lit = highlighted
            self.viewport().update()
            if has_moved and marked is not None:
                self.reveal(self.box_rect(marked))

    def least_size(self) -> QSize:
        return QSize(320, 140)

    def header(self) -> int:
        return LEGEND

    def overflow(self) -> QSizeF:
        return QSizeF(0, self.figure.size.height() - self.room.height())

    def paint(self, painter: QPainter) -> None:
        paint_legend(
            painter, QRectF(0, 0, self.viewport_rect.width(), LEGEND - 3), self.figure.data
        )
        painter.setClipRect(self.room)
        painter.translate(self._figure_origin)
        self.figure.paint(painter, self.marked, self.lit)

    def item_at(self, point: QPointF) -> int | None:
        return self.figure.box_at(point - self._figure_origin) if self.data else None

    def tooltip_at(self, point: QPointF) -> str:
        figure = self.figure
        stroker = QPainterPathStroker()
        boxes = figure.data.boxes
        if (box := self.item_at(point)) is not None:
            return boxes[box].tip
        stroker.setWidth(7)
        for wire, path in figure.paths.items():
            if stroker.createStroke(path).contains(point - self._figure_origin):
                end = tr("the answer") if wire.receiver is None else boxes[wire.receiver].name
                if wire.port in PORT_DESCRIPTIONS:
                    end = PORT_DESCRIPTIONS[wire.port].filled(head=end)
                return tr(
                    "{name} → {end}\nestimated effect {effect}",
                    name=boxes[wire.sender].name,
                    end=end,
                    effect=format_precise(wire.effect),
                )
        return ""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (box := self.item_at(unscaled(event.position()))) is not None:
            is_left_click = event.button() == Qt.MouseButton.LeftButton
            signal = self.chosen if is_left_click else self.alternate
            signal.emit(box)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        box = self.item_at(unscaled(event.position()))
        if box is not None and event.button() == Qt.MouseButton.LeftButton:
            self.opened.emit(box)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The arrow keys go through the heads in the order that the model runs them."""
        boxes = self.data.boxes if self.data else ()
        order = sorted(range(len(boxes)), key=lambda n: (boxes[n].layer, boxes[n].token))
        current = -1 if self.marked is None else order.index(self.marked)
        if (index := stepped(event.key(), current, len(order))) is not None:
            self.chosen.emit(order[index])
        elif self.marked is not None and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.opened.emit(self.marked)
        elif self.marked is not None and event.key() == Qt.Key.Key_M:
            self.alternate.emit(self.marked)
        else:
            super().keyPressEvent(event)

    @property
    def _figure_origin(self) -> QPointF:
        return QPointF(0, LEGEND) - self.scroll_offset
