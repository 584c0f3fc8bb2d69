"""A small curve of shares, with one point marked."""

from collections.abc import Mapping

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from headscope.language import tr
from headscope.widgets.base.paint import draw_text
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.base.theme import Face, colour
from headscope.widgets.controls.canvas import Canvas

LABEL_WIDTH = 32


class Sparkline(Canvas):
    """A small plot of a share against a count, with one count marked."""

    def __init__(self, name: str, tooltip: str) -> None:
        super().__init__(name, tooltip)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        apply_scaled(self.setFixedSize, 180, 38)
        self.shares: Mapping[int, float] = {}
        self._marked = 0

    def show_curve(self, shares: Mapping[int, float], marked: int = 0) -> None:
        self.shares = dict(sorted(shares.items()))
        self._marked = marked
        self.refresh()

    def is_empty(self) -> bool:
        return len(self.shares) < 3

    def paint(self, painter: QPainter) -> None:
        painter.setPen(QPen(colour("muted"), 0.6, Qt.PenStyle.DashLine))
        for share in (0, 1):
            painter.drawLine(self._point(0, share), self._point(max(self.shares), share))
        painter.setPen(QPen(colour("text"), 1.5))
        painter.drawPolyline([self._point(count, share) for count, share in self.shares.items()])
        if self._marked in self.shares:
            painter.setBrush(colour("text"))
            painter.drawEllipse(self._point(self._marked, self.shares[self._marked]), 2.5, 2.5)
        end = self._point(max(self.shares), 1)
        draw_text(
            painter, QRectF(end.x() + 5, end.y() - 6, LABEL_WIDTH, 12), "100%", "muted", Face.TINY
        )

    def tooltip_at(self, point: QPointF) -> str:
        count = min(self.shares, key=lambda n: abs(self._point(n, 0).x() - point.x()))
        return tr("{count} kept: {share:.1%}", count=count, share=self.shares[count])

    def _point(self, count: int, share: float) -> QPointF:
        low = min(0, *self.shares.values())
        high = max(1, *self.shares.values())
        plot = self.viewport_rect.adjusted(4, 6, -LABEL_WIDTH - 4, -4)
        x = count / max(self.shares)
        y = (share - low) / (high - low)
        return QPointF(plot.left() + x * plot.width(), plot.bottom() - y * plot.height())
