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
from headscope.widgets.base.scales import Array, Scale, format_short
from headscope.widgets.base.selection import Selection
from headscope.widgets.base.theme import Face, Role, colour

MAX_LABELS = 40
PADDING = 0.17  # of the points' extent, on each side
LEFT_MARGIN = 40  # room for the y axis's numbers
FOOTER_HEIGHT = 16  # room for the x axis's numbers


class PlaneBounds(NamedTuple):
    """What a view of the plane has to cover, in the data's coordinates."""

    tip: Array  # of the query's arrow
    low: Array  # the corner with the lowest x and y
    high: Array


@dataclass(frozen=True, eq=False)
class PlaneData:
    """All that the Q·K plane shows: the keys as points, their scores and weights, and the query."""

    first: int  # the position of the first point's token
    labels: Sequence[str]
    points: Array  # [keys, 2]
    scores: Array
    weights: Array
    query: tuple[float, float]
    axes: tuple[str, str]
    true_angles: bool  # both axes have one scale, as is needed unless the query lies along x

    @property
    def dot_sizes(self) -> Array:
        min_size = 7 if len(self.weights) <= MAX_LABELS else 4
        sizes: Array = min_size + 12 * np.sqrt(self.weights)
        return sizes

    def bounds(self) -> PlaneBounds:
        """Returns the arrow's tip, scaled to the keys, and the lowest and highest corners."""
        query = np.array(self.query)
        max_abs = np.abs(self.points).max(axis=0)
        max_abs = np.where(max_abs > 1e-6, max_abs.max() if self.true_angles else max_abs, 1)
        tip = query / (float(np.abs(query / max_abs).max()) or 1.0)
        corners = np.vstack([self.points, tip, (0, 0)])
        return PlaneBounds(tip, corners.min(0) - max_abs / 50, corners.max(0) + max_abs / 50)


class PlaneLayout(NamedTuple):
    """Where a plane's parts are drawn."""

    plot: QRectF
    origin: QPointF
    tip: QPointF
    key_points: Array  # [keys, 2]


def paint_plane(painter: QPainter, data: PlaneData, size: QSizeF, marks: Selection) -> None:
    """Paints the whole plane, with numbered axes."""
    plot = QRectF(LEFT_MARGIN, 0, size.width() - LEFT_MARGIN, size.height() - FOOTER_HEIGHT)
    tip, low, high = data.bounds()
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
        draw_text(painter, x_label, f"{x:g}".replace("-", "−"), "muted", Face.SMALL, CENTRE)
    for y in _round_ticks(low[1], high[1]):
        y_label = QRectF(0, to_pixels(np.array([0, y]))[1] - 7, LEFT_MARGIN - 4, 14)
        painter.fillRect(QRectF(plot.left(), y_label.center().y(), 4, 1), colour("muted"))
        draw_text(painter, y_label, f"{y:g}".replace("-", "−"), "muted", Face.SMALL, RIGHT)
    key_points = to_pixels(data.points)
    fills = Scale().pixels(data.weights).tolist()
    painter.setPen(QPen(colour("key"), 1.5 if len(key_points) <= MAX_LABELS else 0.6))
    for centre, diameter, fill in zip(
        key_points.tolist(), data.dot_sizes.tolist(), fills, strict=True
    ):
        painter.setBrush(QColor.fromRgb(fill))
        painter.drawEllipse(QPointF(*centre), diameter / 2, diameter / 2)
    painter.setBrush(Qt.BrushStyle.NoBrush)
    origin = QPointF(*to_pixels(np.zeros_like(tip)).tolist())
    end = QPointF(*to_pixels(tip).tolist())
    paint_annotations(painter, data, PlaneLayout(plot, origin, end, key_points), marks)


def paint_annotations(
    painter: QPainter, data: PlaneData, layout: PlaneLayout, marks: Selection
) -> None:
    """Paints the query's arrow, the axes' names and the keys' labels."""
    occupied = _paint_query(painter, data, layout)
    _paint_labels(painter, data, layout, marks, occupied)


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
    name = tr("query (length {length})", length=format_short(math.hypot(*data.query), 1))
    left = min(tip.x() - 60, plot.right() - 130)
    key_points = layout.key_points[:MAX_LABELS].tolist()

    def overlap_cost(rect: QRectF) -> int:
        n_covered = sum(rect.adjusted(0, -6, 0, 6).contains(*point) for point in key_points)
        return n_covered if plot.contains(rect) else n_covered + 9

    above_and_below = [QRectF(left, tip.y() + dy, 130, 14) for dy in (-20, 7)]
    name_rect = min(above_and_below, key=overlap_cost)
    x_rect = QRectF(plot.right() - 160, plot.bottom() - 16, 156, 14)
    y_rect = QRectF(plot.left() + 5, plot.top(), 130, 14)
    x_name, y_name = data.axes
    draw_text(painter, name_rect, name, "query", Face.SMALL_BOLD, CENTRE)
    draw_text(painter, x_rect, f"x: {translated(x_name)}", "muted", Face.SMALL, RIGHT)
    draw_text(painter, y_rect, f"y: {translated(y_name)}", "muted", Face.SMALL)
    return [name_rect, x_rect, y_rect]


def _paint_labels(
    painter: QPainter,
    data: PlaneData,
    layout: PlaneLayout,
    marks: Selection,
    occupied: list[QRectF],
) -> None:
    """Labels the keys wherever there is still room, the marked and the strongest first."""
    plot = layout.plot
    key_points = layout.key_points.tolist()
    marked = [
        position - data.first for position in (marks.hovered, marks.second) if position is not None
    ]
    marked = [key for key in marked if 0 <= key < len(key_points)]
    visible = [key for key in np.argsort(-data.weights).tolist() if plot.contains(*key_points[key])]
    if len(visible) <= MAX_LABELS:
        for key in visible:
            x, y = key_points[key]
            occupied.append(QRectF(x - 4, y - 4, 8, 8))
    n_labels = MAX_LABELS if len(visible) <= MAX_LABELS else 6
    for key in dict.fromkeys(marked + visible[:n_labels]):
        x, y = key_points[key]
        weight = float(data.weights[key])
        text = data.labels[key] + (f"  {weight:.0%}" if weight >= 0.05 else "")
        width = text_width(text, Face.SMALL_BOLD) + 2
        gap = 6 + 6 * math.sqrt(weight)
        corners = [(gap, -7), (-gap - width, -7), (-width / 2, -gap - 13), (-width / 2, gap)]
        candidates = [QRectF(x + dx, y + dy, width, 13) for dx, dy in corners]
        inside = list(filter(plot.contains, candidates))
        free = [rect for rect in inside if not any(map(rect.intersects, occupied))]
        if key in visible[:1] and not free:  # the strongest is labelled, if need be over a dot
            free = sorted(
                inside or candidates, key=lambda rect: sum(map(rect.intersects, occupied))
            )
        if free:
            label_rect = free[0]
            occupied.append(label_rect)
            painter.setOpacity(0.8)
            painter.fillRect(label_rect, colour("card"))
            painter.setOpacity(1)
            ink: Role = "key" if key in marked else "text"
            face = Face.SMALL_BOLD if key in marked else Face.SMALL
            draw_text(painter, label_rect, text, ink, face)
        if key in marked:
            painter.setPen(QPen(colour("key"), 1.5, Qt.PenStyle.DashLine))
            painter.drawEllipse(QPointF(x, y), gap, gap)
