"""Small things that every view paints. Text is always drawn as text, never read as markup."""

from functools import lru_cache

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

LEFT = 0.0
CENTRE = 0.5
RIGHT = 1.0

_ONE_LINE = QTextOption()
_ONE_LINE.setWrapMode(QTextOption.WrapMode.NoWrap)
_ONE_LINE.setTextDirection(Qt.LayoutDirection.LeftToRight)


@cache_per_thread(len(Face))
def _metrics(face: Face) -> QFontMetricsF:
    return QFontMetricsF(font(face))


def text_width(text: str, face: Face) -> float:
    return _width(translated(text), face)


@lru_cache(maxsize=16384)
def _width(text: str, face: Face) -> float:
    return _metrics(face).horizontalAdvance(text)


@cache_per_thread(8192)
def _shaped(text: str, face: Face, room: int) -> tuple[QStaticText, QFont, float, float]:
    """Returns the text cut to fit and laid out, its font and width, and its rise above centre."""
    metrics = _metrics(face)
    if text_width(text, face) > room + 1:
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, room)
    shaped = QStaticText(isolated(text))
    shaped.setTextFormat(Qt.TextFormat.PlainText)
    shaped.setTextOption(_ONE_LINE)
    layout = QTextLayout(text, font(face))  # a fallback font may move the baseline
    layout.beginLayout()
    line = layout.createLine()
    layout.endLayout()
    rise = line.ascent() - round(metrics.capHeight() / 2)
    return shaped, font(face), text_width(text, face), rise


def draw_text(
    painter: QPainter,
    rect: QRectF,
    text: str,
    ink: Role | QColor = "text",
    face: Face = Face.BODY,
    align: float = LEFT,
) -> None:
    width = rect.width()
    shaped, its_font, used, rise = _shaped(translated(text), face, int(width))
    painter.setFont(its_font)
    painter.setPen(colour(ink) if isinstance(ink, str) else ink)
    corner = QPointF(rect.x() + (width - used) * align, int(rect.y() + rect.height() / 2) - rise)
    painter.drawStaticText(corner, shaped)


def is_vector(painter: QPainter) -> bool:
    """Whether the painter writes SVG or PDF, where a picture of pixels would blur."""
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


def draw_badge(painter: QPainter, rect: QRectF, badge: str) -> None:
    """Draws the red outline and the corner badge of a masked head."""
    outline(painter, rect.adjusted(0.5, 0.5, -0.5, -0.5), "danger")
    corner = QRectF(rect.right() - 9, rect.top(), 9, 9)
    fill_rounded(painter, corner, "danger", 2)
    draw_text(painter, corner, badge, "card", Face.TINY, CENTRE)


def draw_legend(
    painter: QPainter, rect: QRectF, scale: Scale, ends: tuple[str, str] | None = None
) -> QRectF:
    """Draws a colour bar and its two end labels at the left of `rect`. Returns the room left."""
    low, high = ends or scale.ends
    rest = draw_word(painter, rect, low)
    bar = QRectF(rest.x(), rest.center().y() - 4, min(80, max(24, rect.width() / 4)), 8)
    gradient = QLinearGradient(bar.topLeft(), bar.topRight())
    ramp = scale.ramp()
    for stop in range(5):
        gradient.setColorAt(stop / 4, QColor.fromRgb(int(ramp[stop * (len(ramp) - 1) // 4])))
    painter.fillRect(bar, gradient)
    rest = draw_word(painter, rest.adjusted(bar.width() + 5, 0, 0, 0), high)
    return rest.adjusted(9, 0, 0, 0)


def draw_swatch(painter: QPainter, rect: QRectF, fill: Role | QColor, meaning: str) -> QRectF:
    """Draws a square of colour and what it means. Returns the room left over."""
    fill_rounded(painter, QRectF(rect.x(), rect.center().y() - 5, 10, 10), fill, 2)
    return draw_word(painter, rect.adjusted(14, 0, 0, 0), meaning)


def draw_word(painter: QPainter, rect: QRectF, text: str) -> QRectF:
    """Draws small print at the left of `rect`. Returns the room left over."""
    draw_text(painter, rect, text, "muted", Face.SMALL)
    return rect.adjusted(text_width(text, Face.SMALL) + 5, 0, 0, 0)
