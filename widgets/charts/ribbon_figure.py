"""The tokens in a line, tinted by weight, with arcs from the chosen one. For screen and export."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from headscope.widgets.base.paint import CENTRE, draw_text, fill_rounded, outline, text_width
from headscope.widgets.base.scales import Array, Scale, fill_and_ink, whole_percent
from headscope.widgets.base.selection import Selection
from headscope.widgets.base.sight import UNSEEN, SightCodes
from headscope.widgets.base.theme import Face, colour
from headscope.widgets.charts.grid_figure import NO_LINKS, MaskedLinks

ARCS = 8
CUT_ARCS = 4
FAINTEST_ARC = 0.004
REACH = 6  # pixels, from within which an arc can be taken hold of
WIDEST = 170
CHIP = 28
LANE = 11  # the least room above a line, for its arcs


class RibbonData(NamedTuple):
    """What the chosen token attends to."""

    weights: Array  # they stop at that token
    scale: Scale
    sight: SightCodes  # of every token
    is_off: bool = False  # the weights have no effect, so they are drawn grey and dashed
    masked: MaskedLinks = NO_LINKS

    @property
    def arcs(self) -> list[int]:
        """The keys that get an arc, weakest first. A few masked links keep theirs, even if cut."""
        chosen = len(self.weights) - 1
        order = np.argsort(self.weights[:-1]).tolist()
        strong = {key for key in order[-ARCS:] if self.weights[key] >= FAINTEST_ARC}
        masked = {key for key in order if (chosen, key) in self.masked.links}
        return [
            key for key in order if key in strong or (key in masked and len(masked) <= CUT_ARCS)
        ]


NO_WEIGHTS = RibbonData(np.zeros(0, np.float32), Scale(), np.zeros(0, np.uint8))


class Style(NamedTuple):
    """The font and the spacing of the ribbon's tokens, at one of its sizes."""

    face: Face
    padding: int
    narrowest: int
    gap: int
    below: int  # room under a token for its weight; with none, the weight goes inside


# The first that fits the tokens on one line is used, or else the last.
STYLES = (
    Style(Face.TOKEN, padding=22, narrowest=64, gap=8, below=16),
    Style(Face.BODY, padding=10, narrowest=31, gap=3, below=16),
    Style(Face.BODY, padding=10, narrowest=31, gap=3, below=0),
)


