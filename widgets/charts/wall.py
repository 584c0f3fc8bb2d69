"""Every head of a model, layers down and heads across."""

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
    fill_and_ink,
    squeeze,
)
from headscope.widgets.base.sight import SightCodes, binned, veil
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.base.theme import Face, colour
from headscope.widgets.controls.canvas import Canvas

Head: TypeAlias = tuple[int, int]

LEFT = 27  # room for the labels
TOP = 16  # room for the labels
NARROWEST = 15
LOWEST = 11
LARGEST = 140
GAP = 2


@dataclass(frozen=True, eq=False)
class Thumbnails:
    """The wall's content when it shows a small attention grid for every head."""

    weights: Array  # [layers, heads, queries, keys]
    sight: SightCodes  # [layers, queries, keys]
    describe: Callable[[Head, int, int], str]
    depth: int  # the layers from this one on are still to come
    scale: Scale = field(default_factory=Scale)


@dataclass(frozen=True, eq=False)
class Tiles:
    """The wall's content when it shows a number or a kind for each head. NaN is not known yet."""

    values: Array  # [layers, heads]
    scale: Scale | None  # None if the values number the kinds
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
        self.group = 1  # how many neighbouring heads share their keys and values
        self._mosaic = QImage()
        self._mosaic_key: object = None

    def show_content(self, content: Thumbnails | Tiles | None, group: int = 1) -> None:
        before = self.shape
        self.content = content
        self.group = group
        if content is not None:
            array = content.weights if isinstance(content, Thumbnails) else content.values
            self.shape = array.shape[0], array.shape[1]
        self.refresh()
        if self.shape != before:
            self._reveal_head()

    def show_marks(self, head: Head, badges: Mapping[Head, str], lit: Head | None) -> None:
        if (head, badges, lit) != (self.head, self.badges, self.lit):
            moved = head != self.head
            self.head = head
            self.badges = badges
            self.lit = lit
            self.viewport().update()
            if moved:
                self._reveal_head()

    @property
    def pitch(self) -> QSize:
        (layers, heads) = self.shape
        room = self.extent
        height = min((room.height() - TOP - 1) // layers, LARGEST)
        if height < LOWEST:  # it has to scroll anyway, so the tiles may as well be legible
            height = 2 * LOWEST - 4
        bar = 10 if height * layers + TOP > room.height() else 0
        width = min(max((room.width() - LEFT - 1 - bar) // heads, NARROWEST), LARGEST)
        return QSize(min(width, height * 3), min(height, width * 9 // 8))

    def tile(self, head: Head) -> QRectF:
        pitch = self.pitch
        corner = QPointF(LEFT + head[1] * pitch.width(), TOP + head[0] * pitch.height())
        return QRectF(corner - self.offset, QSizeF(pitch.width() - GAP, pitch.height() - GAP))

    def least_size(self) -> QSize:
        return QSize(LEFT + 12 * NARROWEST + 12, TOP + 12 * LOWEST + 1)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def is_empty(self) -> bool:
        return self.content is None

    def overflow(self) -> QSizeF:
        (layers, heads) = self.shape
        pitch = self.pitch
        size = QSizeF(LEFT + heads * pitch.width(), TOP + layers * pitch.height())
        # Two scroll bars would each make the other necessary.
        return QSizeF(0, 0) if size.boundedTo(self.extent) == size else size - self.area.size()

    def paint(self, painter: QPainter) -> None:
        self._paint_labels(painter)
        painter.setClipRect(self.area.adjusted(LEFT - 2, TOP - 2, 0, 0))
        if isinstance(self.content, Thumbnails):
            self._paint_thumbnails(painter, self.content)
        elif self.content:
            self._paint_tiles(painter, self.content)
        veil = QColor(colour("card"))
        veil.setAlphaF(0.55)
        for head, badge in self.badges.items():
            tile = self.tile(head)
            painter.fillRect(tile, veil)
            draw_badge(painter, tile, badge)
        if self.lit:
            outline(painter, self.tile(self.lit).adjusted(-0.5, -0.5, 0.5, 0.5), "text")
        outline(painter, self.tile(self.head).adjusted(-1, -1, 1, 1), "text", 2)

    def item_at(self, point: QPointF) -> Head | None:
        layer, head = self._cell_at(point)
        return (layer, head) if layer is not None and head is not None else None

    def describe(self, point: QPointF) -> str:
        head = self.item_at(point)
        if head is None or self.content is None:
            return ""
        if isinstance(self.content, Tiles):
            return self.content.describe(head)
        if head[0] >= self.content.depth:
            return tr("Still to come")
        tile = self.tile(head)
        (rows, columns) = self.content.weights.shape[-2:]
        row = min(int((point.y() - tile.y()) / tile.height() * rows), rows - 1)
        column = min(int((point.x() - tile.x()) / tile.width() * columns), columns - 1)
        return self.content.describe(head, row, column)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        layer, head = self._cell_at(unscaled(event.position()))
        if layer is None or self.is_empty():
            return
        if unscaled(event.position()).x() < LEFT:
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
        (layer, head) = self.head
        (layers, heads) = self.shape
        match None if self.is_empty() else event.key():
            case Qt.Key.Key_Left:
                self.chosen.emit((layer, max(head - 1, 0)))
            case Qt.Key.Key_Right:
                self.chosen.emit((layer, min(head + 1, heads - 1)))
            case Qt.Key.Key_Up:
                self.chosen.emit((max(layer - 1, 0), head))
            case Qt.Key.Key_Down:
                self.chosen.emit((min(layer + 1, layers - 1), head))
            case Qt.Key.Key_M | Qt.Key.Key_Space:
                self.mask_toggled.emit(self.head)
            case Qt.Key.Key_L:
                self.layer_toggled.emit(layer)
            case Qt.Key.Key_O:
                self.isolated.emit(self.head)
            case _:
                super().keyPressEvent(event)

    def _cell_at(self, point: QPointF) -> tuple[int | None, int | None]:
        inside = point + self.offset - QPointF(LEFT, TOP)
        pitch = self.pitch
        layer = int(inside.y() // pitch.height())
        head = int(inside.x() // pitch.width())
        return (
            layer if point.y() >= TOP and layer < self.shape[0] else None,
            head if point.x() >= LEFT and head < self.shape[1] else None,
        )

    def _reveal_head(self) -> None:
        self.reveal(self.tile(self.head).adjusted(0, 0, 2, 2), self.area.adjusted(LEFT, TOP, 0, 0))

    def _paint_labels(self, painter: QPainter) -> None:
        (layers, heads) = self.shape
        pitch = self.pitch
        first = self.tile((0, 0))
        face = Face.SMALL if pitch.width() >= 19 and pitch.height() >= 14 else Face.TINY
        for layer in range(layers):
            rect = QRectF(0, first.y() + layer * pitch.height(), LEFT - 4, first.height())
            if rect.center().y() > TOP:
                draw_text(painter, rect, f"L{layer}", "muted", face, RIGHT)
        for head in range(heads):
            rect = QRectF(first.x() + head * pitch.width(), 0, first.width(), TOP - 4)
            if rect.center().x() > LEFT:
                draw_text(painter, rect, str(head), "muted", face, CENTRE)
        for head in range(0, heads, self.group) if self.group > 1 else ():
            brace = QRectF(first.x() + head * pitch.width() + 2, TOP - 4, 0, 2)
            brace.setWidth(self.group * pitch.width() - GAP - 4)
            brace.setLeft(min(max(brace.left(), LEFT), brace.right()))
            painter.fillRect(brace, colour("key"))

    def _paint_thumbnails(self, painter: QPainter, thumbnails: Thumbnails) -> None:
        (layers, heads) = self.shape
        pitch = self.pitch
        ratio = self.devicePixelRatioF()
        key = thumbnails, pitch, ratio, theme.current()
        if key != self._mosaic_key:  # hovering and masking repaint far more often than it changes
            self._mosaic_key = key
            self._mosaic = _mosaic(thumbnails, pitch * ratio, (pitch - QSize(GAP, GAP)) * ratio)
        size = QSizeF(heads * pitch.width(), layers * pitch.height())
        painter.drawImage(QRectF(self.tile((0, 0)).topLeft(), size), self._mosaic)
        for head in product(range(thumbnails.depth, layers), range(heads)):
            painter.fillRect(self.tile(head), colour("card"))
            _paint_unknown(painter, self.tile(head))

    def _paint_tiles(self, painter: QPainter, tiles: Tiles) -> None:
        known = np.nan_to_num(tiles.values)
        if tiles.scale:
            pixels = tiles.scale.pixels(known)
        else:
            pixels = np.array([QColor(x).rgb() for x in theme.current().kinds])[known.astype(int)]
        first = self.tile((0, 0))
        pitch = self.pitch
        area = self.area
        for (layer, head), value in np.ndenumerate(tiles.values):
            tile = first.translated(head * pitch.width(), layer * pitch.height())
            if not tile.intersects(area):
                continue
            if np.isnan(value):
                _paint_unknown(painter, tile)
                continue
            fill, ink = fill_and_ink(int(pixels[layer, head]))
            painter.fillRect(tile, fill)
            caption = tiles.caption(float(value))
            if caption and text_width(caption, Face.TINY) <= tile.width() + 1:
                face = Face.SMALL if tile.width() >= 34 else Face.TINY
                draw_text(painter, tile, caption, ink, face, CENTRE)


def _paint_unknown(painter: QPainter, tile: QRectF) -> None:
    outline(painter, tile.adjusted(0.5, 0.5, -0.5, -0.5), "border", dashed=True)


def _mosaic(thumbnails: Thumbnails, outer: QSize, inner: QSize) -> QImage:
    """Every thumbnail in one image, `inner` pixels large and `outer` pixels apart."""
    weights = thumbnails.weights
    layers, heads = weights.shape[:2]
    # With the heads last, each step below moves whole runs of bytes.
    scale = thumbnails.scale
    if scale.signed:  # the strongest of a bin may be the lowest
        shades = scale.shades(_squeezed(weights.transpose(2, 3, 0, 1), inner))
    else:
        shades = _squeezed(np.ascontiguousarray(scale.shades(weights).transpose(2, 3, 0, 1)), inner)
    rows, columns = shades.shape[:2]
    tiles = scale.ramp().take(shades)
    veil(tiles, binned(thumbnails.sight, rows, columns).transpose(1, 2, 0))
    tiles = tiles[bin_starts(rows, inner.height())][:, bin_starts(columns, inner.width())]
    mosaic = np.full((layers, outer.height(), heads, outer.width()), colour("card").rgb(), "u4")
    mosaic[:, : inner.height(), :, : inner.width()] = tiles.transpose(2, 0, 3, 1)
    return as_image(mosaic.reshape(layers * outer.height(), -1))


def _squeezed(cells: NDArray[Number], size: QSize) -> NDArray[Number]:
    return squeeze(squeeze(cells, size.height(), axis=0), size.width(), axis=1)
