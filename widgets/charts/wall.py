"""The wall: a widget with a tile for every head of a model, layers upwards and heads across."""

from collections.abc import Iterable, Mapping
from itertools import product

from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter

from headscope.language import tr
from headscope.widgets.base import theme
from headscope.widgets.base.paint import draw_badge, outline
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.base.theme import colour
from headscope.widgets.charts.wall_figure import (
    LEFT_MARGIN,
    TOP_MARGIN,
    Head,
    Thumbnails,
    Tiles,
    WallFigure,
)
from headscope.widgets.controls.canvas import Canvas

MIN_PITCH_X = 15  # the pitch is a tile's size, including the gap after it
MIN_PITCH_Y = 10
MAX_PITCH = 140
MAX_TALLNESS = 1.6  # a tile's height over its width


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
                "Click a head, or use the arrow keys. Right-click or M switches it off. A click on "
                "a layer's name, or L, does so to the layer. Shift+right-click or O leaves only "
                "this head of it on."
            ),
        )
        self.content: Thumbnails | Tiles | None = None
        self.head: Head = (0, 0)
        self.badges: Mapping[Head, str] = {}
        self.absent: frozenset[Head] = frozenset()  # places where the model has no head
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
            height = 2 * MIN_PITCH_Y - 2
        scroll_bar_width = 10 if height * n_layers + TOP_MARGIN > extent.height() else 0
        width = min(
            max((extent.width() - LEFT_MARGIN - 1 - scroll_bar_width) // n_heads, MIN_PITCH_X),
            MAX_PITCH,
        )
        return QSize(min(width, height * 3), min(height, int(width * MAX_TALLNESS)))

    @property
    def figure(self) -> WallFigure:
        return WallFigure(self.shape, self.pitch, self.scroll_offset)

    def tile(self, head: Head) -> QRectF:
        return self.figure.tile(head)

    def least_size(self) -> QSize:
        return QSize(LEFT_MARGIN + 12 * MIN_PITCH_X + 12, TOP_MARGIN + 12 * MIN_PITCH_Y + 1)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def is_empty(self) -> bool:
        return self.content is None

    def overflow(self) -> QSizeF:
        size = self.figure.size
        # Two scroll bars would each make the other necessary.
        return (
            QSizeF(0, 0)
            if size.boundedTo(self.extent) == size
            else size - self.viewport_rect.size()
        )

    def paint(self, painter: QPainter) -> None:
        figure = self.figure
        figure.paint_labels(painter, self.kv_group_size)
        painter.setClipRect(self.viewport_rect.adjusted(LEFT_MARGIN - 2, TOP_MARGIN - 2, 0, 0))
        if isinstance(self.content, Thumbnails):
            figure.paint_thumbnails(painter, self.content, self._cached_mosaic(self.content))
        elif self.content:
            figure.paint_tiles(painter, self.content, self.viewport_rect)
        for head in self.absent:
            painter.fillRect(self.tile(head).adjusted(-1, -1, 1, 1), colour("card"))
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
        if head in self.absent:
            return tr("The model has no attention here.")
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
        elif head is None or (layer, head) in self.absent:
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

        def choose_first(layers: Iterable[int], heads: Iterable[int]) -> None:
            present = (x for x in product(layers, heads) if x not in self.absent)
            self.chosen.emit(next(present, self.head))

        match event.key():
            case Qt.Key.Key_Left:
                choose_first([layer], reversed(range(head)))
            case Qt.Key.Key_Right:
                choose_first([layer], range(head + 1, n_heads))
            case Qt.Key.Key_Down:
                choose_first(reversed(range(layer)), [head])
            case Qt.Key.Key_Up:
                choose_first(range(layer + 1, n_layers), [head])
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
        layer = self.shape[0] - 1 - int(inside.y() // pitch.height())
        head = int(inside.x() // pitch.width())
        return (
            layer if point.y() >= TOP_MARGIN and layer >= 0 else None,
            head if point.x() >= LEFT_MARGIN and head < self.shape[1] else None,
        )

    def _reveal_head(self) -> None:
        self.reveal(
            self.tile(self.head).adjusted(0, 0, 2, 2),
            self.viewport_rect.adjusted(LEFT_MARGIN, TOP_MARGIN, 0, 0),
        )

    def _cached_mosaic(self, thumbnails: Thumbnails) -> QImage:
        """Hovering and masking repaint the wall far more often than its thumbnails change."""
        ratio = self.devicePixelRatioF()
        cache_key = thumbnails, self.pitch, ratio, theme.current()
        if cache_key != self._mosaic_cache_key:
            self._mosaic_cache_key = cache_key
            self._mosaic = self.figure.mosaic(thumbnails, ratio)
        return self._mosaic
