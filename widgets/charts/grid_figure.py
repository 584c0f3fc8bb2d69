"""The figure of the attention grid, with its axes and legend."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

from headscope.language import tr
from headscope.widgets.base import paint
from headscope.widgets.base.paint import CENTRE, RIGHT, draw_text, outline, text_width
from headscope.widgets.base.scales import (
    Array,
    Scale,
    as_image,
    downsample_to,
    fill_and_ink,
    format_short,
)
from headscope.widgets.base.selection import Selection
from headscope.widgets.base.theme import Face, Role, colour
from headscope.widgets.base.visibility import (
    UNSEEN,
    HiddenCellStyle,
    SightCodes,
    colour_hidden_cells,
    downsample_visibility,
)

MAX_CELL_SIZE = 60
MIN_LABELLED_CELL_SIZE = 10
TITLE_HEIGHT = 15
LEGEND_HEIGHT = 22
RECTS_PER_CALL = 200  # many more would hold up the window, and wake the garbage collector


class MaskedLinks(NamedTuple):
    """The (query, key) cells whose weights the user has held fixed, cut or muted."""

    links: Mapping[tuple[int, int], bool] = {}  # whether each is muted
    describe: Callable[[tuple[int, int]], str] = str


NO_LINKS = MaskedLinks()


@dataclass(frozen=True, eq=False)
class GridData:
    """All that an attention grid shows: its tokens, values, colour scale and hidden cells."""

    labels: Sequence[str]
    values: Array  # [queries, keys]
    scale: Scale
    meaning: str  # what a number is, for the hover text
    visibility: SightCodes | None  # None if every cell has a number
    hidden_styles: str = ""  # the text in the cells of keys that the query cannot see
    badge: str = ""  # the masks on this head, if any
    is_dimmed: bool = False  # a mask ablates the head, or replaces its weights by a rule
    masked: MaskedLinks = NO_LINKS
    can_drag: bool = False  # the values are the weights in use

    def why_hidden(self, row: int, column: int) -> HiddenCellStyle | None:
        return None if self.visibility is None else UNSEEN.get(self.visibility.item(row, column))

    def hidden_kinds(self) -> list[HiddenCellStyle]:
        """Returns the kinds of hidden cell. Each reaches an edge, so only edges are searched."""
        if self.visibility is None:
            return []
        codes = np.unique([self.visibility[0], self.visibility[-1], self.visibility[:, 0]])
        return [UNSEEN[int(code)] for code in codes if code]


class GridCell(NamedTuple):
    """A cell of the grid, by the positions of its query and its key."""

    row: int
    column: int  # -1 for the row's label


class _NumberStyle(NamedTuple):
    """How the numbers in the cells are written."""

    face: Face
    decimals: int
    is_abbreviated: bool  # 0.75 is written as .75

    def format(self, value: float) -> str:
        text = format_short(value, self.decimals)
        return _abbreviate(text) if self.is_abbreviated else text


class GridFigure:
    """The grid laid out in `area`, magnified by `zoom` and scrolled by `offset`."""

    def __init__(
        self, data: GridData, area: QRectF, zoom: float = 1, max_label_width: float = 62
    ) -> None:
        self.data = data
        self.area = area
        self.offset = QPointF()
        count = len(data.labels)
        self.count = count
        self._label_width = max(text_width(label, Face.SMALL_BOLD) for label in set(data.labels))
        left = max(min(self._label_width, max_label_width), 44) + 7
        width = min(area.width() - left - 3, count * MAX_CELL_SIZE)
        has_token_labels = width / count * zoom >= MIN_LABELLED_CELL_SIZE
        if has_token_labels and not self._labels_fit_horizontally(width / count):
            label_height = min(self._label_width, max_label_width - 14) + 5
        else:
            label_height = 16
        top = TITLE_HEIGHT + label_height
        height = min(area.height() - top - LEGEND_HEIGHT - 2, width)
        self.plot = QRectF(area.x() + left, area.y() + top, max(width, 1), max(height, 1))
        self.max_zoom = max(1.0, count * MAX_CELL_SIZE / self.plot.width())
        self.cell = self.plot.size() * min(zoom, self.max_zoom) / count

    @classmethod
    def with_side(cls, data: GridData, side: float) -> "GridFigure":
        """Returns a square grid of this size, with room for long labels."""
        label_width = 160
        area = QRectF(0, 0, side + 53, side + 2 * label_width)
        area.setWidth(cls(data, area, max_label_width=label_width).plot.left() + side + 3)
        figure = cls(data, area, max_label_width=label_width)
        figure.area = QRectF(0, 0, max(area.width(), 340), figure.plot.bottom() + LEGEND_HEIGHT)
        return figure

    @property
    def overflow(self) -> QSizeF:
        return self.cell * self.count - self.plot.size()

    @property
    def has_numbers(self) -> bool:
        """Whether the cells are large enough to have their numbers written in them."""
        return self._number_style(self.data.values) is not None

    def cell_rect(self, row: int, column: int) -> QRectF:
        corner = QPointF(column * self.cell.width(), row * self.cell.height())
        return QRectF(self.plot.topLeft() - self.offset + corner, self.cell)

    def cell_at(self, point: QPointF) -> GridCell | None:
        """Returns the row and column at a point, or None. On a row's label, the column is -1."""
        plot = self.plot
        if not (plot.top() <= point.y() < plot.bottom() and point.x() < plot.right()):
            return None
        inside = point - plot.topLeft() + self.offset
        row = min(int(inside.y() / self.cell.height()), self.count - 1)
        column = min(int(inside.x() / self.cell.width()), self.count - 1)
        return GridCell(row, column if point.x() >= plot.left() else -1)

    def paint(self, painter: QPainter, marks: Selection, *, vector: bool = False) -> None:
        rows = self._visible_range(self.offset.y(), self.plot.height(), self.cell.height())
        columns = self._visible_range(self.offset.x(), self.plot.width(), self.cell.width())
        painter.save()
        painter.setClipRect(self.plot.adjusted(-1, -1, 1, 1))
        painter.setOpacity(0.55 if self.data.is_dimmed else 1)
        if self.cell.width() >= 14 and self.cell.height() >= 11:
            self._paint_cells(painter, rows, columns)
        elif vector:
            self._paint_runs(painter)
        else:
            self._paint_image(painter, rows, columns)
        painter.setOpacity(1)
        self._paint_numbers(painter, rows, columns)
        self._paint_masked(painter, rows, columns)
        self._paint_marks(painter, marks)
        painter.restore()
        self._paint_row_labels(painter, rows, marks)
        self._paint_column_labels(painter, columns, marks)
        self._paint_frame(painter)

    def _labels_fit_horizontally(self, cell_width: float) -> bool:
        """Whether the keys' labels can lie flat. Bold ones may be cut a little."""
        return self._label_width <= cell_width * 1.2

    def _visible_range(self, offset: float, length: float, cell_size: float) -> range:
        return range(
            int(offset / cell_size), min(self.count, math.ceil((offset + length) / cell_size))
        )

    def _block(self, rows: range, columns: range) -> Array:
        return self.data.values[rows.start : rows.stop, columns.start : columns.stop]

    def _paint_cells(self, painter: QPainter, rows: range, columns: range) -> None:
        pixels = self.data.scale.pixels(self._block(rows, columns)).tolist()
        gap = 1 if self.cell.height() >= 20 else 0.5
        for row, row_pixels in zip(rows, pixels, strict=True):
            for column, pixel in zip(columns, row_pixels, strict=True):
                rect = self.cell_rect(row, column).adjusted(gap, gap, -gap, -gap)
                hidden_kind = self.data.why_hidden(row, column)
                painter.fillRect(
                    rect, colour(hidden_kind.fill) if hidden_kind else fill_and_ink(pixel)[0]
                )

    def _paint_runs(self, painter: QPainter) -> None:
        """Paints the cells as shapes, merging neighbours of one colour to keep the file small."""
        pixels = self.data.scale.pixels(self.data.values)
        if self.data.visibility is not None:
            colour_hidden_cells(pixels, self.data.visibility)
        rows, starts = np.nonzero(np.diff(pixels, axis=1, prepend=np.uint32(0)))
        lengths = np.diff(rows * self.count + starts, append=pixels.size)
        boxes = np.stack([starts, rows, lengths, np.ones_like(rows)], axis=1)
        fills = pixels[rows, starts]
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.translate(self.plot.topLeft())
        painter.scale(self.cell.width(), self.cell.height())
        painter.setPen(Qt.PenStyle.NoPen)
        for pixel in np.unique(fills).tolist():
            painter.setBrush(QColor.fromRgb(pixel))
            same_fill = boxes[fills == pixel]
            for start in range(0, len(same_fill), RECTS_PER_CALL):
                painter.drawRects(
                    [QRectF(*box) for box in same_fill[start : start + RECTS_PER_CALL].tolist()]
                )
        painter.restore()

    def _paint_image(self, painter: QPainter, rows: range, columns: range) -> None:
        target = self.cell_rect(rows[0], columns[0]).united(self.cell_rect(rows[-1], columns[-1]))
        size = (target.size() * painter.device().devicePixelRatioF()).toSize()
        block = downsample_to(self._block(rows, columns), size, signed=self.data.scale.signed)
        pixels = self.data.scale.pixels(block)
        if self.data.visibility is not None:
            visibility = self.data.visibility[rows.start : rows.stop, columns.start : columns.stop]
            colour_hidden_cells(pixels, downsample_visibility(visibility, *block.shape))
        painter.drawImage(target, as_image(pixels))

    def _paint_numbers(self, painter: QPainter, rows: range, columns: range) -> None:
        block = self._block(rows, columns)
        if (style := self._number_style(block)) is None:
            return
        pixels = self.data.scale.pixels(block).tolist()
        for row, values, row_pixels in zip(rows, block.tolist(), pixels, strict=True):
            for column, value, pixel in zip(columns, values, row_pixels, strict=True):
                ink: Role | QColor
                if self.data.why_hidden(row, column):
                    text = self.data.hidden_styles
                    ink = "muted"
                else:
                    text = style.format(value)
                    ink = "text" if self.data.is_dimmed else fill_and_ink(pixel)[1]
                if text:
                    draw_text(painter, self.cell_rect(row, column), text, ink, style.face, CENTRE)

    def _number_style(self, block: Array) -> _NumberStyle | None:
        if self.cell.height() < 12 or self.cell.width() < 17:
            return None
        widest_value = -float(np.abs(block).max()) if self.data.scale.signed else 0.88
        return self._fit_number_style(widest_value)

    def _fit_number_style(self, widest_value: float) -> _NumberStyle | None:
        """Returns the most precise and legible style in which a value fits a cell, if any does."""
        precisions = (2, 1, 0) if abs(widest_value) > 3 else (2,)
        for decimals in precisions:
            for style in (
                _NumberStyle(Face.SMALL, decimals, is_abbreviated=False),
                _NumberStyle(Face.TINY, decimals, is_abbreviated=False),
                _NumberStyle(Face.TINY, decimals, is_abbreviated=True),
            ):
                width = text_width(style.format(widest_value), style.face)
                font_size = style.face.value[0]
                if width + 4 <= self.cell.width() and font_size + 3 <= self.cell.height():
                    return style
        return None

    def _paint_masked(self, painter: QPainter, rows: range, columns: range) -> None:
        """Gives a held cell a red corner, and strikes a muted one through."""
        side = min(max(self.cell.height() / 3, 3), 8)
        painter.setBrush(colour("danger"))
        for (row, column), is_muted in self.data.masked.links.items():
            if row in rows and column in columns:
                cell = self.cell_rect(row, column).adjusted(0.5, 0.5, -0.5, -0.5)
                corner = cell.topRight()
                painter.setPen(QPen(colour("card"), 0.6) if side > 3 else Qt.PenStyle.NoPen)
                painter.drawPolygon([corner, corner - QPointF(side, 0), corner + QPointF(0, side)])
                if is_muted:
                    painter.setPen(QPen(colour("danger"), 1.5))
                    painter.drawLine(cell.bottomLeft(), corner)

    def _paint_marks(self, painter: QPainter, marks: Selection) -> None:
        def band(first: QRectF, last: QRectF) -> QRectF:
            rect = first.united(last)
            grow_x = max(0.0, 2 - rect.width() / 2)
            grow_y = max(0.0, 2 - rect.height() / 2)
            return rect.adjusted(-grow_x, -grow_y, grow_x, grow_y)

        end = self.count - 1
        line_width = 2 if self.cell.height() > 8 else 1
        if marks.hovered is not None and marks.hovered <= end:
            row = band(self.cell_rect(marks.hovered, 0), self.cell_rect(marks.hovered, end))
            outline(painter, row, "muted")
        if marks.second is not None and marks.second <= end:
            column = band(self.cell_rect(0, marks.second), self.cell_rect(end, marks.second))
            outline(painter, column, "key", line_width * 0.75, dashed=True)
        if marks.chosen is not None and marks.chosen <= end:
            row = band(self.cell_rect(marks.chosen, 0), self.cell_rect(marks.chosen, end))
            outline(painter, row, "query", line_width)

    def _ticks(self, positions: range, cell_size: float, min_gap: float) -> list[tuple[int, str]]:
        """Returns positions and labels: every token if there is room, or else round numbers."""
        if cell_size >= MIN_LABELLED_CELL_SIZE:
            return [(position, self.data.labels[position]) for position in positions]
        round_steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
        step = next(step for step in round_steps if step * cell_size >= min_gap)
        return [(position, str(position)) for position in positions if position % step == 0]

    def _paint_row_labels(self, painter: QPainter, rows: range, marks: Selection) -> None:
        label_width = self.plot.left() - self.area.left() - 6
        height = self.cell.height()
        labels = dict(self._ticks(rows, height, 26))
        if height < MIN_LABELLED_CELL_SIZE and marks.chosen is not None and marks.chosen in rows:
            # Among the numbers, the chosen row has its word.
            labels = {n: x for n, x in labels.items() if abs(n - marks.chosen) * height >= 12}
            labels[marks.chosen] = self.data.labels[marks.chosen]
        for row, text in labels.items():
            middle = self.cell_rect(row, 0).center().y()
            if self.plot.top() <= middle <= self.plot.bottom():
                rect = QRectF(self.area.left(), middle - 7, label_width, 14)
                is_chosen = row == marks.chosen
                face = Face.SMALL_BOLD if is_chosen else _label_face(height)
                draw_text(painter, rect, text, "query" if is_chosen else "text", face, RIGHT)

    def _paint_column_labels(self, painter: QPainter, columns: range, marks: Selection) -> None:
        width = self.cell.width()
        face = _label_face(self.cell.width())
        is_horizontal = width < MIN_LABELLED_CELL_SIZE or self._labels_fit_horizontally(width)
        label_width = width if width >= MIN_LABELLED_CELL_SIZE else 36
        for column, text in self._ticks(columns, width, 36):
            middle = self.cell_rect(0, column).center().x()
            if not self.plot.left() <= middle <= self.plot.right():
                continue
            ink: Role = "key" if column == marks.second else "text"
            if is_horizontal:
                rect = QRectF(middle - label_width / 2, self.plot.top() - 16, label_width, 15)
                if rect.right() <= self.area.right() + 8:
                    fitting_face = face if text_width(text, face) <= label_width else Face.TINY
                    draw_text(painter, rect, text, ink, fitting_face, CENTRE)
                continue
            painter.save()
            painter.translate(middle, self.plot.top() - 4)
            painter.rotate(-90)
            length = self.plot.top() - self.area.top() - TITLE_HEIGHT - 4
            draw_text(painter, QRectF(0, -7, length, 14), text, ink, face)
            painter.restore()

    def _paint_frame(self, painter: QPainter) -> None:
        area = self.area
        plot = self.plot
        bold = Face.SMALL_BOLD
        title = QRectF(plot.center().x() - 70, area.top(), 140, TITLE_HEIGHT - 2)
        title.moveLeft(max(title.left(), area.left()))
        draw_text(painter, title, tr("keys: attended to"), "key", bold, CENTRE)
        draw_text(
            painter, QRectF(area.left(), plot.top() - 17, 52, 15), tr("queries"), "query", bold
        )
        legend = QRectF(area.left(), plot.bottom() + 5, area.width(), LEGEND_HEIGHT - 5)
        remaining = paint.draw_legend(painter, legend.adjusted(4, 0, 0, 0), self.data.scale)
        for kind in self.data.hidden_kinds():
            remaining = paint.draw_swatch(painter, remaining, kind.fill, kind.legend)
        if self.data.badge:
            for badge in (self.data.badge, tr("masked")):  # the first that fits is drawn
                if text_width(badge, bold) <= remaining.width() - 3:
                    draw_text(
                        painter, remaining.adjusted(0, 0, -3, 0), badge, "danger", bold, RIGHT
                    )
                    break


def _label_face(cell_size: float) -> Face:
    return Face.SMALL if cell_size >= 13 else Face.TINY


def _abbreviate(number: str) -> str:
    return "1" if number == "1.00" else re.sub(r"^(−?)0\.", r"\1.", number)
