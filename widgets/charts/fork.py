"""Lines that fork from one input, each through a labelled box, to things stacked beside them."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen
from PySide6.QtWidgets import QWidget

from headscope.widgets.base.paint import CENTRE, draw_text, fill_rounded, outline
from headscope.widgets.base.sizes import apply_scaled, scale
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.controls.canvas import Canvas

WIDTH = 76
BOX_WIDTH = 42
STUB_LENGTH = 8  # the piece of line after a box


class Branch(NamedTuple):
    """One line of a fork: its box's label, its colour, its tooltip and where it ends."""

    label: str
    ink: Role
    tip: str
    end: QWidget


class Fork(Canvas):
    """Joins a widget on its left to several on its right."""

    def __init__(self, name: str, start: QWidget, branches: Sequence[Branch]) -> None:
        super().__init__(name, " ".join(branch.tip for branch in branches))
        self._start = start
        self._branches = branches
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        apply_scaled(self.setFixedWidth, WIDTH)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def paint(self, painter: QPainter) -> None:
        start = QPointF(0, self._centre_y(self._start))
        for branch in self._branches:
            box = self._box(branch)
            end = QPointF(box.left(), box.center().y())
            bend = QPointF(box.left() * 0.6, 0)
            path = QPainterPath(start)
            path.cubicTo(start + bend, end - bend, end)
            path.lineTo(WIDTH, end.y())
            painter.strokePath(path, QPen(colour(branch.ink), 1.5))
            fill_rounded(painter, box, "card")
            outline(painter, box, branch.ink)
            draw_text(painter, box, branch.label, branch.ink, Face.SMALL, CENTRE)

    def tooltip_at(self, point: QPointF) -> str:
        for branch in self._branches:
            if self._box(branch).contains(point):
                return branch.tip
        return ""

    def _box(self, branch: Branch) -> QRectF:
        top = int(self._centre_y(branch.end)) - 10.5
        return QRectF(WIDTH - STUB_LENGTH - BOX_WIDTH + 0.5, top, BOX_WIDTH, 21)

    def _centre_y(self, widget: QWidget) -> float:
        return self.mapFromGlobal(widget.mapToGlobal(widget.rect().center())).y() / scale()
