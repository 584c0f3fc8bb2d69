"""Lays a figure out on a page of some size, and renders that as SVG, PDF or PNG."""

from __future__ import annotations

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QBuffer, QMarginsF, QPointF, QRectF, QSizeF
from PySide6.QtGui import QImage, QImageWriter, QPageSize, QPaintDevice, QPainter, QPdfWriter
from PySide6.QtSvg import QSvgGenerator

from headscope.explorer.exports import parts
from headscope.explorer.exports.figure_size import FigureSize
from headscope.explorer.exports.parts import Figure, FigurePart
from headscope.models.errors import HeadscopeError
from headscope.widgets.base.theme import FONT_FEATURES, TYPEFACE, Face, chinese_fonts, colour, font

MARGIN = 14
MAX_WIDTH = 1400  # of a row of parts, on a page that is as large as it needs
PIXEL_RATIO = 3  # pixels of an image for each pixel of the window
SLIDE = QSizeF(960, 540)
SLIDE_INCHES = 40 / 3
MAX_SLIDE_ZOOM = 2.0
SLIDE_PART_HEIGHT = 430  # what a title and a caption usually leave
COLUMN_INCHES = 5.5
MIN_POINTS = 7
COLUMN_MARGIN = 4
# A column is so many pixels wide that the smallest type has the least size that a paper takes.
COLUMN_WIDTH = Face.TINY.value[0] * COLUMN_INCHES * 72 // MIN_POINTS


class Page(NamedTuple):
    """All that is rendered, in the window's pixels."""

    content: FigurePart
    margin: float = MARGIN
    inches: float | None = None  # its width in print; by default that on a screen

    @property
    def size(self) -> QSizeF:
        return QSizeF((self.content.size + QSizeF(2, 2) * self.margin).toSize())


def part_width(size: FigureSize | None) -> float:
    """Returns how wide one part of a figure may be."""
    if size is None:
        return MAX_WIDTH
    return (
        COLUMN_WIDTH - 2 * COLUMN_MARGIN
        if size is FigureSize.COLUMN
        else SLIDE.width() - 2 * MARGIN
    )


def part_height(width: float) -> float:
    """Returns how tall a part may be, on the page that has this `part_width`."""
    return SLIDE_PART_HEIGHT if width == part_width(FigureSize.SLIDE) else math.inf


def render(figure: Figure, suffix: str, size: FigureSize | None = None) -> bytes:
    """Renders a figure as ".svg", ".pdf" or ".png", in the current theme."""
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    page = lay_out(figure, size)
    device, zoom = _paint_device(suffix, page, buffer)
    with QPainter(device) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(zoom, zoom)
        painter.fillRect(QRectF(QPointF(), page.size + QSizeF(1, 1)), colour("card"))
        painter.translate(page.margin, page.margin)
        page.content.paint(painter)
    if isinstance(device, QImage):
        if page.inches:
            dots_per_meter = round(device.width() / page.inches / 0.0254)
            device.setDotsPerMeterX(dots_per_meter)
            device.setDotsPerMeterY(dots_per_meter)
        return encoded(device, "png")
    data = bytes(buffer.data().data())
    return _with_fallback_fonts(data) if suffix == ".svg" else data


def lay_out(figure: Figure, size: FigureSize | None) -> Page:
    if size is FigureSize.SLIDE:
        return _slide(figure)
    width = part_width(size)
    body = parts.flowed(figure.parts, width)
    if size is None:
        width = max(body.size.width(), parts.MIN_TEXT_WIDTH)
    elif body.size.width() > width + 1:
        raise HeadscopeError(
            "In a column, this figure's type would be under {points} points. Shorten the text, "
            "or make it for a slide.",
            points=MIN_POINTS,
        )
    title, caption = _words(figure, width, Face.SMALL_BOLD)
    stack = parts.stacked(*title, body, *caption, gap=parts.TEXT_GAP)
    content = stack._replace(size=QSizeF(width, stack.size.height()))
    return Page(content, COLUMN_MARGIN, COLUMN_INCHES) if size else Page(content)


