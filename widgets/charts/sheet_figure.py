"""Small labelled tables of numbers, laid out as a product of matrices. For screen and export."""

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

from headscope.widgets.base.paint import CENTRE, RIGHT, draw_text, fill_rounded, outline, text_width
from headscope.widgets.base.theme import Face, Role, colour

ROW = 21
TITLE = 18
HEADER = 16
BETWEEN = 14  # pixels between two tables
BELOW = 9  # pixels between two tables
NARROWEST = 34
WIDEST_LABEL = 92
LABEL = -1  # the row of a column's name, and the column of a row's
MOST_PLACES = 4
MOST_DIGITS = 6
MOST_SPARE = QSizeF(18, 9)  # what a cell gains, at most, where there is room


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
    band: int
    slot: int
    is_editable: bool = False
    shows_rows: bool = False  # the rows' labels are drawn
    is_wide: bool = False  # it has columns of its own, and may reach into later slots
    chosen_row: int | None = None

    @cached_property
    def largest(self) -> float:
        return float(np.abs(self.values).max(initial=0))

    @cached_property
    def places(self) -> int:
        """The fewest decimals that show every number, up to a limit."""
        values = self.values.astype(float)
        whole = len(f"{self.largest:.0f}")
        most = max(0, min(MOST_PLACES, MOST_DIGITS - whole))
        exact = (n for n in range(most) if np.allclose(values, values.round(n), 1e-6, 1e-6))
        return next(exact, most)

    def written(self, value: float) -> str:
        if abs(value) >= 1e7:
            return f"{value:.2g}".replace("-", "−")
        return f"{value:z.{0 if value.is_integer() else self.places}f}".replace("-", "−")

    @cached_property
    def number_width(self) -> float:
        lowest = float(self.values.min(initial=0))
        ends = lowest * (1 + 1e-9), self.largest * (1 + 1e-9)  # which writes them with decimals
        return max(NARROWEST, *(text_width(self.written(x), Face.SMALL) + 9 for x in ends))


@dataclass(frozen=True, eq=False)
class SheetData:
    """All that a sheet shows."""

    tables: Sequence[NumberTable]
    describe: Callable[[Cell], str] = str
    made_from: Callable[[Cell], Collection[Cell]] = lambda cell: ()

    def table(self, name: str) -> NumberTable | None:
        return next((each for each in self.tables if each.name == name), None)

    def has(self, cell: Cell) -> bool:
        if (table := self.table(cell.table)) is None:
            return False
        is_row = -1 <= cell.row < len(table.rows) and (cell.column, cell.row) != (LABEL, LABEL)
        return is_row and -table.shows_rows <= cell.column < len(table.columns)


class _Placed(NamedTuple):
    """Where a table's numbers are."""

    table: NumberTable
    edges: list[float]  # the left of each column, and then the right of the last
    top: float
    label_width: float


