"""Small things that every view paints. Text is always drawn as text, never read as markup."""

from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QLinearGradient,
    QPaintEngine,
    QPainter,
    QPen,
    QStaticText,
    QTextLayout,
    QTextOption,
)

from headscope.language import translated
from headscope.widgets.base.bidi import isolated
from headscope.widgets.base.per_thread import cache_per_thread
from headscope.widgets.base.scales import Scale
from headscope.widgets.base.theme import Face, Role, colour, font

# Alignments: the share of the spare width that goes to the left of a text.
LEFT = 0.0
CENTRE = 0.5
RIGHT = 1.0

_ONE_LINE = QTextOption()
_ONE_LINE.setWrapMode(QTextOption.WrapMode.NoWrap)
_ONE_LINE.setTextDirection(Qt.LayoutDirection.LeftToRight)


class _ShapedText(NamedTuple):
    """A line of text that is laid out and ready to draw."""

    static_text: QStaticText
    font: QFont
    width: float
    rise: float  # how far its top is above the middle of its capital letters


@cache_per_thread(len(Face))
def _metrics(face: Face) -> QFontMetricsF:
    return QFontMetricsF(font(face))


def text_width(text: str, face: Face) -> float:
    return _cached_text_width(translated(text), face)


@lru_cache(maxsize=16384)
def _cached_text_width(text: str, face: Face) -> float:
    return _metrics(face).horizontalAdvance(text)


@cache_per_thread(8192)
def _shape_text(text: str, face: Face, max_width: int) -> _ShapedText:
    """Lays out a line of text, elided if it is too wide."""
    metrics = _metrics(face)
    if text_width(text, face) > max_width + 1:
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, max_width)
    static_text = QStaticText(isolated(text))
    static_text.setTextFormat(Qt.TextFormat.PlainText)
    static_text.setTextOption(_ONE_LINE)
    layout = QTextLayout(text, font(face))  # a fallback font may move the baseline
    layout.beginLayout()
    line = layout.createLine()
    layout.endLayout()
    rise = line.ascent() - round(metrics.capHeight() / 2)
    return _ShapedText(static_text, font(face), text_width(text, face), rise)


def draw_text(
    painter: QPainter,
    rect: QRectF,
    text: str,
    ink: Role | QColor = "text",
    face: Face = Face.BODY,
    align: float = LEFT,
) -> None:
    """Draws one line of text in the colour `ink`, centred vertically and elided to fit `rect`."""
    width = rect.width()
    shaped = _shape_text(translated(text), face, int(width))
    painter.setFont(shaped.font)
    painter.setPen(colour(ink) if isinstance(ink, str) else ink)
    left = rect.x() + (width - shaped.width) * align
    top = int(rect.y() + rect.height() / 2) - shaped.rise
    painter.drawStaticText(QPointF(left, top), shaped.static_text)


def is_vector(painter: QPainter) -> bool:
    """Whether the painter writes SVG or PDF, where a bitmap would blur."""
    return painter.paintEngine().type() != QPaintEngine.Type.Raster


def fill_rounded(painter: QPainter, rect: QRectF, fill: Role | QColor, radius: float = 3) -> None:
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour(fill) if isinstance(fill, str) else fill)
    painter.drawRoundedRect(rect, radius, radius)


def outline(
    painter: QPainter, rect: QRectF, ink: Role, width: float = 1, *, dashed: bool = False
) -> None:
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    painter.setPen(QPen(colour(ink), width, style))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    painter.drawRoundedRect(rect, 3, 3)


def draw_plus(painter: QPainter, centre: QPointF, radius: float) -> None:
    """Draws a ring with a plus in it, where something is added to a vector."""
    painter.setPen(QPen(colour("muted"), 1.2))
    painter.setBrush(colour("card"))
    painter.drawEllipse(centre, radius, radius)
    for arm in (QPointF(radius / 2, 0), QPointF(0, radius / 2)):
        painter.drawLine(centre - arm, centre + arm)


def draw_badge(painter: QPainter, rect: QRectF, badge: str) -> None:
    """Draws the red outline and the corner badge of a masked head."""
    outline(painter, rect.adjusted(0.5, 0.5, -0.5, -0.5), "danger")
    corner = QRectF(rect.right() - 9, rect.top(), 9, 9)
    fill_rounded(painter, corner, "danger", 2)
    draw_text(painter, corner, badge, "card", Face.TINY, CENTRE)


def draw_legend(
    painter: QPainter, rect: QRectF, scale: Scale, ends: tuple[str, str] | None = None
) -> QRectF:
    """Draws a colour bar and its end labels at the left of `rect`. Returns the rest of `rect`."""
    low, high = ends or scale.ends
    rest = draw_word(painter, rect, low)
    bar = QRectF(rest.x(), rest.center().y() - 4, min(80, max(24, rect.width() / 4)), 8)
    gradient = QLinearGradient(bar.topLeft(), bar.topRight())
    ramp = scale.ramp()
    for stop in range(5):
        pixel = int(ramp[stop * (len(ramp) - 1) // 4])
        gradient.setColorAt(stop / 4, QColor.fromRgb(pixel))
    painter.fillRect(bar, gradient)
    rest = draw_word(painter, rest.adjusted(bar.width() + 5, 0, 0, 0), high)
    return rest.adjusted(9, 0, 0, 0)


def draw_swatch(painter: QPainter, rect: QRectF, fill: Role | QColor, meaning: str) -> QRectF:
    """Draws a square of colour and what it means. Returns the rest of `rect`."""
    fill_rounded(painter, QRectF(rect.x(), rect.center().y() - 5, 10, 10), fill, 2)
    return draw_word(painter, rect.adjusted(14, 0, 0, 0), meaning)


def draw_word(painter: QPainter, rect: QRectF, text: str) -> QRectF:
    """Draws small print at the left of `rect`. Returns the rest of `rect`."""
    draw_text(painter, rect, text, "muted", Face.SMALL)
    return rect.adjusted(text_width(text, Face.SMALL) + 5, 0, 0, 0)
