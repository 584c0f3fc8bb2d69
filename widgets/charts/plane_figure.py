"""The query's arrow and the keys' labels in the Q·K plane, and the whole plane for export."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from headscope.language import tr, translated
from headscope.widgets.base.paint import CENTRE, RIGHT, draw_text, outline, text_width
from headscope.widgets.base.scales import Array, Scale, short
from headscope.widgets.base.selection import Selection
from headscope.widgets.base.theme import Face, Role, colour

MOST_LABELS = 40
PADDING = 0.17  # of the points' extent, on each side
GUTTER = 40  # room for the y axis's numbers
FOOT = 16  # room for the x axis's numbers


@dataclass(frozen=True, eq=False)
class PlaneData:
    """All that the Q·K plane shows: the keys as points, their scores and weights, and the query."""

    first: int  # the token of the first point
    labels: Sequence[str]
    points: Array  # [keys, 2]
    scores: Array
    weights: Array
    query: tuple[float, float]
    axes: tuple[str, str]
    true_angles: bool  # needed unless the query lies along x

    @property
    def dot_sizes(self) -> Array:
        sizes: Array = (7 if len(self.weights) <= MOST_LABELS else 4) + 12 * np.sqrt(self.weights)
        return sizes

    def extent(self) -> tuple[Array, Array, Array]:
        """Returns the arrow's tip, scaled to the keys, and the lowest and highest corners."""
        query = np.array(self.query)
        reach = np.abs(self.points).max(axis=0)
        reach = np.where(reach > 1e-6, reach.max() if self.true_angles else reach, 1)
        tip = query / (float(np.abs(query / reach).max()) or 1.0)
        corners = np.vstack([self.points, tip, (0, 0)])
        return tip, corners.min(0) - reach / 50, corners.max(0) + reach / 50


class Placed(NamedTuple):
    """Where a plane's parts are drawn."""

    room: QRectF
    origin: QPointF
    tip: QPointF
    spots: Array  # [keys, 2]


def paint_plane(painter: QPainter, data: PlaneData, size: QSizeF, marks: Selection) -> None:
    """Paints the whole plane, with numbered axes."""
    room = QRectF(GUTTER, 0, size.width() - GUTTER, size.height() - FOOT)
    tip, low, high = data.extent()
    per_unit = np.array([room.width(), room.height()]) / ((high - low) * (1 + 2 * PADDING))
    per_unit = np.full(2, per_unit.min()) if data.true_angles else per_unit

    def place(points: Array) -> Array:
        placed: Array = (points - (low + high) / 2) * per_unit * (1, -1) + room.center().toTuple()
        return placed

    outline(painter, room, "border")
    for x in _ticks(low[0], high[0]):
        foot = QRectF(place(np.array([x, 0]))[0] - 30, room.bottom(), 60, FOOT)
        painter.fillRect(QRectF(foot.center().x(), room.bottom() - 4, 1, 4), colour("muted"))
        draw_text(painter, foot, f"{x:g}".replace("-", "−"), "muted", Face.SMALL, CENTRE)
    for y in _ticks(low[1], high[1]):
        side = QRectF(0, place(np.array([0, y]))[1] - 7, GUTTER - 4, 14)
        painter.fillRect(QRectF(room.left(), side.center().y(), 4, 1), colour("muted"))
        draw_text(painter, side, f"{y:g}".replace("-", "−"), "muted", Face.SMALL, RIGHT)
    spots = place(data.points)
    fills = Scale().pixels(data.weights).tolist()
    painter.setPen(QPen(colour("key"), 1.5 if len(spots) <= MOST_LABELS else 0.6))
    for spot, width, fill in zip(spots.tolist(), data.dot_sizes.tolist(), fills, strict=True):
        painter.setBrush(QColor.fromRgb(fill))
        painter.drawEllipse(QPointF(*spot), width / 2, width / 2)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    origin, end = (QPointF(*place(each).tolist()) for each in (tip * 0, tip))
    paint_words(painter, data, Placed(room, origin, end, spots), marks)


