"""The figure of a heatmap: a table of numbers as coloured cells."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainter

from headscope.widgets.base.paint import CENTRE, RIGHT, draw_badge, draw_text, outline, text_width
from headscope.widgets.base.scales import Array, Scale, fill_and_ink, format_short, whole_percent
from headscope.widgets.base.theme import Face, colour

Cell: TypeAlias = tuple[int, int]  # a row and a column

MIN_LEFT_MARGIN = 29
MAX_LEFT_MARGIN = 100
GAP = 2
LAST_COLUMN_GAP = 8
MIN_PITCH = QSizeF(18, 13)  # the pitch is a cell's size, including the gap after it
MAX_PITCH = QSizeF(60, 44)


@dataclass(frozen=True, eq=False)
class HeatData:
    """All that a heatmap shows: its values, their colour scale, its labels and its marks."""

    values: Array  # NaN where the value is not known yet
    scale: Scale
    rows: Sequence[str]
    columns: Sequence[str]
    describe: Callable[[Cell], str]
    last_apart: bool = False  # the last column is of another kind, so a gap sets it off
    absent: frozenset[int] = frozenset()  # columns that have no numbers
    badges: Mapping[Cell, str] = field(default_factory=dict)
    rises: bool = True  # the first row is at the bottom, as the first layer is everywhere
    in_percent: bool = False

    def place_of(self, row: int) -> int:
        """Turns a row into its place from the top, and such a place back into its row."""
        return len(self.rows) - 1 - row if self.rises else row


class HeatFigure:
    """Lays out and paints a heatmap's cells and labels."""

    def __init__(self, data: HeatData, available: QSizeF) -> None:
        self.data = data
        n_rows, n_columns = data.values.shape
        row_label_width = max(text_width(label, Face.SMALL) for label in data.rows)
        self.left = min(max(MIN_LEFT_MARGIN, row_label_width // 1 + 6), MAX_LEFT_MARGIN)
        last_gap = LAST_COLUMN_GAP if data.last_apart else 0
        width = (available.width() - self.left - last_gap) // n_columns
        width = min(max(width, MIN_PITCH.width()), MAX_PITCH.width())
        title_width = max(text_width(label, Face.SMALL) for label in data.columns)
        self._has_horizontal_titles = title_width <= width + 2 * last_gap
        self.top = 16 if self._has_horizontal_titles else min(title_width, 58) + 6
        height = (available.height() - self.top) // n_rows
        height = min(max(height, MIN_PITCH.height()), MAX_PITCH.height(), width * 1.4 // 1)
        self.pitch = QSizeF(width, height)
        corner = self.cell_rect((data.place_of(n_rows - 1), n_columns - 1)).bottomRight()
        self.size = QSizeF(corner.x() + GAP, corner.y() + GAP)

    def cell_rect(self, cell: Cell) -> QRectF:
        row, column = cell
        x = self.left + column * self.pitch.width()
        if self.data.last_apart and column == len(self.data.columns) - 1:
            x += LAST_COLUMN_GAP
        y = self.top + self.data.place_of(row) * self.pitch.height()
        return QRectF(QPointF(x, y), self.pitch - QSizeF(GAP, GAP))

    def cell_at(self, point: QPointF) -> Cell | None:
        n_rows, n_columns = self.data.values.shape
        row = self.data.place_of(int((point.y() - self.top) // self.pitch.height()))
        column = min(int((point.x() - self.left) // self.pitch.width()), n_columns - 1)
        is_inside = 0 <= row < n_rows and column >= 0 and point.x() < self.size.width()
        return (row, column) if is_inside else None

    def paint(self, painter: QPainter, visible: QRectF) -> None:
        data = self.data
        width = self.pitch.width()
        first = max(0, int((visible.left() - self.left - LAST_COLUMN_GAP) // width))
        columns = range(first, min(len(data.columns), int(visible.right() // width) + 1))
        values = data.values[:, columns.start : columns.stop]
        pixels = data.scale.pixels(np.nan_to_num(values)).tolist()
        for row, label in enumerate(data.rows):
            first_cell = self.cell_rect((row, 0))
            label_rect = QRectF(0, first_cell.y(), self.left - 4, first_cell.height())
            draw_text(painter, label_rect, label, "muted", self._face, RIGHT)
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
        fill, ink = fill_and_ink(pixel)
        _, column = cell
        if column in self.data.absent:
            painter.fillRect(rect, colour("differs"))
            draw_text(painter, rect, "–", "muted", self._face, CENTRE)
        elif np.isnan(value):
            outline(painter, rect.adjusted(0.5, 0.5, -0.5, -0.5), "border", dashed=True)
        else:
            painter.fillRect(rect, fill)
            limit = self.data.scale.limit
            text = (
                whole_percent(value)
                if self.data.in_percent
                else format_short(value, 1 if limit > 1 else 2)
            )
            is_significant = abs(value) >= max(0.005, limit / 20)
            if is_significant and text_width(text, self._face) <= rect.width() + 1:
                draw_text(painter, rect, text, ink, self._face, CENTRE)
        if badge := self.data.badges.get(cell):
            draw_badge(painter, rect, badge)

    def _paint_title(self, painter: QPainter, cell: QRectF, title: str) -> None:
        if self._has_horizontal_titles:
            rect = QRectF(
                cell.x() - LAST_COLUMN_GAP, 0, cell.width() + 2 * LAST_COLUMN_GAP, self.top - 3
            )
            draw_text(painter, rect, title, "muted", Face.SMALL, CENTRE)
            return
        painter.save()
        painter.translate(cell.center().x(), self.top - 4)
        painter.rotate(-90)
        draw_text(painter, QRectF(0, -7, self.top - 4, 14), title, "text", Face.SMALL)
        painter.restore()
