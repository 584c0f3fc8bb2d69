"""A table widget that is made of Columns, and paints only the rows that are visible."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QResizeEvent

from headscope.widgets.base.paint import CENTRE, draw_text, fill_rounded, outline, text_width
from headscope.widgets.base.selection import stepped
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.base.theme import ROW, Face
from headscope.widgets.charts.columns import Column
from headscope.widgets.controls.canvas import Canvas

SPACING = 8
MARGIN = 4
HEADER = 18
BUTTON_WIDTH = 40  # for the button at a row's end


class Span(NamedTuple):
    """The horizontal extent of a column."""

    left: int
    width: int


class Table(Canvas):
    """A scrolling table. Arrow keys move a cursor, and Enter or a click activates its row."""

    activated = Signal(int)
    alternate = Signal(int)  # a right click or the M key
    offered = Signal(int)  # a click on the row's button, or the ? key

    def __init__(
        self, name: str, tooltip: str, fewest_rows: int = 3, row_height: int = ROW
    ) -> None:
        super().__init__(name, tooltip)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.columns: Sequence[Column] = ()
        # The text of a button at the end of the row under the mouse, or else of the cursor's row.
        self.offer = ""
        self.marked: int | None = None
        self.lit: int | None = None
        self.row_height = row_height
        self._cursor = 0
        self._revealed_row = 0
        self._min_rows = fewest_rows

    @property
    def count(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def full_height(self) -> int:
        return self.header() + self.count * self.row_height

    @property
    def _button_width(self) -> int:
        return BUTTON_WIDTH if self.offer else 0

    def show_columns(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self._cursor = max(0, min(self._cursor, self.count - 1))
        self.refresh()

    def show_marks(self, marked: int | None, highlighted: int | None = None) -> None:
        if (marked, highlighted) != (self.marked, self.lit):
            self.marked = marked
            self.lit = highlighted
            self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()
        if self._revealed_row < self.count:
            self.reveal_row(self._revealed_row)

    def reveal_row(self, row: int) -> None:
        self._revealed_row = row
        self.reveal(self.row_rect(row))

    def row_rect(self, row: int) -> QRectF:
        top = self.header() + row * self.row_height - self.scroll_offset.y()
        return QRectF(0, top, self.viewport_rect.width(), self.row_height)

    def spans(self) -> list[Span]:
        """Each column's left edge and width."""
        return column_spans(self.columns, self.viewport_rect.width() - self._button_width)

    def offer_rect(self, row: int) -> QRectF:
        rect = self.row_rect(row)
        return rect.adjusted(rect.width() - BUTTON_WIDTH, 2, -2, -2)

    def least_size(self) -> QSize:
        return QSize(200, HEADER + self._min_rows * self.row_height)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def is_empty(self) -> bool:
        return not self.count

    def overflow(self) -> QSizeF:
        return QSizeF(0, self.full_height - self.room.bottom())

    def paint(self, painter: QPainter) -> None:
        scroll_y = self.scroll_offset.y()
        end_row = min(self.count, int((scroll_y + self.room.height()) // self.row_height))
        rows = range(int(scroll_y // self.row_height), end_row)
        if not rows:
            return
        if self.marked is not None and self.marked in rows:
            fill_rounded(painter, self.row_rect(self.marked), "soft")
        for row in (self.lit, self._cursor if self.hasFocus() else None):
            if row is not None and row in rows:
                outline(painter, self.row_rect(row).adjusted(0.5, 0.5, -0.5, -0.5), "muted")
        first_rect = self.row_rect(rows[0]).adjusted(0, 0, -self._button_width, 0)
        paint_columns(painter, self.columns, first_rect, rows)
        button_row = self._cursor if self.lit is None else self.lit
        if self.offer and button_row in rows:
            button = self.offer_rect(button_row)
            fill_rounded(painter, button, "soft", 5)
            draw_text(painter, button, self.offer, "attention", Face.SMALL, CENTRE)

    def item_at(self, point: QPointF) -> int | None:
        row = int((point.y() - self.header() + self.scroll_offset.y()) // self.row_height)
        is_inside = self.room.top() <= point.y() < self.room.bottom() and row < self.count
        return row if is_inside else None

    def tooltip_at(self, point: QPointF) -> str:
        row = self.item_at(point)
        for column, (left, width) in zip(self.columns, self.spans(), strict=True):
            if row is not None and left <= point.x() < left + width:
                return column.describe(row, point.x() - left, width)
        return ""

    def focusInEvent(self, event: QFocusEvent) -> None:
        if self.marked is not None and self.marked < self.count:
            self._cursor = self.marked
        super().focusInEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = unscaled(event.position())
        if (row := self.item_at(point)) is not None:
            self._cursor = row
            if self.offer and point.x() >= self.offer_rect(row).left():
                self.offered.emit(row)
            elif event.button() == Qt.MouseButton.LeftButton:
                self.activated.emit(row)
            else:
                self.alternate.emit(row)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if (row := stepped(event.key(), self._cursor, self.count)) is not None:
            self._cursor = row
            self.reveal_row(row)
            self.viewport().update()
        elif self.count and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.activated.emit(self._cursor)
        elif self.count and self.offer and event.text() == "?":
            self.offered.emit(self._cursor)
        elif self.count and event.key() == Qt.Key.Key_M:
            self.alternate.emit(self._cursor)
        else:
            super().keyPressEvent(event)

    def header(self) -> int:
        return HEADER if any(column.title for column in self.columns) else 0

    def row_step(self) -> int:
        return self.row_height


def paint_columns(
    painter: QPainter, columns: Sequence[Column], first_rect: QRectF, rows: range
) -> None:
    """Paints some rows, the first of them in `first_rect`, and the titles above it."""
    spans = column_spans(columns, first_rect.width())
    previous_title_end = -float(SPACING)
    for n, (column, (left, width)) in enumerate(zip(columns, spans, strict=True)):
        cell = QRectF(first_rect.x() + left, first_rect.y(), width, first_rect.height())
        if column.title:  # it extends past its column only as far as the other titles leave room
            later = zip(columns[n + 1 :], spans[n + 1 :], strict=True)
            next_title_start = next((span.left for other, span in later if other.title), math.inf)
            start = max(left - column.runs_on * column.align, previous_title_end + 4)
            stop = min(left + width + column.runs_on * (1 - column.align), next_title_start - 4)
            title = QRectF(first_rect.x() + start, cell.y() - HEADER, stop - start, HEADER - 2)
            draw_text(painter, title, column.title, column.ink, Face.SMALL_BOLD, column.align)
            spare = max(0, title.width() - text_width(column.title, Face.SMALL_BOLD))
            previous_title_end = stop - spare * (1 - column.align)
        cells = [cell.translated(0, offset * cell.height()) for offset in range(len(rows))]
        column.paint(painter, rows, cells)


def column_spans(columns: Sequence[Column], available: float) -> list[Span]:
    fixed_width = sum(column.width + SPACING for column in columns) - SPACING + 2 * MARGIN
    width_per_share = max(0.0, available - fixed_width) / (
        sum(column.share for column in columns) or 1
    )
    spans = []
    left = MARGIN
    for column in columns:
        width = max(4, int(column.width + column.share * width_per_share))
        spans.append(Span(left, width))
        left += width + SPACING
    return spans