def paint_words(painter: QPainter, data: PlaneData, placed: Placed, marks: Selection) -> None:
    """Paints the query's arrow, the axes' names and the keys' labels."""
    _paint_labels(painter, data, placed, marks, _paint_query(painter, data, placed))


def _ticks(low: float, high: float) -> list[float]:
    """Returns a few round numbers between two."""
    power = 10.0 ** math.floor(math.log10((high - low) / 2))
    step = next(power * n for n in (1, 2, 5, 10) if (high - low) / (power * n) <= 7)
    return [round(n * step, 9) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _paint_query(painter: QPainter, data: PlaneData, placed: Placed) -> list[QRectF]:
    """Paints the query's arrow and the axes' names. Returns the rectangles of their labels."""
    room, start, tip, _ = placed
    painter.setPen(QPen(colour("query"), 2, c=Qt.PenCapStyle.RoundCap))
    painter.drawLine(start, tip)
    angle = math.atan2(tip.y() - start.y(), tip.x() - start.x())
    for turn in (-0.45, 0.45):
        painter.drawLine(tip, tip - QPointF(math.cos(angle + turn), math.sin(angle + turn)) * 10)
    name = tr("query (length {length})", length=short(math.hypot(*data.query), 1))
    left = min(tip.x() - 60, room.right() - 130)
    spots = placed.spots[:MOST_LABELS].tolist()
    sides = [QRectF(left, tip.y() + dy, 130, 14) for dy in (-20, 7)]
    places = [
        min(
            sides,
            key=lambda x: (
                sum(x.adjusted(0, -6, 0, 6).contains(*p) for p in spots)
                + 9 * (not room.contains(x))
            ),
        ),
        QRectF(room.right() - 160, room.bottom() - 16, 156, 14),
        QRectF(room.left() + 5, room.top(), 130, 14),
    ]
    draw_text(painter, places[0], name, "query", Face.SMALL_BOLD, CENTRE)
    draw_text(painter, places[1], f"x: {translated(data.axes[0])}", "muted", Face.SMALL, RIGHT)
    draw_text(painter, places[2], f"y: {translated(data.axes[1])}", "muted", Face.SMALL)
    return places


def _paint_labels(
    painter: QPainter, data: PlaneData, placed: Placed, marks: Selection, taken: list[QRectF]
) -> None:
    """Labels the keys wherever there is still room, the marked and the strongest first."""
    room = placed.room
    spots = placed.spots.tolist()
    marked = [n - data.first for n in (marks.hovered, marks.second) if n is not None]
    marked = [n for n in marked if 0 <= n < len(spots)]
    seen = [n for n in np.argsort(-data.weights).tolist() if room.contains(*spots[n])]
    if len(seen) <= MOST_LABELS:
        taken += [QRectF(spots[n][0] - 4, spots[n][1] - 4, 8, 8) for n in seen]
    for n in dict.fromkeys(marked + seen[: MOST_LABELS if len(seen) <= MOST_LABELS else 6]):
        (x, y) = spots[n]
        weight = float(data.weights[n])
        text = data.labels[n] + (f"  {weight:.0%}" if weight >= 0.05 else "")
        width = text_width(text, Face.SMALL_BOLD) + 2
        gap = 6 + 6 * math.sqrt(weight)
        corners = [(gap, -7), (-gap - width, -7), (-width / 2, -gap - 13), (-width / 2, gap)]
        places = [QRectF(x + dx, y + dy, width, 13) for dx, dy in corners]
        inside = list(filter(room.contains, places))
        free = [p for p in inside if not any(map(p.intersects, taken))]
        if n in seen[:1] and not free:  # the strongest is labelled, if need be over a dot
            free = sorted(inside or places, key=lambda p: sum(map(p.intersects, taken)))
        if place := next(iter(free), None):
            taken.append(place)
            painter.setOpacity(0.8)
            painter.fillRect(place, colour("card"))
            painter.setOpacity(1)
            ink: Role = "key" if n in marked else "text"
            draw_text(painter, place, text, ink, Face.SMALL_BOLD if n in marked else Face.SMALL)
        if n in marked:
            painter.setPen(QPen(colour("key"), 1.5, Qt.PenStyle.DashLine))
            painter.drawEllipse(QPointF(x, y), gap, gap)