def _slide(figure: Figure) -> Page:
    """Breaks the parts into whichever rows let them be largest, between title and caption."""
    whole = SLIDE - QSizeF(2 * MARGIN, 2 * MARGIN)
    title, caption = _words(figure, whole.width(), Face.TOKEN)
    taken = sum(part.size.height() + parts.TEXT_GAP for part in (*title, *caption))
    room = QSizeF(whole.width(), max(whole.height() - taken, 1))

    def zoom_of(body: FigurePart) -> float:
        return min(room.width() / body.size.width(), room.height() / body.size.height())

    row_widths = accumulate(part.size.width() + parts.PART_GAP for part in figure.parts)
    body = max((parts.flowed(figure.parts, width) for width in row_widths), key=zoom_of)
    fitted = parts.centred(body, room, min(zoom_of(body), MAX_SLIDE_ZOOM))
    stack = parts.stacked(*title, fitted, *caption, gap=parts.TEXT_GAP)
    return Page(stack._replace(size=whole), inches=SLIDE_INCHES)


def _words(figure: Figure, width: float, face: Face) -> tuple[list[FigurePart], list[FigurePart]]:
    """Returns the paragraphs above a figure, with its heading in `face`, and those below it."""
    lines = zip(figure.title or (), (face, Face.SMALL), strict=False)
    title = [parts.paragraph(text, width, line_face) for text, line_face in lines]
    return title, [parts.paragraph(figure.caption, width, Face.SMALL)] if figure.caption else []


def _with_fallback_fonts(svg: bytes) -> bytes:
    """An SVG file only names its fonts. Ours are wider than these, so no labels will collide."""
    families = [TYPEFACE, "Arial", "Helvetica", *chinese_fonts()[:1], "sans-serif"]
    features = ", ".join(f"'{tag}' {value}" for tag, value in FONT_FEATURES.items())
    ours = f'font-family="{",".join(font(Face.BODY).families())}"'
    text = svg.decode().replace(ours, f'font-family="{",".join(families)}"')
    return text.replace("<svg ", f'<svg style="font-feature-settings: {features}" ', 1).encode()


def encoded(image: QImage, image_format: str) -> bytes:
    buffer = QBuffer()
    buffer.open(QBuffer.OpenModeFlag.WriteOnly)
    QImageWriter(buffer, image_format.encode()).write(image)
    return bytes(buffer.data().data())


def _paint_device(suffix: str, page: Page, buffer: QBuffer) -> tuple[QPaintDevice, float]:
    """Returns what to paint on, and how many of its units make one of the page's pixels."""
    dpi = QImage(1, 1, QImage.Format.Format_RGB32).logicalDpiY()
    zoom = page.inches * dpi / page.size.width() if page.inches else 1.0
    printed = page.size * zoom
    if suffix == ".svg":
        svg = QSvgGenerator()
        svg.setOutputDevice(buffer)
        svg.setResolution(dpi)  # at any other resolution, the labels leave their rows
        svg.setSize(printed.toSize())
        svg.setViewBox(QRectF(QPointF(), page.size))
        return svg, 1.0
    if suffix == ".pdf":
        pdf = QPdfWriter(buffer)
        pdf.setResolution(dpi)
        exact_match = QPageSize.SizeMatchPolicy.ExactMatch
        pdf.setPageSize(QPageSize(printed / dpi, QPageSize.Unit.Inch, "", exact_match))
        pdf.setPageMargins(QMarginsF())
        pdf.setCreator("headscope")
        return pdf, zoom
    ratio = PIXEL_RATIO if page.size.width() < 1500 else 2
    image = QImage(page.size.toSize() * ratio, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(ratio)
    np.asarray(image.bits()).fill(0)  # the first touch of its memory is slow, and Qt holds the GIL
    return image, 1.0
