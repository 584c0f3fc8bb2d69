"""The figure with tokens across, layers up the side, and an arrow for each attention link."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QPainter, QPen

from headscope.language import tr
from headscope.widgets.base.paint import CENTRE, RIGHT, draw_text, fill_rounded, outline, text_width
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.charts.token_axis import TokenAxis

LEFT_MARGIN = 50
FLAG_HEIGHT = 26  # the flag is the box that shows the answer, above the last token
ARROWHEAD_LENGTH = 9
PILL_SIZE = QSizeF(46, 15)  # the pill is the rounded box that shows an arrow's name
MIN_PILL_HEIGHT = 10  # it still holds its text
MIN_EMPTY_LAYER_HEIGHT = 2
PREFERRED_LANE_HEIGHT = 18
MAX_LANE_HEIGHT = 40


class Arrow(NamedTuple):
    """A link, which carries the key's value to the query."""

    layer: int
    query: int
    key: int
    name: str
    strength: float | None  # from 0 to 1; None until it is measured


@dataclass(frozen=True, eq=False)
class ArrowsData:
    """All that the chart shows. The last token is the one that predicts the answer."""

    labels: Sequence[str]
    layers: int
    arrows: Sequence[Arrow]
    answer: str
    ink: Role
    describe: Callable[[int], str]  # returns the tooltip for an arrow's index


