"""The query's arrow and the keys' labels in the Q·K plane, and the whole plane for export."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from headscope.language import tr, translated, with_minus_sign
from headscope.widgets.base.paint import CENTRE, RIGHT, draw_text, outline, text_width
from headscope.widgets.base.scales import Array, Scale
from headscope.widgets.base.theme import Face, Role, colour

MAX_LABELS = 45
DOT_OUTLINE = 0.7
PADDING = 0.09  # of the points' extent, on each side
LEFT_MARGIN = 40  # room for the y axis's numbers
FOOTER_HEIGHT = 16  # room for the x axis's numbers


class PlaneBounds(NamedTuple):
    """What a view of the plane has to cover, in the data's coordinates."""

    tail: Array  # of the query's arrow
    tip: Array
    low: Array  # the corner with the lowest x and y
    high: Array


@dataclass(frozen=True, eq=False)
class PlaneData:
    """All that the Q·K plane shows: words' keys as points, their numbers, and the query."""

    labels: Sequence[str]
    points: Array  # [words, 2]
    scores: Array
    weights: Array
    named: Sequence[int]  # the points that are labelled first, the text's own word leading
    query: tuple[float, float]  # its direction
    axes: tuple[str, str]
    true_angles: bool  # both axes have one scale, as is needed unless the query lies along x

    @property
    def dot_sizes(self) -> Array:
        sizes: Array = 5 + 7 * np.sqrt(self.weights)
        return sizes

    def bounds(self) -> PlaneBounds:
        """Returns the query's arrow, scaled to the points, and the corners that cover it all."""
        low = self.points.min(0)
        high = self.points.max(0)
        extent = np.where(high - low > 1e-4, high - low, 1)
        if self.true_angles:
            tail = np.zeros_like(low)
            reach = float(np.abs(self.points).max()) or 1.0
            tip = np.array(self.query) * reach / (max(map(abs, self.query)) or 1.0)
        else:  # it runs under the points, from the lowest score to the highest
            tail = low - extent * (0, 0.1)
            tip = tail + extent * (1, 0)
        corners = np.vstack([low, high, tail, tip])
        return PlaneBounds(tail, tip, corners.min(0) - extent / 50, corners.max(0) + extent / 50)


class PlaneLayout(NamedTuple):
    """Where a plane's parts are drawn."""

    plot: QRectF
    origin: QPointF
    tip: QPointF
    key_points: Array  # [keys, 2]


def paint_plane(painter: QPainter, data: PlaneData, size: QSizeF) -> None:
    """Paints the whole plane, with numbered axes."""
    plot = QRectF(LEFT_MARGIN, 0, size.width() - LEFT_MARGIN, size.height() - FOOTER_HEIGHT)
    tail, tip, low, high = data.bounds()
    per_unit = np.array([plot.width(), plot.height()]) / ((high - low) * (1 + 2 * PADDING))
    if data.true_angles:
        per_unit = np.full(2, per_unit.min())

    def to_pixels(points: Array) -> Array:
        pixels: Array = (points - (low + high) / 2) * per_unit * (1, -1) + plot.center().toTuple()
        return pixels

    outline(painter, plot, "border")
    for x in _round_ticks(low[0], high[0]):
        x_label = QRectF(to_pixels(np.array([x, 0]))[0] - 30, plot.bottom(), 60, FOOTER_HEIGHT)
        painter.fillRect(QRectF(x_label.center().x(), plot.bottom() - 4, 1, 4), colour("muted"))
        draw_text(painter, x_label, with_minus_sign(f"{x:g}"), "muted", Face.SMALL, CENTRE)
    for y in _round_ticks(low[1], high[1]):
        y_label = QRectF(0, to_pixels(np.array([0, y]))[1] - 7, LEFT_MARGIN - 4, 14)
        painter.fillRect(QRectF(plot.left(), y_label.center().y(), 4, 1), colour("muted"))
        draw_text(painter, y_label, with_minus_sign(f"{y:g}"), "muted", Face.SMALL, RIGHT)
    key_points = to_pixels(data.points)
    fills = Scale().pixels(data.weights).tolist()
    painter.setPen(QPen(colour("key"), DOT_OUTLINE))
    for centre, diameter, fill in zip(
        key_points.tolist(), data.dot_sizes.tolist(), fills, strict=True
    ):
        painter.setBrush(QColor.fromRgb(fill))
        painter.drawEllipse(QPointF(*centre), diameter / 2, diameter / 2)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    origin = QPointF(*to_pixels(tail).tolist())
    end = QPointF(*to_pixels(tip).tolist())
    paint_annotations(painter, data, PlaneLayout(plot, origin, end, key_points), None)


