"""The tokens in a line, tinted by weight, with arcs from the chosen one. For screen and export."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from headscope.widgets.paint import CENTRE, draw_text, fill_rounded, outline, text_width
from headscope.widgets.scales import Array, Scale, fill_and_ink, short
from headscope.widgets.selection import Selection
from headscope.widgets.theme import Face, colour

ARCS = 8
FAINTEST_ARC = 0.004
NUMBER = 14  # the height of the weight under a token
WIDEST = 170


class RibbonFigure:
    """Roomy while the tokens fit on one line. Past that they are smaller, and wrap."""

    def __init__(self, labels: Sequence[str], width: float, height: float) -> None:
        self.labels = labels
        self.width = width
        self._lay_out(Face.TOKEN, chip=27, padding=22, narrowest=64, gap=8)
        if self._lines[-1]:
            self._lay_out(Face.BODY, chip=20, padding=10, narrowest=30, gap=3)
        self.pitch = self._chip + NUMBER + 6
        used = (self._lines[-1] + 1) * self.pitch - 6
        self._sky = min(max(height - used, 14), 90)  # the room above the tokens, for arcs
        self.height = self._sky + used
        spare = width - self._lefts[-1] - self._widths[-1]
        self._indent = 0 if self._lines[-1] else spare / 2

    @classmethod
    def snug(cls, labels: Sequence[str], widest: float) -> "RibbonFigure":
        """No larger than its tokens and arcs need."""
        figure = cls(labels, widest, 0)
        return cls(labels, max(widest - 2 * figure._indent + 4, 320), figure.height + 60)

    def _lay_out(self, face: Face, chip: int, padding: int, narrowest: int, gap: int) -> None:
        self._face, self._chip = face, chip
        self._lefts: list[int] = []
        self._widths: list[int] = []
        self._lines: list[int] = []
        left, line = 2, 0
        for label in self.labels:
            width = min(max(round(text_width(label, face)) + padding, narrowest), WIDEST)
            if left + width > self.width - 2 and left > 2:
                left, line = 2, line + 1
            self._lefts.append(left)
            self._widths.append(width)
            self._lines.append(line)
            left += width + gap

    def chip(self, token: int) -> QRectF:
        top = self._sky + self._lines[token] * self.pitch
        return QRectF(int(self._indent) + self._lefts[token], top, self._widths[token], self._chip)

    def token_at(self, point: QPointF) -> int | None:
        near = self._between(point.y(), point.y())
        return next(
            (n for n in near if self.chip(n).adjusted(0, 0, 0, NUMBER).contains(point)), None
        )

    def paint(
        self, painter: QPainter, seen: QRectF, weights: Array, scale: Scale, marks: Selection
    ) -> None:
        """`weights` holds the chosen token's, so it stops at that token."""
        self._paint_arcs(painter, weights)
        pixels, numbers = scale.pixels(weights).tolist(), weights.tolist()
        for token in self._between(seen.top(), seen.bottom()):
            chip = self.chip(token)
            fill, ink = colour("future"), colour("muted")
            if token < len(weights):
                fill, ink = fill_and_ink(pixels[token])
                under = QRectF(chip.x(), chip.bottom() + 1, chip.width(), NUMBER)
                strong = numbers[token] >= 0.1
                face = Face.SMALL_BOLD if strong else Face.SMALL
                number = short(numbers[token])
                draw_text(painter, under, number, "text" if strong else "muted", face, CENTRE)
            fill_rounded(painter, chip, fill, 4)
            draw_text(
                painter, chip.adjusted(2, 0, -2, 0), self.labels[token], ink, self._face, CENTRE
            )
            if token == marks.chosen:
                outline(painter, chip, "query", 2)
                if marks.pinned:
                    fill_rounded(painter, QRectF(chip.right() - 5, chip.y() - 4, 9, 9), "query", 5)
            elif token == marks.second:
                outline(painter, chip, "key", 2, dashed=True)
            elif token == marks.hovered:
                outline(painter, chip, "text")

    def _between(self, top: float, bottom: float) -> range:
        first, last = ((y - self._sky) // self.pitch for y in (top, bottom))
        return range(bisect_left(self._lines, first), bisect_right(self._lines, last))

    def _paint_arcs(self, painter: QPainter, weights: Array) -> None:
        painter.setBrush(Qt.BrushStyle.NoBrush)
        chosen = len(weights) - 1
        for key in np.argsort(weights[:-1])[-ARCS:].tolist():
            weight = float(weights[key])
            if weight >= FAINTEST_ARC:
                ink = QColor(colour("attention"))
                ink.setAlphaF(min(1.0, 0.22 + 1.6 * weight))
                painter.setPen(QPen(ink, 0.8 + 7 * weight, c=Qt.PenCapStyle.FlatCap))
                painter.drawPath(self._arc(self.chip(chosen), self.chip(key)))

    def _arc(self, query: QRectF, key: QRectF) -> QPainterPath:
        start = QPointF(query.center().x(), query.top())
        end = QPointF(key.center().x(), key.top())
        rise = 10 + 3.4 * abs(start.x() - end.x()) ** 0.5
        room = (self._sky if key.top() == self._sky else self.pitch / 2) - 3
        bend = QPointF(0, -min(rise, room * 4 / 3))  # a cubic curve rises 3/4 of this
        path = QPainterPath(start)
        if key.top() == query.top():
            path.cubicTo(start + bend, end + bend, end)
        else:
            end.setY(key.bottom())
            bend = QPointF(0, (end.y() - start.y()) / 1.5)
            path.cubicTo(start + bend, end - bend, end)
        return path