class ArrowsFigure:
    """Lays out and paints the arrows. Those of one layer that would overlap get separate lanes."""

    def __init__(self, data: ArrowsData, size: QSizeF) -> None:
        self.data = data
        self.size = size
        linked = {position for arrow in data.arrows for position in (arrow.query, arrow.key)}
        required = {len(data.labels) - 1, *linked}
        self.axis = TokenAxis(data.labels, required, LEFT_MARGIN, size.width() - LEFT_MARGIN - 14)
        self.axis_top = size.height() - self.axis.height - 2
        self._pill_size = QSizeF(PILL_SIZE)
        lanes_by_layer = [self._assign_lanes(layer) for layer in range(data.layers)]
        n_lanes = sum(map(len, lanes_by_layer))
        n_empty_layers = lanes_by_layer.count([])
        available = self.axis_top - FLAG_HEIGHT - 8
        even_height = min(available / (n_lanes + n_empty_layers), MAX_LANE_HEIGHT)
        # If the lanes would be cramped, they take height from the layers that have no arrows.
        greatest_height = (available - MIN_EMPTY_LAYER_HEIGHT * n_empty_layers) / max(n_lanes, 1)
        lane_height = max(even_height, min(PREFERRED_LANE_HEIGHT, greatest_height))
        self._pill_size.setHeight(max(min(PILL_SIZE.height(), lane_height - 0.5), MIN_PILL_HEIGHT))
        leftover = available - lane_height * n_lanes
        empty_height = min(lane_height, leftover / max(n_empty_layers, 1))
        self._arrow_ys: dict[int, float] = {}
        self._layer_rects: list[QRectF] = []
        bottom = self.axis_top - 3
        for lanes in lanes_by_layer:
            height = len(lanes) * lane_height or empty_height
            for n, arrows in enumerate(lanes):
                self._arrow_ys |= dict.fromkeys(arrows, bottom - (n + 0.5) * lane_height)
            self._layer_rects.append(QRectF(0, bottom - height, size.width(), height))
            bottom -= height

    def pill(self, index: int) -> QRectF:
        """Returns the rectangle of an arrow's name: on the arrow, or before one that is short."""
        start, end = self._x_span(index)
        if end - start >= PILL_SIZE.width() + 2 * ARROWHEAD_LENGTH + 4:
            left = (start + end - ARROWHEAD_LENGTH - PILL_SIZE.width()) / 2
        else:
            left = start - PILL_SIZE.width() - 6
        top = self._arrow_ys.get(index, 0) - self._pill_size.height() / 2
        return QRectF(QPointF(max(left, LEFT_MARGIN - 6), top), self._pill_size)

    def arrow_rect(self, index: int) -> QRectF:
        """Returns the rectangle that covers an arrow and its name."""
        start, end = self._x_span(index)
        pill = self.pill(index)
        return pill.united(QRectF(start - 4, pill.y(), end - start + 4, pill.height()))

    def arrow_at(self, point: QPointF) -> int | None:
        for index in self._arrow_ys:
            if self.arrow_rect(index).adjusted(0, -1, 0, 1).contains(point):
                return index
        return None

    def paint(
        self, painter: QPainter, marked: int | None = None, highlighted: int | None = None
    ) -> None:
        self._paint_frame(painter)
        for index in range(len(self.data.arrows)):
            self._paint_arrow(painter, index, index in (marked, highlighted), index == marked)
        self.axis.paint(painter, self.axis_top, len(self.data.labels) - 1)

    def _x_span(self, index: int) -> tuple[float, float]:
        arrow = self.data.arrows[index]
        return self.axis.x(arrow.key), self.axis.x(arrow.query)

    def _assign_lanes(self, layer: int) -> list[list[int]]:
        """Returns the indices of a layer's arrows, grouped into lanes in which none overlap."""
        self._arrow_ys = {}  # so that every arrow is compared at the same height
        lanes: list[list[int]] = []
        for index, arrow in enumerate(self.data.arrows):
            if arrow.layer != layer:
                continue
            rect = self.arrow_rect(index)
            for lane in lanes:
                if not any(rect.intersects(self.arrow_rect(other)) for other in lane):
                    lane.append(index)
                    break
            else:
                lanes.append([index])
        return lanes

    def _paint_frame(self, painter: QPainter) -> None:
        data = self.data
        top = self._layer_rects[-1].top() - 4
        last = len(self.data.labels) - 1
        used_layers = {arrow.layer for arrow in data.arrows}
        for layer, row in enumerate(self._layer_rects):
            if layer in used_layers:
                fill_rounded(painter, row.adjusted(0, 0.5, -2, -0.5), "band", 4)
            if layer in used_layers or row.height() >= 12:
                ink: Role = "text" if layer in used_layers else "muted"
                is_named = layer in (0, data.layers - 1, min(used_layers, default=0))
                name = tr("layer {layer}", layer=layer) if is_named else str(layer)
                name_rect = QRectF(0, row.center().y() - 6, LEFT_MARGIN - 6, 12)
                draw_text(painter, name_rect, name, ink, Face.TINY, RIGHT)
        linked = (position for arrow in data.arrows for position in (arrow.query, arrow.key))
        for position in {last, *linked}:
            line = QRectF(self.axis.x(position) - 2, top, 4, self.axis_top - top)
            fill_rounded(painter, line, "border", 2)
        width = min(text_width(data.answer, Face.BOLD) + 18, 240)
        left = min(self.axis.x(last) - width / 2, self.size.width() - width - 1)
        flag = QRectF(max(left, 0), top - FLAG_HEIGHT + 2, width, FLAG_HEIGHT - 2)
        fill_rounded(painter, flag, "text", 6)
        draw_text(painter, flag, data.answer, "card", Face.BOLD, CENTRE)

    def _paint_arrow(
        self, painter: QPainter, index: int, is_highlighted: bool, is_marked: bool
    ) -> None:
        arrow = self.data.arrows[index]
        start, end = self._x_span(index)
        y = self._arrow_ys[index]
        ink = colour(self.data.ink)
        thickness = 1.5 + 7 * (arrow.strength or 0)
        style = Qt.PenStyle.DashLine if arrow.strength is None else Qt.PenStyle.SolidLine
        painter.setPen(QPen(ink, thickness, style, Qt.PenCapStyle.FlatCap))
        painter.drawLine(QPointF(start, y), QPointF(end - ARROWHEAD_LENGTH + 1, y))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(ink)
        half_width = 3.5 + thickness / 2
        base = end - ARROWHEAD_LENGTH
        painter.drawPolygon(
            [QPointF(end, y), QPointF(base, y - half_width), QPointF(base, y + half_width)]
        )
        painter.setPen(QPen(ink, 1.5))
        painter.setBrush(colour("card"))
        painter.drawEllipse(QPointF(start, y), 3.5, 3.5)
        pill = self.pill(index)
        fill_rounded(painter, pill, "text" if is_marked else "card")
        outline(painter, pill, "text" if is_highlighted else self.data.ink)
        draw_text(painter, pill, arrow.name, "card" if is_marked else "text", Face.TINY, CENTRE)
