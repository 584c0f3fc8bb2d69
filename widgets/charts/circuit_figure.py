"""The figure of a circuit: heads at their token positions, and the wires between them."""

import math
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from headscope.language import Message, tr
from headscope.widgets.base import paint
from headscope.widgets.base.paint import CENTRE, draw_text, fill_rounded, outline, text_width
from headscope.widgets.base.scales import fill_and_ink
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.charts.circuit_layout import (
    AXIS_HEIGHT,
    LEFT_MARGIN,
    CircuitData,
    CircuitLayout,
    Wire,
)
from headscope.widgets.charts.circuit_wires import wire_path

LEGEND = 19
# How far down a box a wire enters, as a fraction. This shows its port, as its colour does.
PORT_HEIGHTS: dict[Role, float] = {"query": 0.2, "key": 0.5, "value": 0.8}
PORT_LEGENDS: dict[Role, str] = {
    "query": Message("into a query"),
    "key": Message("a key"),
    "value": Message("a value"),
}
PORT_DESCRIPTIONS = {
    "query": Message("the query of {head}"),
    "key": Message("the key of {head}"),
    "value": Message("the value of {head}"),
}


class _LegendEntry(NamedTuple):
    """One kind of wire in the legend."""

    ink: Role
    text: str
    is_negative: bool = False


class CircuitFigure:
    """Lays out and paints a circuit's bands, boxes and wires."""

    def __init__(self, data: CircuitData, available: QSizeF) -> None:
        self.data = data
        self.layout = CircuitLayout(data, available)
        self.size = QSizeF(self.layout.width, self.layout.height)
        self._max_effect = max((abs(wire.effect) for wire in data.wires), default=1.0)
        self.paths = {wire: self._route(wire) for wire in data.wires}

    def box_at(self, point: QPointF) -> int | None:
        return next((n for n, rect in enumerate(self.layout.rects) if rect.contains(point)), None)

    def _route(self, wire: Wire) -> QPainterPath:
        layout = self.layout
        sender = layout.rects[wire.sender]
        receiver = layout.answer if wire.receiver is None else layout.rects[wire.receiver]
        start = QPointF(sender.right(), sender.center().y())
        entry_y = receiver.top() + receiver.height() * PORT_HEIGHTS.get(wire.port, 0.5)
        end = QPointF(receiver.left(), entry_y)
        return wire_path(start, end, layout.rects)

    def paint(self, painter: QPainter, chosen: int | None, highlighted: int | None = None) -> None:
        """Paints the circuit. The wires of the highlighted box, or else the chosen, stand out."""
        self._paint_bands(painter)
        focus = chosen if highlighted is None else highlighted
        for wire in reversed(self.data.wires):
            if focus is None:
                opacity = 0.6
            elif focus in (wire.sender, wire.receiver):
                opacity = 1.0
            else:
                opacity = 0.3
            self._paint_wire(painter, wire, opacity)
        effects = np.array([box.effect for box in self.data.boxes], np.float32)
        for n, pixel in enumerate(self.data.scale.pixels(effects).tolist()):
            self._paint_box(painter, n, *fill_and_ink(pixel))
        for box, width in ((highlighted, 1), (chosen, 2)):
            if box is not None:
                outline(painter, self.layout.rects[box], "text", width)
        self._paint_answer(painter)

    def _paint_bands(self, painter: QPainter) -> None:
        for rect, position, text in self.layout.bands:
            if position is None:
                draw_text(painter, rect.adjusted(6, -2, 0, -2), text, "muted", Face.SMALL)
                continue
            fill_rounded(painter, rect, "band", 5)
            chip = QRectF(4, rect.center().y() - 9, LEFT_MARGIN - 10, 18)
            fill_rounded(painter, chip, "differs" if position in self.data.differing else "soft")
            draw_text(painter, chip.adjusted(2, 0, -2, 0), text, align=CENTRE)
        for x, name in self.layout.columns:
            rect = QRectF(x - 30, self.layout.height - AXIS_HEIGHT, 60, AXIS_HEIGHT)
            draw_text(painter, rect, name, "muted", Face.SMALL, CENTRE)

    def _paint_wire(self, painter: QPainter, wire: Wire, opacity: float) -> None:
        ink = QColor(colour(wire.port))
        ink.setAlphaF(opacity)
        width = 0.6 + 4 * math.sqrt(abs(wire.effect) / self._max_effect)
        painter.setPen(_wire_pen(ink, width, is_negative=wire.effect < 0))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        path = self.paths[wire]
        painter.drawPath(path)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(ink)
        tip = path.currentPosition()
        half_width = 2 + width / 2
        painter.drawPolygon([tip, tip + QPointF(-6, -half_width), tip + QPointF(-6, half_width)])

    def _paint_box(self, painter: QPainter, index: int, fill: QColor, ink: QColor) -> None:
        box = self.data.boxes[index]
        rect = self.layout.rects[index]
        fill_rounded(painter, rect, fill, 4)
        outline(painter, rect, "border")
        if self.layout.two_lines and box.looks:
            draw_text(painter, rect.translated(0, -6), box.name, ink, Face.SMALL_BOLD, CENTRE)
            draw_text(painter, rect.adjusted(1, 6, -1, 6), box.looks, ink, Face.TINY, CENTRE)
        else:
            draw_text(painter, rect, box.name, ink, Face.SMALL_BOLD, CENTRE)
        if box.through_mlps:
            _paint_diamond(painter, rect.topLeft() + QPointF(1, 1))
        if box.badge:
            paint.draw_badge(painter, rect, box.badge)

    def _paint_answer(self, painter: QPainter) -> None:
        rect = self.layout.answer
        fill_rounded(painter, rect, "soft", 4)
        outline(painter, rect, "text")
        for n, line in enumerate(self.data.answer):
            line_rect = QRectF(rect.x() + 2, rect.y() + 4 + 14 * n, rect.width() - 4, 14)
            draw_text(painter, line_rect, line, "text", Face.SMALL_BOLD, CENTRE)


def paint_legend(painter: QPainter, rect: QRectF, data: CircuitData) -> None:
    y = rect.center().y()
    entries = [_LegendEntry(role, text) for role, text in PORT_LEGENDS.items()]
    if data.has_mlps:
        entries.append(_LegendEntry("text", tr("an MLP")))
    entries.append(_LegendEntry("muted", tr("against the answer"), is_negative=True))
    for role, text, is_negative in entries:
        painter.setPen(_wire_pen(colour(role), 2, is_negative=is_negative))
        painter.drawLine(QPointF(rect.x(), y), QPointF(rect.x() + 16, y))
        rect = paint.draw_word(painter, rect.adjusted(20, 0, 0, 0), text).adjusted(6, 0, 0, 0)
    if not data.has_mlps:
        _paint_diamond(painter, QPointF(rect.x() + 4, y))
        rect = paint.draw_word(painter, rect.adjusted(12, 0, 0, 0), tr("mainly through MLPs"))
    if rect.width() > 150 + text_width("effect", Face.SMALL):
        rect = paint.draw_legend(painter, rect.adjusted(8, 0, 0, 0), data.scale)
        paint.draw_word(painter, rect, tr("effect"))


def _wire_pen(ink: QColor, width: float, *, is_negative: bool) -> QPen:
    pen = QPen(ink, width, c=Qt.PenCapStyle.FlatCap)
    if is_negative:
        pen.setDashPattern([5 / width, 3 / width])
    return pen


def _paint_diamond(painter: QPainter, centre: QPointF) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour("muted"))
    painter.drawPolygon([centre + QPointF(x, y) for x, y in ((-4, 0), (0, -4), (4, 0), (0, 4))])
