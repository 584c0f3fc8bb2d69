"""The wall: a widget with a tile for every head of a model, layers down and heads across."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter

from headscope.language import tr
from headscope.widgets.base import theme
from headscope.widgets.base.paint import CENTRE, RIGHT, draw_badge, draw_text, outline, text_width
from headscope.widgets.base.scales import (
    Array,
    Number,
    Scale,
    as_image,
    bin_starts,
    downsample,
    fill_and_ink,
)
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.base.theme import Face, colour
from headscope.widgets.base.visibility import SightCodes, colour_hidden_cells, downsample_visibility
from headscope.widgets.controls.canvas import Canvas

Head: TypeAlias = tuple[int, int]  # a layer, and a head's index in it

LEFT_MARGIN = 27  # room for the labels
TOP_MARGIN = 16  # room for the labels
MIN_PITCH_X = 15  # the pitch is a tile's size, including the gap after it
MIN_PITCH_Y = 11
MAX_PITCH = 140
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
    """The wall's content when it shows a number or a kind for each head."""

    values: Array  # [layers, heads]; NaN where the value is not known yet
    scale: Scale | None  # None if the values are indices of kinds
    caption: Callable[[float], str]
    describe: Callable[[Head], str]


class Wall(Canvas):
    """The widget that shows every head as a tile, and lets the user choose or mask one."""

    chosen = Signal(object)
    mask_toggled = Signal(object)
    layer_toggled = Signal(int)
    isolated = Signal(object)

    def __init__(self, name: str) -> None:
        super().__init__(
            name,
            tr(
                "Click a head, or use the arrow keys. Right-click or M masks it. A click on a "
                "layer's name, or L, masks the layer. Shift+right-click or O leaves only this "
                "head of it on."
            ),
        )
        self.content: Thumbnails | Tiles | None = None
        self.head: Head = (0, 0)
        self.badges: Mapping[Head, str] = {}
        self.lit: Head | None = None
        self.shape = (1, 1)
        self.kv_group_size = 1  # how many neighbouring heads share their keys and values
        self._mosaic = QImage()
        self._mosaic_cache_key: object = None

    def show_content(self, content: Thumbnails | Tiles | None, group: int = 1) -> None:
        old_shape = self.shape
        self.content = content
        self.kv_group_size = group
        if content is not None:
            array = content.weights if isinstance(content, Thumbnails) else content.values
            self.shape = array.shape[0], array.shape[1]
        self.refresh()
        if self.shape != old_shape:
            self._reveal_head()

    def show_marks(self, head: Head, badges: Mapping[Head, str], highlighted: Head | None) -> None:
        if (head, badges, highlighted) != (self.head, self.badges, self.lit):
            has_moved = head != self.head
            self.head = head
            self.badges = badges
            self.lit = highlighted
            self.viewport().update()
            if has_moved:
                self._reveal_head()

    @property
    def pitch(self) -> QSize:
        n_layers, n_heads = self.shape
        extent = self.extent
        height = min((extent.height() - TOP_MARGIN - 1) // n_layers, MAX_PITCH)
        if height < MIN_PITCH_Y:  # it has to scroll anyway, so the tiles may as well be legible
            height = 2 * MIN_PITCH_Y - 4
        scroll_bar_width = 10 if height * n_layers + TOP_MARGIN > extent.height() else 0
        width = min(
            max((extent.width() - LEFT_MARGIN - 1 - scroll_bar_width) // n_heads, MIN_PITCH_X),
            MAX_PITCH,
        )
        return QSize(min(width, height * 3), min(height, width * 9 // 8))

    def tile(self, head: Head) -> QRectF:
        pitch = self.pitch
        layer, index = head
        corner = QPointF(LEFT_MARGIN + index * pitch.width(), TOP_MARGIN + layer * pitch.height())
        return QRectF(
            corner - self.scroll_offset, QSizeF(pitch.width() - GAP, pitch.height() - GAP)
        )

    def least_size(self) -> QSize:
        return QSize(LEFT_MARGIN + 12 * MIN_PITCH_X + 12, TOP_MARGIN + 12 * MIN_PITCH_Y + 1)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def is_empty(self) -> bool:
        return self.content is None

    def overflow(self) -> QSizeF:
        n_layers, n_heads = self.shape
        pitch = self.pitch
        size = QSizeF(LEFT_MARGIN + n_heads * pitch.width(), TOP_MARGIN + n_layers * pitch.height())
        # Two scroll bars would each make the other necessary.
        return (
            QSizeF(0, 0)
            if size.boundedTo(self.extent) == size
            else size - self.viewport_rect.size()
        )

    def paint(self, painter: QPainter) -> None:
        self._paint_labels(painter)
        painter.setClipRect(self.viewport_rect.adjusted(LEFT_MARGIN - 2, TOP_MARGIN - 2, 0, 0))
        if isinstance(self.content, Thumbnails):
            self._paint_thumbnails(painter, self.content)
        elif self.content:
            self._paint_tiles(painter, self.content)
        dimming = QColor(colour("card"))
        dimming.setAlphaF(0.55)
        for head, badge in self.badges.items():
            tile = self.tile(head)
            painter.fillRect(tile, dimming)
            draw_badge(painter, tile, badge)
        if self.lit:
            outline(painter, self.tile(self.lit).adjusted(-0.5, -0.5, 0.5, 0.5), "text")
        outline(painter, self.tile(self.head).adjusted(-1, -1, 1, 1), "text", 2)

    def item_at(self, point: QPointF) -> Head | None:
        layer, head = self._cell_at(point)
        return (layer, head) if layer is not None and head is not None else None

    def tooltip_at(self, point: QPointF) -> str:
        head = self.item_at(point)
        if head is None or self.content is None:
            return ""
        if isinstance(self.content, Tiles):
            return self.content.describe(head)
        layer, _ = head
        if layer >= self.content.depth:
            return tr("Still to come")
        tile = self.tile(head)
        n_rows, n_columns = self.content.weights.shape[-2:]
        row = min(int((point.y() - tile.y()) / tile.height() * n_rows), n_rows - 1)
        column = min(int((point.x() - tile.x()) / tile.width() * n_columns), n_columns - 1)
        return self.content.describe(head, row, column)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        layer, head = self._cell_at(point)
        if layer is None or self.is_empty():
            return
        if point.x() < LEFT_MARGIN:
            self.layer_toggled.emit(layer)
        elif head is None:
            return
        elif event.button() == Qt.MouseButton.LeftButton:
            self.chosen.emit((layer, head))
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.isolated.emit((layer, head))
        else:
            self.mask_toggled.emit((layer, head))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.is_empty():
            super().keyPressEvent(event)
            return
        layer, head = self.head
        n_layers, n_heads = self.shape
        match event.key():
            case Qt.Key.Key_Left:
                self.chosen.emit((layer, max(head - 1, 0)))
            case Qt.Key.Key_Right:
                self.chosen.emit((layer, min(head + 1, n_heads - 1)))
            case Qt.Key.Key_Up:
                self.chosen.emit((max(layer - 1, 0), head))
            case Qt.Key.Key_Down:
                self.chosen.emit((min(layer + 1, n_layers - 1), head))
            case Qt.Key.Key_M | Qt.Key.Key_Space:
                self.mask_toggled.emit(self.head)
            case Qt.Key.Key_L:
                self.layer_toggled.emit(layer)
            case Qt.Key.Key_O:
                self.isolated.emit(self.head)
            case _:
                super().keyPressEvent(event)

    def _cell_at(self, point: QPointF) -> tuple[int | None, int | None]:
        """Returns the layer and the head at a point. Each is None outside the tiles on its axis."""
        inside = point + self.scroll_offset - QPointF(LEFT_MARGIN, TOP_MARGIN)
        pitch = self.pitch
        layer = int(inside.y() // pitch.height())
        head = int(inside.x() // pitch.width())
        return (
            layer if point.y() >= TOP_MARGIN and layer < self.shape[0] else None,
            head if point.x() >= LEFT_MARGIN and head < self.shape[1] else None,
        )

    def _reveal_head(self) -> None:
        self.reveal(
            self.tile(self.head).adjusted(0, 0, 2, 2),
            self.viewport_rect.adjusted(LEFT_MARGIN, TOP_MARGIN, 0, 0),
        )

    def _paint_labels(self, painter: QPainter) -> None:
        n_layers, n_heads = self.shape
        pitch = self.pitch
        first_tile = self.tile((0, 0))
        face = Face.SMALL if pitch.width() >= 19 and pitch.height() >= 14 else Face.TINY
        for layer in range(n_layers):
            rect = QRectF(
                0, first_tile.y() + layer * pitch.height(), LEFT_MARGIN - 4, first_tile.height()
            )
            if rect.center().y() > TOP_MARGIN:
                draw_text(painter, rect, f"L{layer}", "muted", face, RIGHT)
        for head in range(n_heads):
            rect = QRectF(
                first_tile.x() + head * pitch.width(), 0, first_tile.width(), TOP_MARGIN - 4
            )
            if rect.center().x() > LEFT_MARGIN:
                draw_text(painter, rect, str(head), "muted", face, CENTRE)
        if self.kv_group_size <= 1:
            return
        for head in range(0, n_heads, self.kv_group_size):
            brace = QRectF(first_tile.x() + head * pitch.width() + 2, TOP_MARGIN - 4, 0, 2)
            brace.setWidth(self.kv_group_size * pitch.width() - GAP - 4)
            brace.setLeft(min(max(brace.left(), LEFT_MARGIN), brace.right()))
            painter.fillRect(brace, colour("key"))

    def _paint_thumbnails(self, painter: QPainter, thumbnails: Thumbnails) -> None:
        n_layers, n_heads = self.shape
        pitch = self.pitch
        ratio = self.devicePixelRatioF()
        cache_key = thumbnails, pitch, ratio, theme.current()
        if (
            cache_key != self._mosaic_cache_key
        ):  # hovering and masking repaint far more often than it changes
            self._mosaic_cache_key = cache_key
            self._mosaic = _render_mosaic(
                thumbnails, pitch * ratio, (pitch - QSize(GAP, GAP)) * ratio
            )
        size = QSizeF(n_heads * pitch.width(), n_layers * pitch.height())
        painter.drawImage(QRectF(self.tile((0, 0)).topLeft(), size), self._mosaic)
        for head in product(range(thumbnails.depth, n_layers), range(n_heads)):
            painter.fillRect(self.tile(head), colour("card"))
            _paint_placeholder(painter, self.tile(head))

    def _paint_tiles(self, painter: QPainter, tiles: Tiles) -> None:
        values = np.nan_to_num(tiles.values)
        if tiles.scale:
            pixels = tiles.scale.pixels(values)
        else:
            palette = np.array([QColor(name).rgb() for name in theme.current().kinds])
            pixels = palette[values.astype(int)]
        first_tile = self.tile((0, 0))
        pitch = self.pitch
        area = self.viewport_rect
        for (layer, head), value in np.ndenumerate(tiles.values):
            tile = first_tile.translated(head * pitch.width(), layer * pitch.height())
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
        shades = scale.shades(_downsample(weights.transpose(2, 3, 0, 1), tile))
    else:
        shades = np.ascontiguousarray(scale.shades(weights).transpose(2, 3, 0, 1))
        shades = _downsample(shades, tile)
    n_rows, n_columns = shades.shape[:2]
    pixels = scale.ramp().take(shades)
    colour_hidden_cells(
        pixels, downsample_visibility(thumbnails.visibility, n_rows, n_columns).transpose(1, 2, 0)
    )
    pixels = pixels[bin_starts(n_rows, tile.height())][:, bin_starts(n_columns, tile.width())]
    mosaic = np.full((n_layers, pitch.height(), n_heads, pitch.width()), colour("card").rgb(), "u4")
    mosaic[:, : tile.height(), :, : tile.width()] = pixels.transpose(2, 0, 3, 1)
    return as_image(mosaic.reshape(n_layers * pitch.height(), -1))


def _downsample(cells: NDArray[Number], size: QSize) -> NDArray[Number]:
    return downsample(downsample(cells, size.height(), axis=0), size.width(), axis=1)
