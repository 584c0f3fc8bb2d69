"""The figure of the tokens in a line, tinted by weight, with arcs from the chosen token."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen

from headscope.widgets.base.paint import CENTRE, draw_text, fill_rounded, outline, text_width
from headscope.widgets.base.scales import Array, Scale, fill_and_ink, whole_percent
from headscope.widgets.base.selection import Selection
from headscope.widgets.base.theme import Face, colour
from headscope.widgets.base.visibility import UNSEEN, SightCodes
from headscope.widgets.charts.grid_figure import NO_LINKS, MaskedLinks

MAX_ARCS = 8
MAX_MASKED_ARCS = 4  # if no more links than this are masked, each gets an arc however weak it is
MIN_ARC_WEIGHT = 0.004
RESTING_OPACITY = 0.4
GRAB_DISTANCE = 6  # pixels from an arc within which the mouse is on it
MAX_CHIP_WIDTH = 170  # a chip is the rounded box of one token
CHIP_HEIGHT = 28
MIN_LANE_HEIGHT = 11  # the lane is the space above a line of tokens, for its arcs


class RibbonData(NamedTuple):
    """What the chosen token attends to."""

    weights: Array  # for the keys up to and including that token
    scale: Scale
    visibility: SightCodes  # of every token
    is_off: bool = False  # the weights have no effect, so they are drawn grey and dashed
    masked: MaskedLinks = NO_LINKS
    sinks: frozenset[int] = frozenset()  # the keys on which the head only rests; they are grey

    @property
    def arcs(self) -> list[int]:
        """The keys that get an arc, weakest first. A few masked links keep theirs, even if cut."""
        chosen = len(self.weights) - 1
        order = np.argsort(self.weights[:-1]).tolist()
        strong = {key for key in order[-MAX_ARCS:] if self.weights[key] >= MIN_ARC_WEIGHT}
        masked = {key for key in order if (chosen, key) in self.masked.links}
        return [
            key
            for key in order
            if key in strong or (key in masked and len(masked) <= MAX_MASKED_ARCS)
        ]


NO_WEIGHTS = RibbonData(np.zeros(0, np.float32), Scale(), np.zeros(0, np.uint8))


class Style(NamedTuple):
    """The font and the spacing of the ribbon's tokens, at one of its sizes."""

    face: Face
    padding: int
    min_width: int
    gap: int
    space_below: int  # room under a chip for its weight; if 0, the weight goes inside the chip


# The first that fits the tokens on one line is used, or else the last.
STYLES = (
    Style(Face.TOKEN, padding=22, min_width=64, gap=8, space_below=16),
    Style(Face.BODY, padding=10, min_width=31, gap=3, space_below=16),
    Style(Face.SMALL, padding=6, min_width=26, gap=2, space_below=16),
    Style(Face.BODY, padding=10, min_width=31, gap=3, space_below=0),
)


@lru_cache(maxsize=8192)  # every keystroke lays out the whole text
def _chip_width(label: str, style: Style) -> int:
    width = round(text_width(label, style.face)) + style.padding
    return min(max(width, style.min_width), MAX_CHIP_WIDTH)