def paint_annotations(
    painter: QPainter, data: PlaneData, layout: PlaneLayout, hovered: int | None
) -> None:
    """Paints the query's arrow, the axes' names and the keys' labels."""
    occupied = _paint_query(painter, data, layout)
    _paint_labels(painter, data, layout, hovered, occupied)


def _round_ticks(low: float, high: float) -> list[float]:
    """Returns a few round numbers between `low` and `high`."""
    power = 10.0 ** math.floor(math.log10((high - low) / 2))
    step = next(power * n for n in (1, 2, 5, 10) if (high - low) / (power * n) <= 7)
    return [round(n * step, 9) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _paint_query(painter: QPainter, data: PlaneData, layout: PlaneLayout) -> list[QRectF]:
    """Paints the query's arrow and the axes' names. Returns the rectangles of their labels."""
    plot, start, tip, _ = layout
    painter.setPen(QPen(colour("query"), 2, c=Qt.PenCapStyle.RoundCap))
    painter.drawLine(start, tip)
    angle = math.atan2(tip.y() - start.y(), tip.x() - start.x())
    for barb_angle in (-0.45, 0.45):
        barb = QPointF(math.cos(angle + barb_angle), math.sin(angle + barb_angle)) * 10
        painter.drawLine(tip, tip - barb)
    name = tr("query")
    left = min(tip.x() - 40, plot.right() - 50)
    key_points = layout.key_points.tolist()

    def overlap_cost(rect: QRectF) -> int:
        n_covered = sum(rect.adjusted(0, -6, 0, 6).contains(*point) for point in key_points)
        return n_covered if plot.contains(rect) else n_covered + 9

    above_and_below = [QRectF(left, tip.y() + dy, 50, 14) for dy in (-20, 7)]
    name_rect = min(above_and_below, key=overlap_cost)
    x_rect = QRectF(plot.right() - 160, plot.bottom() - 16, 156, 14)
    arrow = QRectF(start, tip).normalized().adjusted(0, -2, 0, 2) if not data.true_angles else None
    if arrow and x_rect.intersects(arrow):
        x_rect.moveBottom(arrow.top() - 1)
    if x_rect.intersects(name_rect):
        x_rect.moveRight(name_rect.left())
    y_rect = QRectF(plot.left() + 5, plot.top(), 130, 14)
    x_name, y_name = data.axes
    draw_text(painter, name_rect, name, "query", Face.SMALL_BOLD, CENTRE)
    draw_text(painter, x_rect, f"x: {translated(x_name)}", "muted", Face.SMALL, RIGHT)
    draw_text(painter, y_rect, f"y: {translated(y_name)}", "muted", Face.SMALL)
    return [name_rect, x_rect, y_rect, *([arrow] if arrow else [])]


def _paint_labels(
    painter: QPainter,
    data: PlaneData,
    layout: PlaneLayout,
    hovered: int | None,
    occupied: list[QRectF],
) -> None:
    """Labels the points wherever there is still room: the named, and then the loneliest."""
    plot = layout.plot
    points = layout.key_points
    own = data.named[0]
    ringed = [own] if hovered is None else [hovered, own]
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    loneliness = np.sort(distances, axis=1)[:, : min(4, len(points))].sum(1)
    order = dict.fromkeys([*ringed, *data.named, *np.argsort(-loneliness).tolist()])
    visible = [index for index in order if plot.contains(*points[index].tolist())]
    for index in visible[:MAX_LABELS]:
        x, y = points[index].tolist()
        is_named = index in ringed or index in data.named
        face = Face.SMALL_BOLD if is_named else Face.SMALL
        text = data.labels[index]
        width = text_width(text, face) + 2
        gap = float(data.dot_sizes[index]) / 2 + 3
        corners = [(gap, -7), (-gap - width, -7), (-width / 2, -gap - 13), (-width / 2, gap)]
        candidates = [QRectF(x + dx, y + dy, width, 13) for dx, dy in corners]
        free = [
            rect
            for rect in candidates
            if plot.contains(rect) and not any(map(rect.intersects, occupied))
        ]
        rect = min(free, key=lambda rect: _n_covered(rect, points), default=None)
        if rect and (is_named or not _n_covered(rect, points)):
            occupied.append(rect)
            painter.setOpacity(0.8)
            painter.fillRect(rect, colour("card"))
            painter.setOpacity(1)
            ink: Role = "text" if is_named else "muted"
            draw_text(painter, rect, text, "key" if index in ringed else ink, face)
        if index in ringed:
            painter.setPen(QPen(colour("key"), 1.5))
            painter.drawEllipse(QPointF(x, y), gap, gap)
            occupied.append(QRectF(x - gap, y - gap, 2 * gap, 2 * gap))


def _n_covered(rect: QRectF, points: Array) -> int:
    offsets = np.abs(points - rect.center().toTuple())
    return int((offsets < (rect.width() / 2 + 2, rect.height() / 2 + 2)).all(1).sum())
