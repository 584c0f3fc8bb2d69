"""A table of numbers as coloured cells. For screen and export."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainter

from headscope.widgets.base.paint import CENTRE, RIGHT, draw_badge, draw_text, outline, text_width
from headscope.widgets.base.scales import Array, Scale, fill_and_ink, short
from headscope.widgets.base.theme import Face, colour

Cell: TypeAlias = tuple[int, int]

LEFT = 29
WIDEST_LEFT = 100
GAP = 2
APART = 8
SMALLEST = QSizeF(18, 13)
LARGEST = QSizeF(60, 44)


@dataclass(frozen=True, eq=False)
class HeatData:
    """All that a heatmap shows: its values, their colour scale, its labels and its marks."""

    values: Array  # NaN is not known yet
    scale: Scale
    rows: Sequence[str]
    columns: Sequence[str]
    describe: Callable[[Cell], str]
    last_apart: bool = False  # the last column is of another kind
    absent: frozenset[int] = frozenset()  # columns that have no numbers
    badges: Mapping[Cell, str] = field(default_factory=dict)


class HeatFigure:
    """Lays out and paints a heatmap's cells and labels."""

    def __init__(self, data: HeatData, room: QSizeF) -> None:
        self.data = data
        (rows, columns) = data.values.shape
        longest = max(text_width(label, Face.SMALL) for label in data.rows)
        self.left = min(max(LEFT, longest // 1 + 6), WIDEST_LEFT)
        width = (room.width() - self.left - APART * data.last_apart) // columns
        width = min(max(width, SMALLEST.width()), LARGEST.width())
        widest = max(text_width(label, Face.SMALL) for label in data.columns)
        self._level = widest <= width + 2 * APART * data.last_apart
        self.top = 16 if self._level else min(widest, 58) + 6
        height = (room.height() - self.top) // rows
        self.pitch = QSizeF(
            width, min(max(height, SMALLEST.height()), LARGEST.height(), width * 1.4 // 1)
        )
        corner = self.cell_rect((rows - 1, columns - 1)).bottomRight()
        self.size = QSizeF(corner.x() + GAP, corner.y() + GAP)

    def cell_rect(self, cell: Cell) -> QRectF:
        apart = APART * (self.data.last_apart and cell[1] == len(self.data.columns) - 1)
        x = self.left + cell[1] * self.pitch.width() + apart
        y = self.top + cell[0] * self.pitch.height()
        return QRectF(QPointF(x, y), self.pitch - QSizeF(GAP, GAP))

    def cell_at(self, point: QPointF) -> Cell | None:
        rows, columns = self.data.values.shape
        row = int((point.y() - self.top) // self.pitch.height())
        column = min(int((point.x() - self.left) // self.pitch.width()), columns - 1)
        return (
            (row, column)
            if 0 <= row < rows and column >= 0 and point.x() < self.size.width()
            else None
        )

    def paint(self, painter: QPainter, seen: QRectF) -> None:
        data = self.data
        width = self.pitch.width()
        first = max(0, int((seen.left() - self.left - APART) // width))
        columns = range(first, min(len(data.columns), int(seen.right() // width) + 1))
        values = data.values[:, columns.start : columns.stop]
        pixels = data.scale.pixels(np.nan_to_num(values)).tolist()
        for row, label in enumerate(data.rows):
            line = self.cell_rect((row, 0))
            draw_text(
                painter,
                QRectF(0, line.y(), self.left - 4, line.height()),
                label,
                "muted",
                self._face,
                RIGHT,
            )
            for column, value, pixel in zip(
                columns, values[row].tolist(), pixels[row], strict=True
            ):
                self._paint_cell(painter, (row, column), value, pixel)
        for column in columns:
            self._paint_title(painter, self.cell_rect((0, column)), data.columns[column])

    @property
    def _face(self) -> Face:
        return Face.SMALL if self.pitch.height() >= 15 and self.pitch.width() >= 32 else Face.TINY

    def _paint_cell(self, painter: QPainter, cell: Cell, value: float, pixel: int) -> None:
        rect = self.cell_rect(cell)
        (fill, ink) = fill_and_ink(pixel)
        if cell[1] in self.data.absent:
            painter.fillRect(rect, colour("differs"))
            draw_text(painter, rect, "–", "muted", self._face, CENTRE)
        elif np.isnan(value):
            outline(painter, rect.adjusted(0.5, 0.5, -0.5, -0.5), "border", dashed=True)
        else:
            painter.fillRect(rect, fill)
            limit = self.data.scale.limit
            text = short(value, 1 if limit > 1 else 2)
            if (
                abs(value) >= max(0.005, limit / 20)
                and text_width(text, self._face) <= rect.width() + 1
            ):
                draw_text(painter, rect, text, ink, self._face, CENTRE)
        if badge := self.data.badges.get(cell):
            draw_badge(painter, rect, badge)

    def _paint_title(self, painter: QPainter, cell: QRectF, title: str) -> None:
        if self._level:
            rect = QRectF(cell.x() - APART, 0, cell.width() + 2 * APART, self.top - 3)
            draw_text(painter, rect, title, "muted", Face.SMALL, CENTRE)
            return
        painter.save()
        painter.translate(cell.center().x(), self.top - 4)
        painter.rotate(-90)
        draw_text(painter, QRectF(0, -7, self.top - 4, 14), title, "text", Face.SMALL)
        painter.restore()
