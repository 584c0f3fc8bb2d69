"""The pyqtgraph plots: the Q·K plane, and the curve of overlap by directions kept."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np
from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QBrush,
    QColor,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
)
from PySide6.QtWidgets import QToolTip

# isort: split
import pyqtgraph as pg  # after PySide6, so that it binds to the same Qt

from headscope.language import labelled, tr, translated
from headscope.widgets.base.scales import Array, Scale, format_precise
from headscope.widgets.base.sizes import apply_scaled, px, scale, unscaled
from headscope.widgets.base.theme import Face, colour, scaled_font
from headscope.widgets.charts.plane_figure import (
    DOT_OUTLINE,
    PADDING,
    PlaneData,
    PlaneLayout,
    paint_annotations,
)
from headscope.widgets.controls.buttons import plain_tip, with_help

HIT_DISTANCE = 12  # pixels from a point within which the mouse is on it


class GraphPlot(pg.PlotWidget):  # type: ignore[misc]
    """A PlotWidget that follows the theme. Its own menu is off: the exporters in it fail."""

    def __init__(self, name: str, tooltip: str) -> None:
        super().__init__(enableMenu=False)
        # With no parent, this menu could be garbage collected during a restyle, and crash Qt.
        self.plotItem.ctrlMenu.setParent(self, Qt.WindowType.Popup)
        with_help(self, name, tooltip)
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
            tr("Overlap by directions"), tr("The overlap with the real grid, by directions kept")
        )
        self.addItem(self._line)
        self.addItem(self._dot)
        self.setMouseEnabled(False, False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        apply_scaled(self.setMinimumHeight, 64)
        self.setYRange(0, 1.05)
        self.getAxis("left").setTicks([[(0, "0"), (0.5, "50%"), (1, "100%")]])

    def restyle(self) -> None:
        super().restyle()
        self._line.setPen(colour("text"), width=2)
        self._dot.setBrush(colour("text"))

    def show_curve(self, curve: Mapping[int, float], now: tuple[int, float] | None) -> None:
        self._line.setData(np.log2(list(curve)), np.array(list(curve.values())))
        if now:
            rank, overlap = now
            self._dot.setData(pos=[(math.log2(rank), overlap)])
        else:
            self._dot.setData(pos=[])
        self.getAxis("bottom").setTicks([[(n, str(2**n)) for n in range(9)]])
        self.setXRange(0, max(1, math.log2(max(curve, default=1))), padding=0.06)


class Plane(GraphPlot):
    """A plot of the Q·K plane, with the query as an arrow and each word's key as a dot."""

    clicked = Signal(int)  # the index of a point

    def __init__(self) -> None:
        self.data: PlaneData | None = None
        self.dots = pg.ScatterPlotItem()
        tooltip = tr(
            "Click a word, or choose it with ← and → and press Enter, to put it in your text. The "
            "wheel zooms, a drag pans, and 0 shows everything."
        )
        super().__init__(tr("Q·K plane"), tooltip)
        self.hovered: int | None = None
        self._arrow = QLineF()
        self._fitted_range: object = None
        self._press_point = QPointF()
        self.addItem(self.dots)
        apply_scaled(self.setMinimumHeight, 150)
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)

    def restyle(self) -> None:
        super().restyle()
        if self.data:
            weights = self.data.weights
            self.dots.setData(
                pos=self.data.points,
                size=np.round(self.data.dot_sizes * scale()),
                brush=[_brush(pixel) for pixel in Scale().pixels(weights).tolist()],
                pen=pg.mkPen(colour("key"), width=DOT_OUTLINE),
            )

    def show_plane(self, data: PlaneData | None, *, has_more_of_last: bool = False) -> None:
        """Shows the points. If they only add to the last ones, any zoom of the user's stays."""
        self.data = data
        self.hovered = None
        self.dots.clear()
        self.setAspectLocked(bool(data and data.true_angles))
        self.restyle()
        if not (has_more_of_last and self.viewRange() != self._fitted_range):
            self._fit_view()

    def spots(self) -> Array:
        """Returns [keys, 2]: where the keys' points are on screen, as at 100%."""
        assert self.data
        origin = self._to_screen(QPointF(0, 0))
        unit = self._to_screen(QPointF(1, 1))
        stretch = np.array((unit - origin).toTuple(), np.float32)
        return np.asarray(self.data.points * stretch + origin.toTuple(), np.float32)

    def point_at(self, point: QPointF) -> int | None:
        if self.data is None:
            return None
        distances = np.hypot(*(self.spots() - (point.x(), point.y())).T)
        return int(distances.argmin()) if distances.min() <= HIT_DISTANCE else None

    def tooltip_at(self, point: QPointF) -> str:
        data = self.data
        if data is None or (index := self.point_at(point)) is None:
            return ""
        lines = [
            labelled(axis, format_precise(value))
            for axis, value in zip(data.axes, data.points[index], strict=True)
        ]
        if data.true_angles:
            lines.append(labelled(tr("score"), format_precise(data.scores[index])))
        lines.append(labelled(tr("weight"), format_precise(data.weights[index])))
        return "\n".join([data.labels[index], *map(translated, lines)])

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.data:
            with QPainter(self.viewport()) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.scale(scale(), scale())
                scene_rect = self.getViewBox().sceneBoundingRect()
                plot = QRectF(unscaled(scene_rect.topLeft()), unscaled(scene_rect.bottomRight()))
                painter.setClipRect(plot)
                tail = self._to_screen(self._arrow.p1())
                tip = self._to_screen(self._arrow.p2())
                layout = PlaneLayout(plot, tail, tip, self.spots())
                paint_annotations(painter, self.data, layout, self.hovered)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            text = plain_tip(self.tooltip_at(unscaled(QPointF(event.pos()))))
            QToolTip.showText(event.globalPos(), text or self.toolTip(), self)
            return True
        if event.type() == QEvent.Type.Leave:
            self._hover(None)
        return bool(super().viewportEvent(event))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        super().mouseMoveEvent(event)
        self._hover(self.point_at(unscaled(event.position())))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._press_point = event.position()
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        is_click = (event.position() - self._press_point).manhattanLength() < 5
        if is_click and (index := self.point_at(unscaled(event.position()))) is not None:
            self.clicked.emit(index)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.text() == "0":
            self._fit_view()
        elif event.text() in ("+", "=", "-"):
            factor = 1.5 if event.text() == "-" else 1 / 1.5
            self.getViewBox().scaleBy((factor, factor))
        elif self.data and event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            by_score = np.argsort(self.data.scores).tolist()
            rank = by_score.index(self.data.named[0] if self.hovered is None else self.hovered)
            rank += -1 if event.key() == Qt.Key.Key_Left else 1
            self._hover(by_score[min(max(rank, 0), len(by_score) - 1)])
        elif self.hovered is not None and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.clicked.emit(self.hovered)
        else:
            event.ignore()

    def _hover(self, index: int | None) -> None:
        if index != self.hovered:
            self.hovered = index
            self.viewport().update()

    def _to_screen(self, point: QPointF) -> QPointF:
        return unscaled(QPointF(self.getViewBox().mapViewToScene(point)))

    def _fit_view(self) -> None:
        """Fits the view to the keys. The query's arrow is scaled to them, whatever its length."""
        if self.data:
            tail, tip, low, high = self.data.bounds()
            self._arrow = QLineF(*tail.tolist(), *tip.tolist())
            x_range, y_range = zip(low, high, strict=True)
            self.setRange(xRange=x_range, yRange=y_range, padding=PADDING)
            self._fitted_range = self.viewRange()


@cache
def _brush(pixel: int) -> QBrush:
    """Returns one shared brush for each colour, since pyqtgraph renders once per brush object."""
    return QBrush(QColor.fromRgb(pixel))
