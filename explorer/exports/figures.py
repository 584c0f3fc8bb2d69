"""The grid and the ribbon as figures for a paper or a slide, and any widget as an image."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import QBuffer, QMarginsF, QPoint, QRectF, QSize, QSizeF, Qt
from PySide6.QtGui import (
    QFontMetricsF,
    QImage,
    QImageWriter,
    QPageSize,
    QPaintDevice,
    QPainter,
    QPdfWriter,
    QPixmap,
)
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QWidget

from headscope.explorer.panels.base import quoted
from headscope.explorer.panels.grid import grid_data
from headscope.explorer.panels.text import ribbon_data
from headscope.models.heads import Mode, head_name
from headscope.widgets.grid_figure import GridFigure
from headscope.widgets.paint import draw_legend, draw_word
from headscope.widgets.ribbon_figure import RibbonFigure
from headscope.widgets.selection import Selection
from headscope.widgets.theme import Face, colour, font

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame

MARGIN = 14
SHARPNESS = 3  # pixels of an image for each pixel of the window
LARGEST_GRID = 2400


class Figure(NamedTuple):
    size: QSizeF
    paint: Callable[[QPainter], None]
    caption: str


def grid_figure(frame: Frame, focus: Focus) -> Figure:
    data, count = grid_data(frame, focus), len(frame.tokens)
    side = min(count * (54 if count <= 12 else 40 if count <= 30 else 16), LARGEST_GRID)
    figure = GridFigure.with_side(data, side)
    marks = _marks(frame, focus)
    return Figure(
        figure.area.size(),
        lambda painter: figure.paint(painter, marks, vector=True),
        _caption(frame, f"{data.meaning} of each key (column) for each query (row)"),
    )


def ribbon_figure(frame: Frame, focus: Focus) -> Figure:
    figure = RibbonFigure.snug(frame.tokens.labels, widest=1000)
    data = ribbon_data(frame, focus)

    def paint(painter: QPainter) -> None:
        seen = QRectF(0, 0, figure.width, figure.height)
        figure.paint(painter, seen, data, _marks(frame, focus))
        draw_word(
            painter,
            draw_legend(painter, QRectF(0, figure.height + 8, 320, 16), data.scale),
            "weight",
        )

    what = f"what {quoted(frame.tokens.labels[focus.position])} attends to"
    return Figure(QSizeF(figure.width, figure.height + 24), paint, _caption(frame, what))


def render(figure: Figure, suffix: str) -> bytes:
    """As ".svg", ".pdf" or ".png", in the current theme."""
    room = QRectF(0, figure.size.height() + 6, figure.size.width(), 0)
    wrap = Qt.TextFlag.TextWordWrap
    room.setHeight(
        QFontMetricsF(font(Face.SMALL)).boundingRect(room, wrap, figure.caption).height() + 2
    )
    size = QSizeF(room.width() + 2 * MARGIN, room.bottom() + 2 * MARGIN).toSize()
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    device = _device(suffix, size, buffer)
    with QPainter(device) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(QRectF(0, 0, size.width(), size.height()), colour("card"))
        painter.translate(MARGIN, MARGIN)
        figure.paint(painter)
        painter.setFont(font(Face.SMALL))
        painter.setPen(colour("text"))
        painter.drawText(room, wrap | Qt.TextFlag.TextDontClip, figure.caption)
    return png(device) if isinstance(device, QImage) else bytes(buffer.data().data())


def picture(widget: QWidget) -> QImage:
    pixmap = QPixmap(widget.size() * SHARPNESS)
    pixmap.setDevicePixelRatio(SHARPNESS)
    pixmap.fill(colour("card"))
    widget.render(pixmap, QPoint(), renderFlags=QWidget.RenderFlag.DrawChildren)
    return pixmap.toImage()


def png(image: QImage) -> bytes:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    QImageWriter(buffer, b"png").write(image)
    return bytes(buffer.data().data())


def _device(suffix: str, size: QSize, buffer: QBuffer) -> QPaintDevice:
    dots = QImage(1, 1, QImage.Format.Format_RGB32).logicalDpiY()
    if suffix == ".svg":
        svg = QSvgGenerator()
        svg.setOutputDevice(buffer)
        svg.setResolution(dots)  # at any other, the labels leave their rows
        svg.setSize(size)
        svg.setViewBox(QRectF(0, 0, size.width(), size.height()))
        return svg
    if suffix == ".pdf":
        pdf = QPdfWriter(buffer)
        pdf.setResolution(dots)
        exactly = QPageSize.SizeMatchPolicy.ExactMatch
        pdf.setPageSize(QPageSize(QSizeF(size) / dots, QPageSize.Unit.Inch, "", exactly))
        pdf.setPageMargins(QMarginsF())
        pdf.setCreator("headscope")
        return pdf
    ratio = SHARPNESS if size.width() < 1500 else 2
    image = QImage(size * ratio, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(ratio)
    return image


def _marks(frame: Frame, focus: Focus) -> Selection:
    return Selection(focus.position, second=focus.second)


def _caption(frame: Frame, what: str) -> str:
    state, masks = frame.state, []
    for mode in Mode:
        if heads := [head_name(head) for head, its in state.masks if its is mode]:
            masks.append(f"{', '.join(heads)} ({mode})")
    if state.rule_heads:
        masks.append(f"the {state.rule_heads} safest heads (rule)")
    masked = f"Masked: {'; '.join(masks)}." if masks else "No heads masked."
    cut = (
        f" The last {frame.tokens.left_out:,} tokens are left out." if frame.tokens.left_out else ""
    )
    return f"{frame.opened.about.title}, head {head_name(state.head)}: {what}. {masked}{cut}"