class SheetFigure:
    """The tables, laid out with `spare` pixels more than the least in each cell."""

    def __init__(self, data: SheetData, spare: tuple[int, int] = (0, 0)) -> None:
        self.data = data
        self._placed = dict[str, _Placed]()
        self._row = ROW + spare[1]
        tops = {}
        bottom = -float(BELOW)
        for band in sorted({each.band for each in data.tables}):
            tops[band] = bottom + BELOW + TITLE + HEADER
            bottom = tops[band] + self._row * max(
                len(x.rows) for x in data.tables if x.band == band
            )
        left = right = 0.0
        for slot in sorted({each.slot for each in data.tables}):
            own = [each for each in data.tables if each.slot == slot]
            # Labels need no room of their own where they can lie in an empty slot.
            crowded = (x for x in own if not slot or self._has_left_neighbour(x))
            left += max(map(_label_width, crowded), default=0)
            shared = _widths([each for each in own if not each.is_wide] or own[:1], spare[0])
            for table in own:
                edges = [
                    *accumulate(
                        _widths([table], spare[0]) if table.is_wide else shared, initial=left
                    )
                ]
                labels = min(_label_width(table), left)
                self._placed[table.name] = _Placed(table, edges, tops[table.band], labels)
                right = max(right, edges[-1], left + text_width(table.title, Face.BOLD))
            titles = (text_width(x.title, Face.BOLD) for x in own if not x.is_wide)
            left += max(sum(shared), *titles, 0) + BETWEEN + spare[0]
        self.size = QSizeF(right + 2, bottom + 2)

    @classmethod
    def filling(cls, data: SheetData, room: QSizeF) -> "SheetFigure":
        """Returns the figure with cells as large as fit in some room, within limits."""
        least = cls(data).size
        grown = cls(data, (1, 1)).size
        left = room - least
        each = grown - least
        across = min(left.width() // max(each.width(), 1), MOST_SPARE.width())
        down = min(left.height() // max(each.height(), 1), MOST_SPARE.height())
        figure = cls(data, (max(int(across), 0), max(int(down), 0)))
        is_too_wide = figure.size.width() > max(room.width(), least.width())
        return cls(data, (0, figure._row - ROW)) if is_too_wide else figure

    def _has_left_neighbour(self, table: NumberTable) -> bool:
        return any((x.band, x.slot + 1) == (table.band, table.slot) for x in self.data.tables)

    def rect(self, cell: Cell) -> QRectF:
        _, edges, top, labels = self._placed[cell.table]
        y = top + cell.row * self._row
        height = self._row
        if cell.row == LABEL:
            y = top - HEADER
            height = HEADER
        if cell.column == LABEL:
            return QRectF(edges[0] - labels, y, labels, height)
        return QRectF(edges[cell.column], y, edges[cell.column + 1] - edges[cell.column], height)

    def cell_at(self, point: QPointF) -> Cell | None:
        for table, edges, top, labels in self._placed.values():
            if edges[0] - labels <= point.x() < edges[-1] and point.y() >= top - HEADER:
                row = math.floor((point.y() - top) / self._row)
                if self.data.has(cell := Cell(table.name, row, bisect_right(edges, point.x()) - 1)):
                    return cell
        return None

    def next_cell(self, cell: Cell, across: int, down: int) -> Cell:
        """Returns the first cell that lies in a direction, in any table, or else this one."""
        point = self.rect(cell).center()
        whole = QRectF(QPointF(), self.size)
        while whole.contains(point := point + QPointF(across, down) * 7):
            if (found := self.cell_at(point)) and found != cell:
                return found
        return cell

    def paint(self, painter: QPainter, seen: QRectF, marked: Cell | None = None) -> None:
        """Paints what is in `seen`. The cells that made the `marked` one are outlined with it."""
        for placed in self._placed.values():
            self._paint_table(painter, placed, seen)
        if marked:
            for cell in self.data.made_from(marked):
                if seen.intersects(rect := self.rect(cell)):
                    outline(painter, rect.adjusted(1, 1, -1, -1), "text", 1.2)
            outline(painter, self.rect(marked).adjusted(1, 1, -1, -1), "text", 2)

    def _paint_table(self, painter: QPainter, placed: _Placed, seen: QRectF) -> None:
        table, edges, top, _ = placed
        title = QRectF(
            edges[0], top - HEADER - TITLE, text_width(table.title, Face.BOLD) + 2, TITLE
        )
        draw_text(
            painter, title, table.title, "text" if table.ink == "muted" else table.ink, Face.BOLD
        )
        first = (seen.top() - top) // self._row
        last = (seen.bottom() - top) // self._row + 1
        rows = range(len(table.rows))[max(int(first), 0) : max(int(last), 0)]
        columns = range(len(table.columns))[
            max(bisect_right(edges, seen.left()) - 1, 0) : bisect_left(edges, seen.right())
        ]
        for column in columns:
            rect = self.rect(Cell(table.name, LABEL, column))
            draw_text(painter, rect, table.columns[column], "muted", Face.SMALL, CENTRE)
        for row in rows:
            if table.shows_rows:
                rect = self.rect(Cell(table.name, row, LABEL)).adjusted(0, 0, -5, 0)
                is_chosen = row == table.chosen_row
                face = Face.SMALL_BOLD if is_chosen else Face.SMALL
                draw_text(
                    painter, rect, table.rows[row], "query" if is_chosen else "muted", face, RIGHT
                )
            for column in columns:
                self._paint_number(painter, table, Cell(table.name, row, column))

    def _paint_number(self, painter: QPainter, table: NumberTable, cell: Cell) -> None:
        """Paints a number on a tint of its size. One that can be changed has a frame."""
        value = float(table.values[cell[1:]])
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
    widths = (text_width(each, Face.SMALL_BOLD) for each in set(table.rows))
    return min(max(widths, default=0), WIDEST_LABEL) + 7 if table.shows_rows else 0


def _widths(tables: Sequence[NumberTable], spare: int) -> list[float]:
    numbers = max(each.number_width for each in tables)
    names = (min(text_width(each, Face.SMALL), WIDEST_LABEL) + 6 for each in tables[0].columns)
    return [math.ceil(max(numbers, each)) + spare for each in names]
