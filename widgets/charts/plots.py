"""The pyqtgraph plots: the Q·K plane, and the curve of overlap by directions kept."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QBrush,
    QColor,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
)
from PySide6.QtWidgets import QToolTip

# isort: split
import pyqtgraph as pg  # after PySide6, so that it binds to the same Qt

from headscope.widgets.base.paint import CENTRE, RIGHT, draw_text, text_width
from headscope.widgets.base.scales import Array, Scale, precise, short
from headscope.widgets.base.selection import Selection
from headscope.widgets.base.sizes import px, scale, sized, unscaled
from headscope.widgets.base.theme import Face, Role, colour, scaled_font
from headscope.widgets.controls.buttons import described, plain_tip

MOST_LABELS = 40
REACH = 12  # pixels from a point within which the mouse is on it


class GraphPlot(pg.PlotWidget):  # type: ignore[misc]
    """A PlotWidget that follows the theme. Its own menu is off: the exporters in it fail."""

    def __init__(self, name: str, tip: str) -> None:
        super().__init__(enableMenu=False)
        described(self, name, tip)
        self.hideButtons()
        self.viewport().setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAntialiasing(True)
        self.restyle()

    def restyle(self) -> None:
        self.setBackground(colour("card"))
        self.getAxis("left").setWidth(px(34))
        for side in ("left", "bottom"):
            axis = self.getAxis(side)
            axis.setPen(colour("border"))
            axis.setTextPen(colour("muted"))
            axis.setStyle(tickFont=scaled_font(Face.TINY), maxTickLevel=0, tickLength=px(3))

    def sizeHint(self) -> QSize:
        return QSize(px(200), px(100))

    def changeEvent(self, event: QEvent) -> None:
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange) and self.plotItem:
            self.restyle()
        super().changeEvent(event)


class RankCurve(GraphPlot):
    """A plot of the overlap with the real attention, by the number of directions kept."""

    def __init__(self) -> None:
        self._line = pg.PlotCurveItem(antialias=True)
        self._dot = pg.ScatterPlotItem(size=9, pen=None)
        super().__init__(
            "Overlap by directions", "The overlap with the real grid, by directions kept"
        )
        self.addItem(self._line)
        self.addItem(self._dot)
        self.setMouseEnabled(False, False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        sized(self.setMinimumHeight, 64)
        self.setYRange(0, 1.05)
        self.getAxis("left").setTicks([[(0, "0"), (0.5, "50%"), (1, "100%")]])

    def restyle(self) -> None:
        super().restyle()
        self._line.setPen(colour("text"), width=2)
        self._dot.setBrush(colour("text"))

    def show_curve(self, curve: Mapping[int, float], now: tuple[int, float] | None) -> None:
        self._line.setData(np.log2(list(curve)), np.array(list(curve.values())))
        self._dot.setData(pos=[(math.log2(now[0]), now[1])] if now else [])
        self.getAxis("bottom").setTicks([[(n, str(2**n)) for n in range(9)]])
        self.setXRange(0, max(1, math.log2(max(curve, default=1))), padding=0.06)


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


class Plane(GraphPlot):
    """A plot of the Q·K plane, with the query as an arrow and each key as a dot."""

    clicked = Signal(int)
    hovered = Signal(object)

    def __init__(self) -> None:
        self.data: PlaneData | None = None
        self.dots = pg.ScatterPlotItem()
        tip = "Click a key to mark it. The wheel zooms, a drag pans, and 0 shows everything."
        super().__init__("Q·K plane", tip)
        self.marks = Selection()
        self._tip = QPointF()
        self._pressed = QPointF()
        self.addItem(self.dots)
        sized(self.setMinimumHeight, 150)
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)

    def restyle(self) -> None:
        super().restyle()
        if self.data:
            weights, few = self.data.weights, len(self.data.weights) <= MOST_LABELS
            self.dots.setData(
                pos=self.data.points,
                size=np.round(((7 if few else 4) + 12 * np.sqrt(weights)) * scale()),
                brush=[_brush(pixel) for pixel in Scale().pixels(weights).tolist()],
                pen=pg.mkPen(colour("key"), width=1.5 if few else 0.6),
            )

    def show_plane(self, data: PlaneData | None) -> None:
        self.data = data
        self.dots.clear()
        self.setAspectLocked(bool(data and data.true_angles))
        self.restyle()
        self._fit()

    def show_marks(self, marks: Selection) -> None:
        if marks != self.marks:
            self.marks = marks
            self.viewport().update()

    def spots(self) -> Array:
        """Returns [keys, 2]: where the keys' points are on screen, as at 100%."""
        assert self.data
        origin, unit = self._on_screen(QPointF(0, 0)), self._on_screen(QPointF(1, 1))
        stretch = np.array((unit - origin).toTuple(), np.float32)
        return np.asarray(self.data.points * stretch + origin.toTuple(), np.float32)

    def token_at(self, point: QPointF) -> int | None:
        if self.data is None:
            return None
        distances = np.hypot(*(self.spots() - (point.x(), point.y())).T)
        return self.data.first + int(distances.argmin()) if distances.min() <= REACH else None

    def describe(self, point: QPointF) -> str:
        if self.data is None or (token := self.token_at(point)) is None:
            return ""
        data, n = self.data, token - self.data.first
        x, y = (f"{axis}: {precise(v)}" for axis, v in zip(data.axes, data.points[n], strict=True))
        return (
            f"key {token}: {data.labels[n]}\n{x}\n{y}\n"
            f"centred score {precise(data.scores[n])}\nweight {precise(data.weights[n])}"
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.data:
            with QPainter(self.viewport()) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.scale(scale(), scale())
                box = self.getViewBox().sceneBoundingRect()
                room = QRectF(unscaled(box.topLeft()), unscaled(box.bottomRight()))
                painter.setClipRect(room)
                self._paint_labels(
                    painter, self.data, room, self._paint_query(painter, self.data, room)
                )

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            text = plain_tip(self.describe(unscaled(QPointF(event.pos()))))
            QToolTip.showText(event.globalPos(), text or self.toolTip(), self)
            return True
        if event.type() == QEvent.Type.Leave:
            self.hovered.emit(None)
        return bool(super().viewportEvent(event))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        if (token := self.token_at(unscaled(event.position()))) != self.marks.hovered:
            self.hovered.emit(token)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = event.position()
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        still = (event.position() - self._pressed).manhattanLength() < 5
        if still and (token := self.token_at(unscaled(event.position()))) is not None:
            self.clicked.emit(token)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.text() == "0":
            self._fit()
        elif event.text() in ("+", "=", "-"):
            self.getViewBox().scaleBy((1.5, 1.5) if event.text() == "-" else (1 / 1.5, 1 / 1.5))
        else:
            event.ignore()

    def _on_screen(self, point: QPointF) -> QPointF:
        return unscaled(QPointF(self.getViewBox().mapViewToScene(point)))

    def _fit(self) -> None:
        """Fits the view to the keys. The query's arrow is scaled to them, whatever its length."""
        if self.data:
            query, reach = np.array(self.data.query), np.abs(self.data.points).max(axis=0)
            reach = np.where(reach > 1e-6, reach.max() if self.data.true_angles else reach, 1)
            tip = query / (float(np.abs(query / reach).max()) or 1.0)
            self._tip = QPointF(*tip)
            corners = np.vstack([self.data.points, tip, (0, 0)])
            x, y = zip(corners.min(0) - reach / 50, corners.max(0) + reach / 50, strict=True)
            self.setRange(xRange=x, yRange=y, padding=0.17)

    def _paint_query(self, painter: QPainter, data: PlaneData, room: QRectF) -> list[QRectF]:
        """Paints the query's arrow and the axes' names. Returns the rectangles of their labels."""
        start, tip = self._on_screen(QPointF()), self._on_screen(self._tip)
        painter.setPen(QPen(colour("query"), 2, c=Qt.PenCapStyle.RoundCap))
        painter.drawLine(start, tip)
        angle = math.atan2(tip.y() - start.y(), tip.x() - start.x())
        for turn in (-0.45, 0.45):
            painter.drawLine(
                tip, tip - QPointF(math.cos(angle + turn), math.sin(angle + turn)) * 10
            )
        name = f"query (length {short(math.hypot(*data.query), 1)})"
        left, spots = min(tip.x() - 60, room.right() - 130), self.spots()[:MOST_LABELS].tolist()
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
        draw_text(painter, places[1], f"x: {data.axes[0]}", "muted", Face.SMALL, RIGHT)
        draw_text(painter, places[2], f"y: {data.axes[1]}", "muted", Face.SMALL)
        return places

    def _paint_labels(
        self, painter: QPainter, data: PlaneData, room: QRectF, taken: list[QRectF]
    ) -> None:
        """Labels the keys wherever there is still room, the marked and the strongest first."""
        spots = self.spots().tolist()
        marked = [n - data.first for n in (self.marks.hovered, self.marks.second) if n is not None]
        marked = [n for n in marked if 0 <= n < len(spots)]
        seen = [n for n in np.argsort(-data.weights).tolist() if room.contains(*spots[n])]
        if len(seen) <= MOST_LABELS:
            taken += [QRectF(spots[n][0] - 4, spots[n][1] - 4, 8, 8) for n in seen]
        for n in dict.fromkeys(marked + seen[: MOST_LABELS if len(seen) <= MOST_LABELS else 6]):
            (x, y), weight = spots[n], float(data.weights[n])
            text = data.labels[n] + (f"  {weight:.0%}" if weight >= 0.05 else "")
            width, gap = text_width(text, Face.SMALL_BOLD) + 2, 6 + 6 * math.sqrt(weight)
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


@cache
def _brush(pixel: int) -> QBrush:
    """Returns one shared brush for each colour, since pyqtgraph renders once per brush object."""
    return QBrush(QColor.fromRgb(pixel))