class RibbonFigure:
    """Lays out and paints the ribbon's tokens, their weights and the arcs between them."""

    def __init__(self, labels: Sequence[str], width: float, height: float) -> None:
        """Lays out the tokens. A whole number of lines fills `height`, and the rest overflow."""
        self.labels = labels
        self.width = width
        for style in STYLES:
            if self._lay_out(style, wrap=style is STYLES[-1]):
                break
        self._style = style
        n_lines = self._line_numbers[-1] + 1
        min_pitch = MIN_LANE_HEIGHT + CHIP_HEIGHT + style.space_below + 1
        n_visible_lines = max(1, min(n_lines, int(height // min_pitch)))
        self.pitch = max(min_pitch, int(height) // n_visible_lines)
        self.height = n_lines * self.pitch
        self._lane_height = self.pitch - CHIP_HEIGHT - style.space_below - 1
        self._indent = 0 if n_lines > 1 else int(width - self._lefts[-1] - self._widths[-1]) // 2

    @classmethod
    def snug(cls, labels: Sequence[str], widest: float) -> "RibbonFigure":
        """Returns a figure that is no larger than its tokens and arcs need."""
        figure = cls(labels, widest, 0)
        return cls(labels, max(widest - 2 * figure._indent + 4, 320), figure.height * 1.3 + 50)

    def _lay_out(self, style: Style, *, wrap: bool) -> bool:
        """Positions the chips. Returns False if they need a second line and `wrap` is off."""
        self._lefts: list[int] = []
        self._widths: list[int] = []
        self._line_numbers: list[int] = []
        left = 2
        line = 0
        for label in self.labels:
            width = _chip_width(label, style)
            if left + width > self.width - 2 and left > 2:
                if not wrap:
                    return False
                left = 2
                line += 1
            self._lefts.append(left)
            self._widths.append(width)
            self._line_numbers.append(line)
            left += width + style.gap
        return True

    def line(self, position: int) -> QRectF:
        return QRectF(0, self._line_numbers[position] * self.pitch, self.width, self.pitch)

    def chip(self, position: int) -> QRectF:
        top = self._line_numbers[position] * self.pitch + self._lane_height
        return QRectF(
            self._indent + self._lefts[position], top, self._widths[position], CHIP_HEIGHT
        )

    def token_at(self, point: QPointF) -> int | None:
        for position in self._positions_between(point.y(), point.y()):
            if self.chip(position).adjusted(0, 0, 0, self._style.space_below).contains(point):
                return position
        return None

    def arc_at(self, point: QPointF, data: RibbonData) -> int | None:
        """Returns the key of the arc that passes nearest to a point, if one is near."""

        def distance(key: int) -> float:
            path = self.arc(len(data.weights) - 1, key)
            n_segments = int(path.length() / 3) + 1
            samples = (path.pointAtPercent(n / n_segments) for n in range(n_segments + 1))
            return min(QLineF(point, sample).length() for sample in samples)

        box = QRectF(point, point).adjusted(
            -GRAB_DISTANCE, -GRAB_DISTANCE, GRAB_DISTANCE, GRAB_DISTANCE
        )
        chosen = len(data.weights) - 1
        near_keys = [key for key in data.arcs if self.arc(chosen, key).intersects(box)]
        nearest = min(near_keys, key=distance, default=None)
        return nearest if nearest is not None and distance(nearest) <= GRAB_DISTANCE else None

    def paint(self, painter: QPainter, visible: QRectF, data: RibbonData, marks: Selection) -> None:
        self._paint_arcs(painter, data)
        pixels = data.scale.pixels(data.weights).tolist()
        for position in self._positions_between(visible.top(), visible.bottom() - 1):
            chip = self.chip(position)
            if hidden_kind := UNSEEN.get(data.visibility.item(position)):
                fill = colour(hidden_kind.fill)
                ink = colour("muted")
                weight = None
            elif data.is_off:
                fill = colour("band")
                ink = colour("muted")
                weight = data.weights[position]
            elif position in data.sinks:
                fill = colour("future")
                ink = colour("text")
                weight = data.weights[position]
            else:
                fill, ink = fill_and_ink(pixels[position])
                weight = data.weights[position]
            self._paint_token(painter, chip, position, fill, ink, weight)
            if position == marks.chosen:
                outline(painter, chip, "query", 2)
                if marks.pinned:
                    fill_rounded(painter, QRectF(chip.right() - 5, chip.y() - 4, 9, 9), "query", 5)
            elif position == marks.second:
                outline(painter, chip, "key", 2, dashed=True)
            elif position == marks.hovered:
                outline(painter, chip, "text")

    def _paint_token(
        self,
        painter: QPainter,
        chip: QRectF,
        position: int,
        fill: QColor,
        ink: QColor,
        weight: float | None,
    ) -> None:
        fill_rounded(painter, chip, fill, 4)
        inner_height = 0 if self._style.space_below else 11  # for a weight inside the chip
        label_rect = chip.adjusted(2, 0, -2, -inner_height)
        draw_text(painter, label_rect, self.labels[position], ink, self._style.face, CENTRE)
        if weight is None:
            return
        number = whole_percent(weight)
        is_strong = weight >= 0.1
        if inner_height:
            number_rect = chip.adjusted(0, CHIP_HEIGHT - inner_height - 2, 0, 0)
            draw_text(
                painter, number_rect, number, ink if weight >= 0.01 else "muted", Face.TINY, CENTRE
            )
        else:
            number_rect = chip.adjusted(0, CHIP_HEIGHT + 2, 0, self._style.space_below)
            face = Face.SMALL_BOLD if is_strong else Face.SMALL
            draw_text(painter, number_rect, number, "text" if is_strong else "muted", face, CENTRE)

    def _positions_between(self, top: float, bottom: float) -> range:
        first = top // self.pitch
        last = bottom // self.pitch
        return range(bisect_left(self._line_numbers, first), bisect_right(self._line_numbers, last))

    def _paint_arcs(self, painter: QPainter, data: RibbonData) -> None:
        painter.setBrush(Qt.BrushStyle.NoBrush)
        chosen = len(data.weights) - 1
        max_thickness = min(7, self._lane_height / 3)
        for key in data.arcs:
            weight = float(data.weights[key])
            is_muted = data.masked.links.get((chosen, key))
            is_active = not (data.is_off or is_muted) and weight > 0
            if is_active:
                is_sink = key in data.sinks
                ink = QColor(colour("muted" if is_sink else "attention"))
                ink.setAlphaF(min(RESTING_OPACITY if is_sink else 1.0, 0.22 + 1.6 * weight))
                style = Qt.PenStyle.SolidLine
                width = 0.8 + max_thickness * weight
            else:
                ink = QColor(colour("muted"))
                ink.setAlphaF(0.45)
                style = Qt.PenStyle.DashLine
                width = 1.0
            painter.setPen(QPen(ink, width, style, Qt.PenCapStyle.FlatCap))
            path = self.arc(chosen, key)
            painter.drawPath(path)
            if is_muted is not None:  # a red bead marks a masked link
                bead = QRectF(path.pointAtPercent(0.5) - QPointF(4, 4), QSizeF(8, 8))
                fill_rounded(painter, bead, "danger", 4)
                painter.setBrush(Qt.BrushStyle.NoBrush)

    def arc(self, query: int, key: int) -> QPainterPath:
        """Returns the path from a query to an earlier key."""
        query_chip = self.chip(query)
        key_chip = self.chip(key)
        start = QPointF(query_chip.center().x(), query_chip.top())
        path = QPainterPath(start)
        if key_chip.top() == query_chip.top():
            end = QPointF(key_chip.center().x(), key_chip.top())
            rise = min(1.0, 0.3 + (start.x() - end.x()) / 800) if self._lane_height > 30 else 1
            bend = QPointF(
                0, -rise * min(self._lane_height - 4, 100) * 4 / 3
            )  # it rises 3/4 of this
            path.cubicTo(start + bend, end + bend, end)
            return path
        # To an earlier line: along the lane, then straight up, behind any lines between.
        lane_y = query_chip.top() - self._lane_height / 2
        x = key_chip.center().x()
        corner = float(np.clip((x - start.x()) / 2, -8, 8))
        path.quadTo(start.x(), lane_y, start.x() + corner, lane_y)
        path.lineTo(x - corner, lane_y)
        path.quadTo(x, lane_y, x, query_chip.top() - self._lane_height)
        path.lineTo(x, key_chip.bottom())
        return path
