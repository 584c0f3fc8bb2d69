"""The attention grid with its axes and legend. For screen and export."""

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
from headscope.widgets.base.scales import Array, Scale, as_image, fill_and_ink, short, squeeze
from headscope.widgets.base.selection import Selection
from headscope.widgets.base.sight import UNSEEN, SightCodes, Unseen, binned, veil
from headscope.widgets.base.theme import Face, Role, colour

LARGEST_CELL = 60
SMALLEST_LABELLED = 10
TITLE = 15
LEGEND = 22
BATCH = 200  # shapes in a call; many more hold up the window, and wake the garbage collector


class MaskedLinks(NamedTuple):
    """The cells that the user holds, cuts or mutes."""

    links: Mapping[tuple[int, int], bool] = {}  # whether each is muted
    describe: Callable[[tuple[int, int]], str] = str


NO_LINKS = MaskedLinks()


@dataclass(frozen=True, eq=False)
class GridData:
    """All that an attention grid shows: its tokens, values, colour scale and unseen cells."""

    labels: Sequence[str]
    values: Array  # [queries, keys]
    scale: Scale
    meaning: str  # what a number is, for the hover text
    sight: SightCodes | None  # none while every cell has its number
    unseen: str = ""  # what stands in the cells of keys that are not seen
    badge: str = ""  # the masks on this head, if any
    is_dimmed: bool = False  # the head does not use these weights as its own
    masked: MaskedLinks = NO_LINKS
    can_drag: bool = False  # the values are the weights in use

    def why_unseen(self, row: int, column: int) -> Unseen | None:
        return None if self.sight is None else UNSEEN.get(self.sight.item(row, column))

    def kinds_unseen(self) -> list[Unseen]:
        """Returns the kinds of unseen cell in the grid, found on its edges, which each reaches."""
        codes = (
            ()
            if self.sight is None
            else np.unique([self.sight[0], self.sight[-1], self.sight[:, 0]])
        )
        return [UNSEEN[int(code)] for code in codes if code]


