"""Renders a figure as SVG, PDF or PNG, and any widget as an image."""

from __future__ import annotations

import numpy as np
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

from headscope.explorer.exports.figures import Figure
from headscope.language import translated
from headscope.widgets.base.bidi import isolated
from headscope.widgets.base.theme import FONT_FEATURES, TYPEFACE, Face, chinese_fonts, colour, font

MARGIN = 14
CAPTION_GAP = 6  # between a figure and its caption
PIXEL_RATIO = 3  # pixels of an image for each pixel of the window


def render(figure: Figure, suffix: str) -> bytes:
    """Renders a figure and its caption as ".svg", ".pdf" or ".png", in the current theme."""
    caption_rect = QRectF(0, figure.size.height() + CAPTION_GAP, figure.size.width(), 0)
    wrap = Qt.TextFlag.TextWordWrap
    caption = translated(figure.caption)
    if caption:
        text_rect = QFontMetricsF(font(Face.SMALL)).boundingRect(caption_rect, wrap, caption)
        caption_rect.setHeight(text_rect.height() + 2)
    else:
        caption_rect.setHeight(-CAPTION_GAP)  # so that its bottom is the figure's
    size = QSizeF(caption_rect.width() + 2 * MARGIN, caption_rect.bottom() + 2 * MARGIN).toSize()
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    device = _paint_device(suffix, size, buffer)
    with QPainter(device) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.fillRect(QRectF(0, 0, size.width(), size.height()), colour("card"))
        painter.translate(MARGIN, MARGIN)
        painter.save()
        figure.paint(painter)
        painter.restore()
        painter.setFont(font(Face.SMALL))
        painter.setPen(colour("text"))
        painter.drawText(caption_rect, wrap | Qt.TextFlag.TextDontClip, isolated(caption))
    if isinstance(device, QImage):
        return encoded(device, "png")
    data = bytes(buffer.data().data())
    return _with_fallback_fonts(data) if suffix == ".svg" else data


def _with_fallback_fonts(svg: bytes) -> bytes:
    """An SVG file only names its fonts. Ours are wider than these, so no labels will collide."""
    families = [TYPEFACE, "Arial", "Helvetica", *chinese_fonts()[:1], "sans-serif"]
    features = ", ".join(f"'{tag}' {value}" for tag, value in FONT_FEATURES.items())
    ours = f'font-family="{",".join(font(Face.BODY).families())}"'
    text = svg.decode().replace(ours, f'font-family="{",".join(families)}"')
    return text.replace("<svg ", f'<svg style="font-feature-settings: {features}" ', 1).encode()


def picture(widget: QWidget) -> QImage:
    """Renders a widget and its children as a high-resolution image."""
    pixmap = QPixmap(widget.size() * PIXEL_RATIO)
    pixmap.setDevicePixelRatio(PIXEL_RATIO)
    pixmap.fill(colour("card"))
    widget.render(pixmap, QPoint(), renderFlags=QWidget.RenderFlag.DrawChildren)
    return pixmap.toImage()


def encoded(image: QImage, image_format: str) -> bytes:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    QImageWriter(buffer, image_format.encode()).write(image)
    return bytes(buffer.data().data())


def _paint_device(suffix: str, size: QSize, buffer: QBuffer) -> QPaintDevice:
    dpi = QImage(1, 1, QImage.Format.Format_RGB32).logicalDpiY()
    if suffix == ".svg":
        svg = QSvgGenerator()
        svg.setOutputDevice(buffer)
        svg.setResolution(dpi)  # at any other resolution, the labels leave their rows
        svg.setSize(size)
        svg.setViewBox(QRectF(0, 0, size.width(), size.height()))
        return svg
    if suffix == ".pdf":
        pdf = QPdfWriter(buffer)
        pdf.setResolution(dpi)
        exact_match = QPageSize.SizeMatchPolicy.ExactMatch
        pdf.setPageSize(QPageSize(QSizeF(size) / dpi, QPageSize.Unit.Inch, "", exact_match))
        pdf.setPageMargins(QMarginsF())
        pdf.setCreator("headscope")
        return pdf
    ratio = PIXEL_RATIO if size.width() < 1500 else 2
    image = QImage(size * ratio, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(ratio)
    np.asarray(image.bits()).fill(0)  # the first touch of its memory is slow, and Qt holds the GIL
    return image
