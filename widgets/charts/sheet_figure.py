"""The figure of small labelled tables of numbers, laid out as a product of matrices."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QPainter

from headscope.language import with_minus_sign
from headscope.widgets.base.paint import CENTRE, RIGHT, draw_text, fill_rounded, outline, text_width
from headscope.widgets.base.theme import Face, Role, colour

ROW_HEIGHT = 21
TITLE_HEIGHT = 18
HEADER_HEIGHT = 16
HORIZONTAL_GAP = 14  # pixels between two tables
VERTICAL_GAP = 9  # pixels between two tables
MIN_CELL_WIDTH = 34
MAX_LABEL_WIDTH = 92
LABEL = -1  # the row index of the column labels, and the column index of the row labels
MAX_DECIMALS = 4
MAX_DIGITS = 6
MAX_CELL_PADDING = QSizeF(18, 9)  # what a cell gains, at most, where there is room


class Cell(NamedTuple):
    """A number or a label of a table."""

    table: str
    row: int
    column: int


@dataclass(frozen=True, eq=False)
class NumberTable:
    """One table, and where it goes. Tables in one slot have the same columns, one above another."""

    name: str
    title: str
    rows: Sequence[str]
    columns: Sequence[str]
    values: NDArray[np.floating]
    ink: Role
    band: int  # its row in the sheet's grid of tables
    slot: int  # its column in that grid
    is_editable: bool = False
    shows_rows: bool = False  # the rows' labels are drawn
    is_wide: bool = False  # it has columns of its own, and may reach into later slots
    chosen_row: int | None = None

    @cached_property
    def largest(self) -> float:
        return float(np.abs(self.values).max(initial=0))

    @cached_property
    def places(self) -> int:
        """The fewest decimals that show every number exactly, up to a limit."""
        values = self.values.astype(float)
        integer_digits = len(f"{self.largest:.0f}")
        max_decimals = max(0, min(MAX_DECIMALS, MAX_DIGITS - integer_digits))
        exact_decimals = (
            n for n in range(max_decimals) if np.allclose(values, values.round(n), 1e-6, 1e-6)
        )
        return next(exact_decimals, max_decimals)

    def written(self, value: float) -> str:
        if abs(value) >= 1e7:
            return with_minus_sign(f"{value:.2g}")
        decimals = 0 if value.is_integer() else self.places
        return with_minus_sign(f"{value:z.{decimals}f}")

    @cached_property
    def number_width(self) -> float:
        lowest = float(self.values.min(initial=0))
        # Nudged off any whole number, so that they are written with their decimals.
        extremes = lowest * (1 + 1e-9), self.largest * (1 + 1e-9)
        widths = (text_width(self.written(value), Face.SMALL) + 9 for value in extremes)
        return max(MIN_CELL_WIDTH, *widths)


@dataclass(frozen=True, eq=False)
class SheetData:
    """All that a sheet shows."""

    tables: Sequence[NumberTable]
    describe: Callable[[Cell], str] = str
    # The cells that a cell's number was computed from.
    made_from: Callable[[Cell], Collection[Cell]] = lambda cell: ()

    def table(self, name: str) -> NumberTable | None:
        return next((table for table in self.tables if table.name == name), None)

    def has(self, cell: Cell) -> bool:
        if (table := self.table(cell.table)) is None:
            return False
        if (cell.row, cell.column) == (LABEL, LABEL):
            return False
        first_column = LABEL if table.shows_rows else 0
        has_row = LABEL <= cell.row < len(table.rows)
        return has_row and first_column <= cell.column < len(table.columns)


class _TableLayout(NamedTuple):
    """Where a table's numbers are."""

    table: NumberTable
    edges: list[float]  # the left of each column, and then the right of the last
    top: float
    label_width: float


