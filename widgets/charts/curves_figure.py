"""The figure of plots over the steps of training, one above the other."""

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

LEFT_MARGIN = 48
TITLE_HEIGHT = 22
FOOTER_HEIGHT = 18
RIGHT_MARGIN = 8


class Curve(NamedTuple):
    """One line of a plot over the steps of training."""

    name: str
    values: Array  # one for each step; NaN where there is none
    ink: Role
    dashed: bool = False


class Plot(NamedTuple):
    """One plot over the steps: its title, curves, y axis maximum and number format."""

    title: str
    curves: Sequence[Curve]  # the first is the main one
    top: float
    format_value: Callable[[float], str]


@dataclass(frozen=True, eq=False)
class CurvesData:
    """All that the training plots show: the steps, the plots and the chosen step."""

    steps: Sequence[str]  # the steps' labels, which are spaced evenly whatever their values
    plots: Sequence[Plot]
    chosen: int  # an index into `steps`, as are the next two
    wanted: int  # the step asked for, which may be one that cannot be shown
    crossed: frozenset[int]  # the steps that are marked with a red cross
    describe: Callable[[int], str]


class CurvesFigure:
    """Lays out and paints the plots over the steps of training."""

    def __init__(self, data: CurvesData, size: QSizeF) -> None:
        self.data = data
        self.size = size

    def x(self, step: int) -> float:
        width = self.size.width() - LEFT_MARGIN - RIGHT_MARGIN
        return LEFT_MARGIN + width * step / max(len(self.data.steps) - 1, 1)

    def step_at(self, x: float) -> int:
        step = round((x - LEFT_MARGIN) / (self.x(1) - LEFT_MARGIN))
        return min(max(step, 0), len(self.data.steps) - 1)

    def paint(self, painter: QPainter) -> None:
        height = (self.size.height() - FOOTER_HEIGHT) / len(self.data.plots)
        width = self.size.width() - LEFT_MARGIN - RIGHT_MARGIN
        for n, plot in enumerate(self.data.plots):
            area = QRectF(LEFT_MARGIN, n * height + TITLE_HEIGHT, width, height - TITLE_HEIGHT - 8)
            self._paint_frame(painter, plot, area)
            for curve in reversed(plot.curves):
                self._paint_curve(painter, curve, plot.top, area)
        self._paint_steps(painter)

    def _paint_frame(self, painter: QPainter, plot: Plot, area: QRectF) -> None:
        title_rect = QRectF(0, area.top() - TITLE_HEIGHT, area.right(), TITLE_HEIGHT - 6)
        chosen_value = float(plot.curves[0].values[self.data.chosen])
        title = (
            plot.title
            if np.isnan(chosen_value)
            else labelled(plot.title, plot.format_value(chosen_value))
        )
        draw_text(painter, title_rect, title, plot.curves[0].ink, Face.SMALL_BOLD)
        title_rect.setLeft(text_width(title, Face.SMALL_BOLD) + 12)
        for curve in plot.curves[1:]:
            legend = tr("dashed: {name}", name=curve.name)
            draw_text(painter, title_rect, legend, curve.ink, Face.SMALL, RIGHT)
        for y, value in ((area.top(), plot.top), (area.bottom(), 0.0)):
            painter.fillRect(QRectF(area.x(), y, area.width(), 1), colour("border"))
            tick_rect = QRectF(0, y - 6, LEFT_MARGIN - 6, 12)
            draw_text(painter, tick_rect, plot.format_value(value), "muted", Face.SMALL, RIGHT)
        cursor = QRectF(self.x(self.data.chosen) - 0.5, area.y(), 1, area.height())
        painter.fillRect(cursor, colour("text"))
        for step in self.data.crossed:
            cross = QRectF(self.x(step) - 8, area.bottom() - 16, 16, 16)
            draw_text(painter, cross, "×", "danger", Face.TOKEN, CENTRE)

    def _paint_curve(self, painter: QPainter, curve: Curve, y_max: float, area: QRectF) -> None:
        finite_steps = np.flatnonzero(np.isfinite(curve.values)).tolist()
        heights = (curve.values / y_max).clip(0, 1) * area.height()
        points = {
            index: QPointF(self.x(index), area.bottom() - float(heights[index]))
            for index in finite_steps
        }
        style = Qt.PenStyle.DashLine if curve.dashed else Qt.PenStyle.SolidLine
        painter.setPen(QPen(colour(curve.ink), 1.3 if curve.dashed else 2, style))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.drawPolyline(list(points.values()))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colour(curve.ink))
        if curve.dashed:
            return
        for step, point in points.items():
            if step == self.data.chosen:
                painter.drawEllipse(point, 4, 4)
            elif len(self.data.steps) < 25:
                painter.drawEllipse(point, 2.5, 2.5)

    def _paint_steps(self, painter: QPainter) -> None:
        """Labels the chosen step, the two ends, and as many other steps as fit."""
        steps = self.data.steps
        occupied: list[QRectF] = []
        stride = max(1, len(steps) // 4)
        for step in (self.data.chosen, 0, len(steps) - 1, *range(stride, len(steps), stride)):
            face = Face.SMALL_BOLD if step == self.data.chosen else Face.SMALL
            width = text_width(steps[step], face) + 1
            left = min(self.x(step) - width / 2, self.size.width() - width)
            box = QRectF(left, self.size.height() - FOOTER_HEIGHT, width, FOOTER_HEIGHT)
            if not any(other.intersects(box.adjusted(-10, 0, 10, 0)) for other in occupied):
                ink: Role = "muted" if occupied else "text"  # the first is the chosen step
                draw_text(painter, box, steps[step], ink, face, LEFT)
                occupied.append(box)