class RibbonFigure:
    """Lays out and paints the ribbon's tokens, their weights and the arcs between them."""

    def __init__(self, labels: Sequence[str], width: float, height: float) -> None:
        """Lays out the tokens. A whole number of lines fills `height`, and the rest overflow."""
        self.labels = labels
        self.width = width
        self._style = next((s for s in STYLES[:-1] if self._lay_out(s, wrap=False)), STYLES[-1])
        if self._style is STYLES[-1]:
            self._lay_out(self._style, wrap=True)
        lines = self._lines[-1] + 1
        least = LANE + CHIP + self._style.below + 1
        self.pitch = max(least, int(height) // max(1, min(lines, int(height // least))))
        self.height = lines * self.pitch
        self._lane = self.pitch - CHIP - self._style.below - 1
        self._indent = 0 if lines > 1 else int(width - self._lefts[-1] - self._widths[-1]) // 2

    @classmethod
    def snug(cls, labels: Sequence[str], widest: float) -> "RibbonFigure":
        """Returns a figure that is no larger than its tokens and arcs need."""
        figure = cls(labels, widest, 0)
        return cls(labels, max(widest - 2 * figure._indent + 4, 320), figure.height * 1.3 + 50)

    def _lay_out(self, style: Style, *, wrap: bool) -> bool:
        self._lefts: list[int] = []
        self._widths: list[int] = []
        self._lines: list[int] = []
        left = 2
        line = 0
        for label in self.labels:
            width = round(text_width(label, style.face)) + style.padding
            width = min(max(width, style.narrowest), WIDEST)
            if left + width > self.width - 2 and left > 2:
                if not wrap:
                    return False
                left = 2
                line = line + 1
            self._lefts.append(left)
            self._widths.append(width)
            self._lines.append(line)
            left += width + style.gap
        return True

    def line(self, token: int) -> QRectF:
        return QRectF(0, self._lines[token] * self.pitch, self.width, self.pitch)

    def chip(self, token: int) -> QRectF:
        top = self._lines[token] * self.pitch + self._lane
        return QRectF(self._indent + self._lefts[token], top, self._widths[token], CHIP)

    def token_at(self, point: QPointF) -> int | None:
        near = self._between(point.y(), point.y())
        below = self._style.below
        return next(
            (n for n in near if self.chip(n).adjusted(0, 0, 0, below).contains(point)), None
        )

    def arc_at(self, point: QPointF, data: RibbonData) -> int | None:
        """Returns the key of the arc that passes nearest to a point, if one is near."""

        def distance(key: int) -> float:
            path = self.arc(len(data.weights) - 1, key)
            count = int(path.length() / 3) + 1
            spots = (path.pointAtPercent(n / count) for n in range(count + 1))
            return min(QLineF(point, spot).length() for spot in spots)

        box = QRectF(point, point).adjusted(-REACH, -REACH, REACH, REACH)
        chosen = len(data.weights) - 1
        near = [key for key in data.arcs if self.arc(chosen, key).intersects(box)]
        nearest = min(near, key=distance, default=None)
        return nearest if nearest is not None and distance(nearest) <= REACH else None

    def paint(self, painter: QPainter, seen: QRectF, data: RibbonData, marks: Selection) -> None:
        weights, scale, sight, is_off, _ = data
        self._paint_arcs(painter, data)
        pixels = scale.pixels(weights).tolist()
        for token in self._between(seen.top(), seen.bottom() - 1):
            chip = self.chip(token)
            if unseen := UNSEEN.get(sight.item(token)):
                self._paint_token(painter, chip, token, colour(unseen.fill), colour("muted"), None)
            else:
                off = colour("band"), colour("muted")
                fill, ink = off if is_off else fill_and_ink(pixels[token])
                self._paint_token(painter, chip, token, fill, ink, weights[token])
            if token == marks.chosen:
                outline(painter, chip, "query", 2)
                if marks.pinned:
                    fill_rounded(painter, QRectF(chip.right() - 5, chip.y() - 4, 9, 9), "query", 5)
            elif token == marks.second:
                outline(painter, chip, "key", 2, dashed=True)
            elif token == marks.hovered:
                outline(painter, chip, "text")

    def _paint_token(
        self,
        painter: QPainter,
        chip: QRectF,
        token: int,
        fill: QColor,
        ink: QColor,
        weight: float | None,
    ) -> None:
        fill_rounded(painter, chip, fill, 4)
        inside = 0 if self._style.below else 11
        label = chip.adjusted(2, 0, -2, -inside)
        draw_text(painter, label, self.labels[token], ink, self._style.face, CENTRE)
        if weight is None:
            return
        number = whole_percent(weight)
        strong = weight >= 0.1
        if inside:
            place = chip.adjusted(0, CHIP - inside - 2, 0, 0)
            draw_text(painter, place, number, ink if weight >= 0.01 else "muted", Face.TINY, CENTRE)
        else:
            place = chip.adjusted(0, CHIP + 2, 0, self._style.below)
            face = Face.SMALL_BOLD if strong else Face.SMALL
            draw_text(painter, place, number, "text" if strong else "muted", face, CENTRE)

    def _between(self, top: float, bottom: float) -> range:
        first = top // self.pitch
        last = bottom // self.pitch
        return range(bisect_left(self._lines, first), bisect_right(self._lines, last))

    def _paint_arcs(self, painter: QPainter, data: RibbonData) -> None:
        painter.setBrush(Qt.BrushStyle.NoBrush)
        chosen = len(data.weights) - 1
        thickest = min(7, self._lane / 3)
        for key in data.arcs:
            weight = float(data.weights[key])
            is_muted = data.masked.links.get((chosen, key))
            carries = not (data.is_off or is_muted) and weight > 0
            ink = QColor(colour("attention" if carries else "muted"))
            ink.setAlphaF(min(1.0, 0.22 + 1.6 * weight) if carries else 0.45)
            style = Qt.PenStyle.SolidLine if carries else Qt.PenStyle.DashLine
            width = 0.8 + thickest * weight if carries else 1.0
            painter.setPen(QPen(ink, width, style, Qt.PenCapStyle.FlatCap))
            painter.drawPath(path := self.arc(chosen, key))
            if is_muted is not None:  # a red bead marks a masked link
                bead = QRectF(path.pointAtPercent(0.5) - QPointF(4, 4), QSizeF(8, 8))
                fill_rounded(painter, bead, "danger", 4)
                painter.setBrush(Qt.BrushStyle.NoBrush)

    def arc(self, first: int, second: int) -> QPainterPath:
        """Returns the path from a query to an earlier key."""
        query = self.chip(first)
        key = self.chip(second)
        start = QPointF(query.center().x(), query.top())
        path = QPainterPath(start)
        if key.top() == query.top():
            end = QPointF(key.center().x(), key.top())
            reach = min(1.0, 0.3 + (start.x() - end.x()) / 800) if self._lane > 30 else 1
            bend = QPointF(0, -reach * min(self._lane - 4, 100) * 4 / 3)  # it rises 3/4 of this
            path.cubicTo(start + bend, end + bend, end)
            return path
        # To an earlier line: along the lane, then straight up, behind any lines between.
        lane = query.top() - self._lane / 2
        x = key.center().x()
        turn = float(np.clip((x - start.x()) / 2, -8, 8))
        path.quadTo(start.x(), lane, start.x() + turn, lane)
        path.lineTo(x - turn, lane)
        path.quadTo(x, lane, x, query.top() - self._lane)
        path.lineTo(x, key.bottom())
        return path
