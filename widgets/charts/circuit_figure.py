"""A circuit: heads at their tokens, and the wires between them. For screen and export."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from headscope.language import Message, tr
from headscope.widgets.base import paint
from headscope.widgets.base.paint import CENTRE, draw_text, fill_rounded, outline, text_width
from headscope.widgets.base.scales import fill_and_ink
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.charts.circuit_layout import AXIS, LEFT, CircuitData, CircuitLayout, Wire
from headscope.widgets.charts.circuit_wires import wire_path

LEGEND = 19
# A wire's port shows in where it enters a box, as well as in its colour.
ENTRIES: dict[Role, float] = {"query": 0.2, "key": 0.5, "value": 0.8}
PORTS: dict[Role, str] = {
    "query": Message("into a query"),
    "key": Message("a key"),
    "value": Message("a value"),
}
ENDS = {
    "query": Message("the query of {head}"),
    "key": Message("the key of {head}"),
    "value": Message("the value of {head}"),
}


class CircuitFigure:
    """Lays out and paints a circuit's bands, boxes and wires."""

    def __init__(self, data: CircuitData, room: QSizeF) -> None:
        self.data = data
        self.layout = CircuitLayout(data, room)
        self.size = QSizeF(self.layout.width, self.layout.height)
        self._strongest = max((abs(wire.effect) for wire in data.wires), default=1.0)
        self.paths = {wire: self._route(wire) for wire in data.wires}

    def box_at(self, point: QPointF) -> int | None:
        return next((n for n, rect in enumerate(self.layout.rects) if rect.contains(point)), None)

    def _route(self, wire: Wire) -> QPainterPath:
        layout = self.layout
        sender = layout.rects[wire.sender]
        receiver = layout.answer if wire.receiver is None else layout.rects[wire.receiver]
        start = QPointF(sender.right(), sender.center().y())
        end = QPointF(
            receiver.left(), receiver.top() + receiver.height() * ENTRIES.get(wire.port, 0.5)
        )
        return wire_path(start, end, layout.rects)

    def paint(self, painter: QPainter, chosen: int | None, lit: int | None = None) -> None:
        """Paints the circuit, stressing the wires of the hovered box, or else of the chosen one."""
        self._paint_bands(painter)
        focus = chosen if lit is None else lit
        for wire in reversed(self.data.wires):
            own = focus is not None and focus in (wire.sender, wire.receiver)
            self._paint_wire(painter, wire, 1.0 if own else 0.6 if focus is None else 0.3)
        effects = np.array([box.effect for box in self.data.boxes], np.float32)
        for n, pixel in enumerate(self.data.scale.pixels(effects).tolist()):
            self._paint_box(painter, n, *fill_and_ink(pixel))
        for box, width in ((lit, 1), (chosen, 2)):
            if box is not None:
                outline(painter, self.layout.rects[box], "text", width)
        self._paint_answer(painter)

    def _paint_bands(self, painter: QPainter) -> None:
        for rect, token, text in self.layout.bands:
            if token is None:
                draw_text(painter, rect.adjusted(6, -2, 0, -2), text, "muted", Face.SMALL)
                continue
            fill_rounded(painter, rect, "band", 5)
            chip = QRectF(4, rect.center().y() - 9, LEFT - 10, 18)
            fill_rounded(painter, chip, "differs" if token in self.data.differing else "soft")
            draw_text(painter, chip.adjusted(2, 0, -2, 0), text, align=CENTRE)
        for x, name in self.layout.columns:
            rect = QRectF(x - 30, self.layout.height - AXIS, 60, AXIS)
            draw_text(painter, rect, name, "muted", Face.SMALL, CENTRE)

    def _paint_wire(self, painter: QPainter, wire: Wire, opacity: float) -> None:
        ink = QColor(colour(wire.port))
        ink.setAlphaF(opacity)
        width = 0.6 + 4 * math.sqrt(abs(wire.effect) / self._strongest)
        painter.setPen(_pen(ink, width, against=wire.effect < 0))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawPath(path := self.paths[wire])
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(ink)
        tip = path.currentPosition()
        half = 2 + width / 2
        painter.drawPolygon([tip, tip + QPointF(-6, -half), tip + QPointF(-6, half)])

    def _paint_box(self, painter: QPainter, number: int, fill: QColor, ink: QColor) -> None:
        box = self.data.boxes[number]
        rect = self.layout.rects[number]
        fill_rounded(painter, rect, fill, 4)
        outline(painter, rect, "border")
        if self.layout.two_lines and box.looks:
            draw_text(painter, rect.translated(0, -6), box.name, ink, Face.SMALL_BOLD, CENTRE)
            draw_text(painter, rect.adjusted(1, 6, -1, 6), box.looks, ink, Face.TINY, CENTRE)
        else:
            draw_text(painter, rect, box.name, ink, Face.SMALL_BOLD, CENTRE)
        if box.through_mlps:
            _diamond(painter, rect.topLeft() + QPointF(1, 1))
        if box.badge:
            paint.draw_badge(painter, rect, box.badge)

    def _paint_answer(self, painter: QPainter) -> None:
        rect = self.layout.answer
        fill_rounded(painter, rect, "soft", 4)
        outline(painter, rect, "text")
        for n, line in enumerate(self.data.answer):
            place = QRectF(rect.x() + 2, rect.y() + 4 + 14 * n, rect.width() - 4, 14)
            draw_text(painter, place, line, "text", Face.SMALL_BOLD, CENTRE)


def paint_legend(painter: QPainter, rect: QRectF, data: CircuitData) -> None:
    y = rect.center().y()
    scale = data.scale
    lines = [(role, text, False) for role, text in PORTS.items()]
    lines += [("text", tr("an MLP"), False)] if data.has_mlps else []
    for role, text, against in [*lines, ("muted", tr("against the answer"), True)]:
        painter.setPen(_pen(colour(role), 2, against=against))
        painter.drawLine(QPointF(rect.x(), y), QPointF(rect.x() + 16, y))
        rect = paint.draw_word(painter, rect.adjusted(20, 0, 0, 0), text).adjusted(6, 0, 0, 0)
    if not data.has_mlps:
        _diamond(painter, QPointF(rect.x() + 4, y))
        rect = paint.draw_word(painter, rect.adjusted(12, 0, 0, 0), tr("mainly through MLPs"))
    if rect.width() > 150 + text_width("effect", Face.SMALL):
        paint.draw_word(
            painter, paint.draw_legend(painter, rect.adjusted(8, 0, 0, 0), scale), tr("effect")
        )


def _pen(ink: QColor, width: float, *, against: bool) -> QPen:
    pen = QPen(ink, width, c=Qt.PenCapStyle.FlatCap)
    if against:
        pen.setDashPattern([5 / width, 3 / width])
    return pen


def _diamond(painter: QPainter, centre: QPointF) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour("muted"))
    painter.drawPolygon([centre + QPointF(x, y) for x, y in ((-4, 0), (0, -4), (4, 0), (0, 4))])