class SheetFigure:
    """Lays out and paints the tables. The paddings are added to each cell's minimum size."""

    def __init__(self, data: SheetData, padding_x: int = 0, padding_y: int = 0) -> None:
        self.data = data
        self._layouts: dict[str, _TableLayout] = {}
        self._row_height = ROW_HEIGHT + padding_y
        band_tops = {}
        bottom = -float(VERTICAL_GAP)
        for band in sorted({table.band for table in data.tables}):
            band_tops[band] = bottom + VERTICAL_GAP + TITLE_HEIGHT + HEADER_HEIGHT
            n_rows = max(len(table.rows) for table in data.tables if table.band == band)
            bottom = band_tops[band] + self._row_height * n_rows
        left = 0.0
        right = 0.0
        for slot in sorted({table.slot for table in data.tables}):
            tables = [table for table in data.tables if table.slot == slot]
            # Labels need no room of their own where they can lie in an empty slot.
            crowded = (table for table in tables if slot == 0 or self._has_left_neighbour(table))
            left += max(map(_label_width, crowded), default=0)
            aligned = [table for table in tables if not table.is_wide]
            shared_widths = _column_widths(aligned or tables[:1], padding_x)
            for table in tables:
                widths = _column_widths([table], padding_x) if table.is_wide else shared_widths
                edges = list(accumulate(widths, initial=left))
                label_width = min(_label_width(table), left)
                top = band_tops[table.band]
                self._layouts[table.name] = _TableLayout(table, edges, top, label_width)
                right = max(right, edges[-1], left + text_width(table.title, Face.BOLD))
            title_widths = (text_width(table.title, Face.BOLD) for table in aligned)
            left += max(sum(shared_widths), *title_widths, 0) + HORIZONTAL_GAP + padding_x
        self.size = QSizeF(right + 2, bottom + 2)

    @classmethod
    def filling(cls, data: SheetData, available: QSizeF) -> "SheetFigure":
        """Returns the figure with cells as large as fit in the available size, within limits."""
        min_size = cls(data).size
        growth = cls(data, 1, 1).size - min_size  # for one pixel of padding
        spare = available - min_size
        fitting_x = spare.width() // max(growth.width(), 1)
        fitting_y = spare.height() // max(growth.height(), 1)
        padding_x = max(int(min(fitting_x, MAX_CELL_PADDING.width())), 0)
        padding_y = max(int(min(fitting_y, MAX_CELL_PADDING.height())), 0)
        figure = cls(data, padding_x, padding_y)
        is_too_wide = figure.size.width() > max(available.width(), min_size.width())
        return cls(data, 0, padding_y) if is_too_wide else figure

    def _has_left_neighbour(self, table: NumberTable) -> bool:
        return any(
            (other.band, other.slot + 1) == (table.band, table.slot) for other in self.data.tables
        )

    def rect(self, cell: Cell) -> QRectF:
        _, edges, top, label_width = self._layouts[cell.table]
        y = top + cell.row * self._row_height
        height = self._row_height
        if cell.row == LABEL:
            y = top - HEADER_HEIGHT
            height = HEADER_HEIGHT
        if cell.column == LABEL:
            return QRectF(edges[0] - label_width, y, label_width, height)
        return QRectF(edges[cell.column], y, edges[cell.column + 1] - edges[cell.column], height)

    def cell_at(self, point: QPointF) -> Cell | None:
        for table, edges, top, label_width in self._layouts.values():
            if edges[0] - label_width <= point.x() < edges[-1] and point.y() >= top - HEADER_HEIGHT:
                row = math.floor((point.y() - top) / self._row_height)
                cell = Cell(table.name, row, bisect_right(edges, point.x()) - 1)
                if self.data.has(cell):
                    return cell
        return None

    def next_cell(self, cell: Cell, across: int, down: int) -> Cell:
        """Returns the first cell that lies in a direction, in any table, or else this one."""
        step = QPointF(across, down) * 7
        point = self.rect(cell).center() + step
        bounds = QRectF(QPointF(), self.size)
        while bounds.contains(point):
            other = self.cell_at(point)
            if other and other != cell:
                return other
            point += step
        return cell

    def paint(self, painter: QPainter, visible: QRectF, marked: Cell | None = None) -> None:
        """Paints the visible part, and outlines the marked cell and those it was computed from."""
        for layout in self._layouts.values():
            self._paint_table(painter, layout, visible)
        if marked:
            for cell in self.data.made_from(marked):
                rect = self.rect(cell)
                if visible.intersects(rect):
                    outline(painter, rect.adjusted(1, 1, -1, -1), "text", 1.2)
            outline(painter, self.rect(marked).adjusted(1, 1, -1, -1), "text", 2)

    def _paint_table(self, painter: QPainter, layout: _TableLayout, visible: QRectF) -> None:
        table, edges, top, _ = layout
        title_width = text_width(table.title, Face.BOLD) + 2
        title_rect = QRectF(edges[0], top - HEADER_HEIGHT - TITLE_HEIGHT, title_width, TITLE_HEIGHT)
        title_ink: Role = "text" if table.ink == "muted" else table.ink
        draw_text(painter, title_rect, table.title, title_ink, Face.BOLD)
        first_row = max(int((visible.top() - top) // self._row_height), 0)
        end_row = min(int((visible.bottom() - top) // self._row_height) + 1, len(table.rows))
        rows = range(first_row, end_row)
        first_column = max(bisect_right(edges, visible.left()) - 1, 0)
        end_column = min(bisect_left(edges, visible.right()), len(table.columns))
        columns = range(first_column, end_column)
        for column in columns:
            rect = self.rect(Cell(table.name, LABEL, column))
            draw_text(painter, rect, table.columns[column], "muted", Face.SMALL, CENTRE)
        for row in rows:
            if table.shows_rows:
                rect = self.rect(Cell(table.name, row, LABEL)).adjusted(0, 0, -5, 0)
                is_chosen = row == table.chosen_row
                face = Face.SMALL_BOLD if is_chosen else Face.SMALL
                ink: Role = "query" if is_chosen else "muted"
                draw_text(painter, rect, table.rows[row], ink, face, RIGHT)
            for column in columns:
                self._paint_number(painter, table, Cell(table.name, row, column))

    def _paint_number(self, painter: QPainter, table: NumberTable, cell: Cell) -> None:
        """Paints a number on a tint that shows its magnitude. An editable one has a frame."""
        value = float(table.values[cell.row, cell.column])
        rect = self.rect(cell).adjusted(1, 1, -1, -1)
        tint = QColor(colour("negative" if value < 0 else table.ink))
        tint.setAlphaF(0.04 + 0.26 * abs(value) / table.largest if abs(value) > 0 else 0.04)
        fill_rounded(painter, rect, tint)
        if table.is_editable:
            painter.setOpacity(0.5)
            outline(painter, rect.adjusted(0.5, 0.5, -0.5, -0.5), "muted")
            painter.setOpacity(1)
        draw_text(
            painter, rect, table.written(value), "text" if value else "muted", Face.SMALL, CENTRE
        )


def _label_width(table: NumberTable) -> float:
    widths = (text_width(label, Face.SMALL_BOLD) for label in set(table.rows))
    return min(max(widths, default=0), MAX_LABEL_WIDTH) + 7 if table.shows_rows else 0


def _column_widths(tables: Sequence[NumberTable], padding: int) -> list[float]:
    number_width = max(table.number_width for table in tables)
    label_widths = (
        min(text_width(label, Face.SMALL), MAX_LABEL_WIDTH) + 6 for label in tables[0].columns
    )
    return [math.ceil(max(number_width, label_width)) + padding for label_width in label_widths]