class GridFigure:
    """The grid laid out in `area`, magnified by `zoom` and scrolled by `offset`."""

    def __init__(
        self, data: GridData, area: QRectF, zoom: float = 1, longest_label: float = 62
    ) -> None:
        self.data = data
        self.area = area
        self.offset = QPointF()
        self.count = count = len(data.labels)
        self._widest = max(text_width(label, Face.SMALL_BOLD) for label in set(data.labels))
        left = max(min(self._widest, longest_label), 44) + 7
        width = min(area.width() - left - 3, count * LARGEST_CELL)
        level = self._fits_level(width / count) or width / count * zoom < SMALLEST_LABELLED
        top = TITLE + (16 if level else min(self._widest, longest_label - 14) + 5)
        height = min(area.height() - top - LEGEND - 2, width)
        self.plot = QRectF(area.x() + left, area.y() + top, max(width, 1), max(height, 1))
        self.largest_zoom = max(1.0, count * LARGEST_CELL / self.plot.width())
        self.cell = self.plot.size() * min(zoom, self.largest_zoom) / count

    @classmethod
    def with_side(cls, data: GridData, side: float) -> "GridFigure":
        """Returns a square grid of this size, with room for long labels."""
        longest = 160
        area = QRectF(0, 0, side + 53, side + 2 * longest)
        area.setWidth(cls(data, area, longest_label=longest).plot.left() + side + 3)
        figure = cls(data, area, longest_label=longest)
        figure.area = QRectF(0, 0, max(area.width(), 340), figure.plot.bottom() + LEGEND)
        return figure

    @property
    def overflow(self) -> QSizeF:
        return self.cell * self.count - self.plot.size()

    @property
    def has_numbers(self) -> bool:
        """Whether the cells are large enough to have their numbers written in them."""
        return self._style_for(self.data.values) is not None

    def cell_rect(self, row: int, column: int) -> QRectF:
        corner = QPointF(column * self.cell.width(), row * self.cell.height())
        return QRectF(self.plot.topLeft() - self.offset + corner, self.cell)

    def cell_at(self, point: QPointF) -> tuple[int, int] | None:
        """Returns the row and column at a point, or None. On a row's label, the column is -1."""
        plot = self.plot
        if not (plot.top() <= point.y() < plot.bottom() and point.x() < plot.right()):
            return None
        inside = point - plot.topLeft() + self.offset
        row = min(int(inside.y() / self.cell.height()), self.count - 1)
        column = min(int(inside.x() / self.cell.width()), self.count - 1)
        return row, column if point.x() >= plot.left() else -1

    def paint(self, painter: QPainter, marks: Selection, *, vector: bool = False) -> None:
        rows = self._visible(self.offset.y(), self.plot.height(), self.cell.height())
        columns = self._visible(self.offset.x(), self.plot.width(), self.cell.width())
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

    def _fits_level(self, cell_width: float) -> bool:
        """Whether the keys' labels can lie flat. Bold ones may be cut a little."""
        return self._widest <= cell_width * 1.2

    def _visible(self, offset: float, room: float, cell: float) -> range:
        return range(int(offset / cell), min(self.count, math.ceil((offset + room) / cell)))

    def _block(self, rows: range, columns: range) -> Array:
        return self.data.values[rows.start : rows.stop, columns.start : columns.stop]

    def _paint_cells(self, painter: QPainter, rows: range, columns: range) -> None:
        pixels = self.data.scale.pixels(self._block(rows, columns)).tolist()
        gap = 1 if self.cell.height() >= 20 else 0.5
        for row, its in zip(rows, pixels, strict=True):
            for column, pixel in zip(columns, its, strict=True):
                rect = self.cell_rect(row, column).adjusted(gap, gap, -gap, -gap)
                unseen = self.data.why_unseen(row, column)
                painter.fillRect(rect, colour(unseen.fill) if unseen else fill_and_ink(pixel)[0])

    def _paint_runs(self, painter: QPainter) -> None:
        """Paints the cells as shapes, merging neighbours of one colour to keep the file small."""
        pixels = self.data.scale.pixels(self.data.values)
        if self.data.sight is not None:
            veil(pixels, self.data.sight)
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
            its = boxes[fills == pixel]
            for start in range(0, len(its), BATCH):
                painter.drawRects([QRectF(*box) for box in its[start : start + BATCH].tolist()])
        painter.restore()

    def _paint_image(self, painter: QPainter, rows: range, columns: range) -> None:
        target = self.cell_rect(rows[0], columns[0]).united(self.cell_rect(rows[-1], columns[-1]))
        size = (target.size() * painter.device().devicePixelRatioF()).toSize()
        block = squeeze(self._block(rows, columns), max(size.height(), 1), axis=0)
        block = squeeze(block, max(size.width(), 1), axis=1)
        pixels = self.data.scale.pixels(block)
        if self.data.sight is not None:
            sight = self.data.sight[rows.start : rows.stop, columns.start : columns.stop]
            veil(pixels, binned(sight, *block.shape))
        painter.drawImage(target, as_image(pixels))

    def _paint_numbers(self, painter: QPainter, rows: range, columns: range) -> None:
        block = self._block(rows, columns)
        if (style := self._style_for(block)) is None:
            return
        face, places, bare = style
        pixels = self.data.scale.pixels(block).tolist()
        for row, values, shades in zip(rows, block.tolist(), pixels, strict=True):
            for column, value, pixel in zip(columns, values, shades, strict=True):
                ink: Role | QColor
                if self.data.why_unseen(row, column):
                    text = self.data.unseen
                    ink = "muted"
                else:
                    text = _trimmed(short(value, places)) if bare else short(value, places)
                    ink = "text" if self.data.is_dimmed else fill_and_ink(pixel)[1]
                if text:
                    draw_text(painter, self.cell_rect(row, column), text, ink, face, CENTRE)

    def _style_for(self, block: Array) -> tuple[Face, int, bool] | None:
        if self.cell.height() < 12 or self.cell.width() < 17:
            return None
        return self._number_style(-float(np.abs(block).max()) if self.data.scale.signed else 0.88)

    def _number_style(self, longest: float) -> tuple[Face, int, bool] | None:
        """The most legible font and precision that fit a cell, and whether 0.75 is cut to .75."""
        for places in (2, 1, 0) if abs(longest) > 3 else (2,):
            for face, bare in ((Face.SMALL, False), (Face.TINY, False), (Face.TINY, True)):
                text = _trimmed(short(longest, places)) if bare else short(longest, places)
                if (
                    text_width(text, face) + 4 <= self.cell.width()
                    and face.value[0] + 3 <= self.cell.height()
                ):
                    return face, places, bare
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
            grow_x, grow_y = (max(0.0, 2 - side / 2) for side in (rect.width(), rect.height()))
            return rect.adjusted(-grow_x, -grow_y, grow_x, grow_y)

        end = self.count - 1
        weight = 2 if self.cell.height() > 8 else 1
        if (n := marks.hovered) is not None and n <= end:
            outline(painter, band(self.cell_rect(n, 0), self.cell_rect(n, end)), "muted")
        if (n := marks.second) is not None and n <= end:
            column = band(self.cell_rect(0, n), self.cell_rect(end, n))
            outline(painter, column, "key", weight * 0.75, dashed=True)
        if (n := marks.chosen) is not None and n <= end:
            outline(painter, band(self.cell_rect(n, 0), self.cell_rect(n, end)), "query", weight)

    def _ticks(self, tokens: range, cell: float, apart: float) -> list[tuple[int, str]]:
        """Every token's label if there is room, and otherwise round positions."""
        if cell >= SMALLEST_LABELLED:
            return [(n, self.data.labels[n]) for n in tokens]
        step = next(s * 10**k for k in range(9) for s in (1, 2, 5) if s * 10**k * cell >= apart)
        return [(n, str(n)) for n in tokens if n % step == 0]

    def _paint_row_labels(self, painter: QPainter, rows: range, marks: Selection) -> None:
        room = self.plot.left() - self.area.left() - 6
        for row, text in self._ticks(rows, self.cell.height(), 26):
            middle = self.cell_rect(row, 0).center().y()
            if self.plot.top() <= middle <= self.plot.bottom():
                rect = QRectF(self.area.left(), middle - 7, room, 14)
                chosen = row == marks.chosen
                face = Face.SMALL_BOLD if chosen else _label_face(self.cell.height())
                draw_text(painter, rect, text, "query" if chosen else "text", face, RIGHT)

    def _paint_column_labels(self, painter: QPainter, columns: range, marks: Selection) -> None:
        width = self.cell.width()
        face = _label_face(self.cell.width())
        level = width < SMALLEST_LABELLED or self._fits_level(width)
        room = width if width >= SMALLEST_LABELLED else 36
        for column, text in self._ticks(columns, width, 36):
            middle = self.cell_rect(0, column).center().x()
            if not self.plot.left() <= middle <= self.plot.right():
                continue
            ink: Role = "key" if column == marks.second else "text"
            if level:
                rect = QRectF(middle - room / 2, self.plot.top() - 16, room, 15)
                if rect.right() <= self.area.right() + 8:
                    fitting = face if text_width(text, face) <= room else Face.TINY
                    draw_text(painter, rect, text, ink, fitting, CENTRE)
                continue
            painter.save()
            painter.translate(middle, self.plot.top() - 4)
            painter.rotate(-90)
            length = self.plot.top() - self.area.top() - TITLE - 4
            draw_text(painter, QRectF(0, -7, length, 14), text, ink, face)
            painter.restore()

    def _paint_frame(self, painter: QPainter) -> None:
        area = self.area
        plot = self.plot
        bold = Face.SMALL_BOLD
        title = QRectF(plot.center().x() - 70, area.top(), 140, TITLE - 2)
        title.moveLeft(max(title.left(), area.left()))
        draw_text(painter, title, tr("keys: attended to"), "key", bold, CENTRE)
        draw_text(
            painter, QRectF(area.left(), plot.top() - 17, 52, 15), tr("queries"), "query", bold
        )
        line = QRectF(area.left(), plot.bottom() + 5, area.width(), LEGEND - 5)
        rest = paint.draw_legend(painter, line.adjusted(4, 0, 0, 0), self.data.scale)
        for unseen in self.data.kinds_unseen():
            rest = paint.draw_swatch(painter, rest, unseen.fill, unseen.legend)
        badges = self.data.badge, tr("masked") if self.data.badge else "", ""
        fitting = next(x for x in badges if not x or text_width(x, bold) <= rest.width() - 3)
        draw_text(painter, rest.adjusted(0, 0, -3, 0), fitting, "danger", bold, RIGHT)


def _label_face(room: float) -> Face:
    return Face.SMALL if room >= 13 else Face.TINY


def _trimmed(number: str) -> str:
    return "1" if number == "1.00" else re.sub(r"^(−?)0\.", r"\1.", number)
