"""Plots over the steps of training, one above the other. For screen and export."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QPainter, QPen

from headscope.language import labelled, tr
from headscope.widgets.base.paint import CENTRE, LEFT, RIGHT, draw_text, text_width
from headscope.widgets.base.scales import Array
from headscope.widgets.base.theme import Face, Role, colour

GUTTER = 48
TITLE = 22
FOOT = 18
EDGE = 8


class Curve(NamedTuple):
    """One line of a plot over the steps of training."""

    name: str
    values: Array  # one for each step; NaN where there is none
    ink: Role
    dashed: bool = False


class Plot(NamedTuple):
    """One plot over the steps: its title, its curves, its top value and its number format."""

    title: str
    curves: Sequence[Curve]  # the first is the main one
    top: float
    spell: Callable[[float], str]


@dataclass(frozen=True, eq=False)
class CurvesData:
    """All that the training plots show: the steps, the plots and the chosen step."""

    steps: Sequence[str]  # they are spaced evenly, whatever they say
    plots: Sequence[Plot]
    chosen: int
    wanted: int  # the step asked for, which may be one that cannot be shown
    crossed: frozenset[int]
    describe: Callable[[int], str]


class CurvesFigure:
    """Lays out and paints the plots over the steps of training."""

    def __init__(self, data: CurvesData, size: QSizeF) -> None:
        self.data = data
        self.size = size

    def x(self, place: int) -> float:
        return GUTTER + (self.size.width() - GUTTER - EDGE) * place / max(
            len(self.data.steps) - 1, 1
        )

    def place_at(self, x: float) -> int:
        place = round((x - GUTTER) / (self.x(1) - GUTTER))
        return min(max(place, 0), len(self.data.steps) - 1)

    def paint(self, painter: QPainter) -> None:
        height = (self.size.height() - FOOT) / len(self.data.plots)
        for n, plot in enumerate(self.data.plots):
            area = QRectF(
                GUTTER, n * height + TITLE, self.size.width() - GUTTER - EDGE, height - TITLE - 8
            )
            self._paint_frame(painter, plot, area)
            for curve in reversed(plot.curves):
                self._paint_curve(painter, curve, plot.top, area)
        self._paint_steps(painter)

    def _paint_frame(self, painter: QPainter, plot: Plot, area: QRectF) -> None:
        line = QRectF(0, area.top() - TITLE, area.right(), TITLE - 6)
        now = float(plot.curves[0].values[self.data.chosen])
        title = plot.title if np.isnan(now) else labelled(plot.title, plot.spell(now))
        draw_text(painter, line, title, plot.curves[0].ink, Face.SMALL_BOLD)
        line.setLeft(text_width(title, Face.SMALL_BOLD) + 12)
        for curve in plot.curves[1:]:
            draw_text(
                painter, line, tr("dashed: {name}", name=curve.name), curve.ink, Face.SMALL, RIGHT
            )
        for y, value in ((area.top(), plot.top), (area.bottom(), 0.0)):
            painter.fillRect(QRectF(area.x(), y, area.width(), 1), colour("border"))
            draw_text(
                painter,
                QRectF(0, y - 6, GUTTER - 6, 12),
                plot.spell(value),
                "muted",
                Face.SMALL,
                RIGHT,
            )
        painter.fillRect(
            QRectF(self.x(self.data.chosen) - 0.5, area.y(), 1, area.height()), colour("text")
        )
        for place in self.data.crossed:
            cross = QRectF(self.x(place) - 8, area.bottom() - 16, 16, 16)
            draw_text(painter, cross, "×", "danger", Face.TOKEN, CENTRE)

    def _paint_curve(self, painter: QPainter, curve: Curve, top: float, area: QRectF) -> None:
        known = np.flatnonzero(np.isfinite(curve.values)).tolist()
        heights = (curve.values / top).clip(0, 1) * area.height()
        points = {n: QPointF(self.x(n), area.bottom() - float(heights[n])) for n in known}
        style = Qt.PenStyle.DashLine if curve.dashed else Qt.PenStyle.SolidLine
        painter.setPen(QPen(colour(curve.ink), 1.3 if curve.dashed else 2, style))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawPolyline(list(points.values()))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour(curve.ink))
        for place, point in () if curve.dashed else points.items():
            if radius := 4 if place == self.data.chosen else 2.5 * (len(self.data.steps) < 25):
                painter.drawEllipse(point, radius, radius)

    def _paint_steps(self, painter: QPainter) -> None:
        """Labels the chosen step, the two ends, and as many other steps as fit."""
        steps = self.data.steps
        taken = list[QRectF]()
        stride = max(1, len(steps) // 4)
        for place in (self.data.chosen, 0, len(steps) - 1, *range(stride, len(steps), stride)):
            face = Face.SMALL_BOLD if place == self.data.chosen else Face.SMALL
            width = text_width(steps[place], face) + 1
            left = min(self.x(place) - width / 2, self.size.width() - width)
            box = QRectF(left, self.size.height() - FOOT, width, FOOT)
            if not any(each.intersects(box.adjusted(-10, 0, 10, 0)) for each in taken):
                taken.append(box)
                draw_text(painter, box, steps[place], "muted" if taken[1:] else "text", face, LEFT)
