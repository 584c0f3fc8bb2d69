"""The figure with a tile for every head of a model, layers upwards and heads across."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import product
from typing import TypeAlias

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF
from PySide6.QtGui import QImage, QPainter

from headscope.widgets.base.paint import CENTRE, RIGHT, draw_text, outline, text_width
from headscope.widgets.base.scales import (
    Array,
    Scale,
    as_image,
    bin_starts,
    downsample_to,
    fill_and_ink,
)
from headscope.widgets.base.theme import Face, colour
from headscope.widgets.base.visibility import SightCodes, colour_hidden_cells, downsample_visibility

Head: TypeAlias = tuple[int, int]  # a layer, and a head's index in it

LEFT_MARGIN = 27  # room for the labels
TOP_MARGIN = 16
GAP = 2


@dataclass(frozen=True, eq=False)
class Thumbnails:
    """The wall's content when it shows a small attention grid for every head."""

    weights: Array  # [layers, heads, queries, keys]
    visibility: SightCodes  # [layers, queries, keys]
    describe: Callable[[Head, int, int], str]
    depth: int  # the layers from this one on are still to come
    scale: Scale = field(default_factory=Scale)


@dataclass(frozen=True, eq=False)
class Tiles:
    """The wall's content when it shows a number for each head."""

    values: Array  # [layers, heads]; NaN where the value is not known yet
    scale: Scale
    caption: Callable[[float], str]
    describe: Callable[[Head], str]


@dataclass(frozen=True)
class WallFigure:
    """Lays out and paints the tiles and their labels."""

    shape: tuple[int, int]  # layers and heads
    pitch: QSize  # a tile's size, including the gap after it
    scroll_offset: QPointF = field(default_factory=QPointF)

    @property
    def size(self) -> QSizeF:
        n_layers, n_heads = self.shape
        return QSizeF(
            LEFT_MARGIN + n_heads * self.pitch.width(), TOP_MARGIN + n_layers * self.pitch.height()
        )

    def tile(self, head: Head) -> QRectF:
        pitch = self.pitch
        layer, index = head
        row = self.shape[0] - 1 - layer
        corner = QPointF(LEFT_MARGIN + index * pitch.width(), TOP_MARGIN + row * pitch.height())
        return QRectF(
            corner - self.scroll_offset, QSizeF(pitch.width() - GAP, pitch.height() - GAP)
        )

    def mosaic(self, thumbnails: Thumbnails, ratio: float) -> QImage:
        """Returns the thumbnails as one image, with `ratio` pixels for each of the figure's."""
        return _render_mosaic(
            thumbnails, self.pitch * ratio, (self.pitch - QSize(GAP, GAP)) * ratio
        )

    def paint_labels(self, painter: QPainter, kv_group_size: int) -> None:
        """A brace joins each `kv_group_size` heads, which share their keys and values."""
        n_layers, n_heads = self.shape
        pitch = self.pitch
        first_tile = self.tile((0, 0))
        face = Face.SMALL if pitch.width() >= 19 and pitch.height() >= 14 else Face.TINY
        for layer in range(n_layers):
            rect = QRectF(
                0, first_tile.y() - layer * pitch.height(), LEFT_MARGIN - 4, first_tile.height()
            )
            if rect.center().y() > TOP_MARGIN:
                draw_text(painter, rect, f"L{layer}", "muted", face, RIGHT)
        for head in range(n_heads):
            rect = QRectF(
                first_tile.x() + head * pitch.width(), 0, first_tile.width(), TOP_MARGIN - 4
            )
            if rect.center().x() > LEFT_MARGIN:
                draw_text(painter, rect, str(head), "muted", face, CENTRE)
        if kv_group_size <= 1:
            return
        for head in range(0, n_heads, kv_group_size):
            brace = QRectF(first_tile.x() + head * pitch.width() + 2, TOP_MARGIN - 4, 0, 2)
            brace.setWidth(kv_group_size * pitch.width() - GAP - 4)
            brace.setLeft(min(max(brace.left(), LEFT_MARGIN), brace.right()))
            painter.fillRect(brace, colour("key"))

    def paint_thumbnails(self, painter: QPainter, thumbnails: Thumbnails, mosaic: QImage) -> None:
        n_layers, n_heads = self.shape
        size = QSizeF(n_heads * self.pitch.width(), n_layers * self.pitch.height())
        painter.drawImage(QRectF(self.tile((n_layers - 1, 0)).topLeft(), size), mosaic)
        for head in product(range(thumbnails.depth, n_layers), range(n_heads)):
            painter.fillRect(self.tile(head), colour("card"))
            _paint_placeholder(painter, self.tile(head))

    def paint_tiles(self, painter: QPainter, tiles: Tiles, area: QRectF) -> None:
        """Paints the tiles that reach into `area`."""
        pixels = tiles.scale.pixels(np.nan_to_num(tiles.values))
        first_tile = self.tile((0, 0))
        pitch = self.pitch
        for (layer, head), value in np.ndenumerate(tiles.values):
            tile = first_tile.translated(head * pitch.width(), -layer * pitch.height())
            if not tile.intersects(area):
                continue
            if np.isnan(value):
                _paint_placeholder(painter, tile)
                continue
            fill, ink = fill_and_ink(int(pixels[layer, head]))
            painter.fillRect(tile, fill)
            caption = tiles.caption(float(value))
            if caption and text_width(caption, Face.TINY) <= tile.width() + 1:
                face = Face.SMALL if tile.width() >= 34 else Face.TINY
                draw_text(painter, tile, caption, ink, face, CENTRE)


def _paint_placeholder(painter: QPainter, tile: QRectF) -> None:
    outline(painter, tile.adjusted(0.5, 0.5, -0.5, -0.5), "border", dashed=True)


def _render_mosaic(thumbnails: Thumbnails, pitch: QSize, tile: QSize) -> QImage:
    """Returns all the thumbnails as one image, each `tile` pixels large and `pitch` apart."""
    weights = thumbnails.weights
    n_layers, n_heads = weights.shape[:2]
    scale = thumbnails.scale
    # With the heads last, each step below moves whole runs of bytes.
    if scale.signed:  # the strongest of a bin may be the lowest
        shades = scale.shades(downsample_to(weights.transpose(2, 3, 0, 1), tile, signed=True))
    else:
        shades = np.ascontiguousarray(scale.shades(weights).transpose(2, 3, 0, 1))
        shades = downsample_to(shades, tile, signed=False)
    n_rows, n_columns = shades.shape[:2]
    pixels = scale.ramp().take(shades)
    colour_hidden_cells(
        pixels, downsample_visibility(thumbnails.visibility, n_rows, n_columns).transpose(1, 2, 0)
    )
    pixels = pixels[bin_starts(n_rows, tile.height())][:, bin_starts(n_columns, tile.width())]
    mosaic = np.full((n_layers, pitch.height(), n_heads, pitch.width()), colour("card").rgb(), "u4")
    mosaic[:, : tile.height(), :, : tile.width()] = pixels.transpose(2, 0, 3, 1)[::-1]
    return as_image(mosaic.reshape(n_layers * pitch.height(), -1))
