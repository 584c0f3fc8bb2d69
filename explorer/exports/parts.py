"""The parts that a figure is made of, and the ways to put them together."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QFontMetricsF, QPainter

from headscope.language import translated
from headscope.widgets.base.bidi import isolated
from headscope.widgets.base.paint import draw_text
from headscope.widgets.base.theme import ROW, Face, colour, font

PART_GAP = 24  # pixels between parts that stand side by side
TEXT_GAP = 6
MIN_TEXT_WIDTH = 340


class FigurePart(NamedTuple):
    """One piece of a figure: its size, and a function that paints it."""

    size: QSizeF
    paint: Callable[[QPainter], None]


class Title(NamedTuple):
    """The two lines above a figure."""

    heading: str
    subtitle: str


class Figure(NamedTuple):
    """A figure, whose parts stand side by side as far as its page lets them."""

    parts: Sequence[FigurePart]
    caption: str
    title: Title | None = None


def stacked(*parts: FigurePart, gap: float = PART_GAP / 2) -> FigurePart:
    """Returns the parts laid out from top to bottom."""
    corners = []
    top = 0.0
    for part in parts:
        corners.append(QPointF(0, top))
        top += part.size.height() + gap
    return _placed(parts, corners)


def flowed(parts: Sequence[FigurePart], width: float) -> FigurePart:
    """Returns the parts laid out from left to right, in rows of up to a width."""
    corners = []
    corner = QPointF()
    bottom = 0.0
    for part in parts:
        if corner.x() and corner.x() + part.size.width() > width:
            corner = QPointF(0, bottom + PART_GAP / 2)
        corners.append(corner)
        bottom = max(bottom, corner.y() + part.size.height())
        corner = corner + QPointF(part.size.width() + PART_GAP, 0)
    return _placed(parts, corners)


def centred(part: FigurePart, size: QSizeF, zoom: float) -> FigurePart:
    """Returns a part magnified, in the middle of a size."""

    def paint(painter: QPainter) -> None:
        margins = (size - part.size * zoom) / 2
        painter.translate(margins.width(), margins.height())
        painter.scale(zoom, zoom)
        part.paint(painter)

    return FigurePart(size, paint)


def headed(title: str, part: FigurePart) -> FigurePart:
    """Returns a part with a line of bold type above it."""

    def paint(painter: QPainter) -> None:
        draw_text(painter, QRectF(3, 0, part.size.width(), ROW), title, face=Face.BOLD)
        painter.translate(0, ROW)
        part.paint(painter)

    return FigurePart(part.size + QSizeF(0, ROW), paint)


def paragraph(text: str, width: float, face: Face) -> FigurePart:
    text = isolated(translated(text))
    wrap = Qt.TextFlag.TextWordWrap
    rect = QRectF(0, 0, width, 0)
    rect.setHeight(QFontMetricsF(font(face)).boundingRect(rect, wrap, text).height() + 2)

    def paint(painter: QPainter) -> None:
        painter.setFont(font(face))
        painter.setPen(colour("text"))
        painter.drawText(rect, wrap | Qt.TextFlag.TextDontClip, text)

    return FigurePart(rect.size(), paint)


def _placed(parts: Sequence[FigurePart], corners: Sequence[QPointF]) -> FigurePart:
    def paint(painter: QPainter) -> None:
        for part, corner in zip(parts, corners, strict=True):
            painter.save()
            painter.translate(corner)
            part.paint(painter)
            painter.restore()

    rects = [QRectF(corner, part.size) for part, corner in zip(parts, corners, strict=True)]
    size = QSizeF(max(rect.right() for rect in rects), max(rect.bottom() for rect in rects))
    return FigurePart(size, paint)
