"""Rows of columns, of which only the visible ones are painted."""

import math
from collections.abc import Sequence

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
OFFER = 40  # pixels, for the button at a row's end


class Table(Canvas):
    """A scrolling table. Arrow keys move a cursor, and Enter or a click activates its row."""

    activated = Signal(int)
    alternate = Signal(int)  # a right click, or M
    offered = Signal(int)  # a click on the row's `offer`, or the key ?

    def __init__(self, name: str, tip: str, fewest_rows: int = 3, row_height: int = ROW) -> None:
        super().__init__(name, tip)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.columns: Sequence[Column] = ()
        self.offer = ""  # a button at the end of the row under the mouse, or else of the cursor's
        self.marked: int | None = None
        self.lit: int | None = None
        self.row_height = row_height
        self._cursor = self._revealed = 0
        self._fewest_rows = fewest_rows

    @property
    def count(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    @property
    def full_height(self) -> int:
        return self.header() + self.count * self.row_height

    def show_columns(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self._cursor = max(0, min(self._cursor, self.count - 1))
        self.refresh()

    def show_marks(self, marked: int | None, lit: int | None = None) -> None:
        if (marked, lit) != (self.marked, self.lit):
            self.marked = marked
            self.lit = lit
            self.viewport().update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.refresh()
        if self._revealed < self.count:
            self.reveal_row(self._revealed)

    def reveal_row(self, row: int) -> None:
        self._revealed = row
        self.reveal(self.row_rect(row))

    def row_rect(self, row: int) -> QRectF:
        return QRectF(
            0,
            self.header() + row * self.row_height - self.offset.y(),
            self.area.width(),
            self.row_height,
        )

    def spans(self) -> list[tuple[int, int]]:
        """Each column's left edge and width."""
        return column_spans(self.columns, self.area.width() - OFFER * bool(self.offer))

    def offer_rect(self, row: int) -> QRectF:
        whole = self.row_rect(row)
        return whole.adjusted(whole.width() - OFFER, 2, -2, -2)

    def least_size(self) -> QSize:
        return QSize(200, HEADER + self._fewest_rows * self.row_height)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def is_empty(self) -> bool:
        return not self.count

    def overflow(self) -> QSizeF:
        return QSizeF(0, self.full_height - self.room.bottom())

    def paint(self, painter: QPainter) -> None:
        scrolled = self.offset.y()
        last = min(self.count, int((scrolled + self.room.height()) // self.row_height))
        rows = range(int(scrolled // self.row_height), last)
        if not rows:
            return
        if self.marked is not None and self.marked in rows:
            fill_rounded(painter, self.row_rect(self.marked), "soft")
        for row in (self.lit, self._cursor if self.hasFocus() else None):
            if row is not None and row in rows:
                outline(painter, self.row_rect(row).adjusted(0.5, 0.5, -0.5, -0.5), "muted")
        first = self.row_rect(rows[0]).adjusted(0, 0, -OFFER * bool(self.offer), 0)
        paint_columns(painter, self.columns, first, rows)
        if self.offer and (offered := self._cursor if self.lit is None else self.lit) in rows:
            place = self.offer_rect(offered)
            fill_rounded(painter, place, "soft", 5)
            draw_text(painter, place, self.offer, "attention", Face.SMALL, CENTRE)

    def item_at(self, point: QPointF) -> int | None:
        row = int((point.y() - self.header() + self.offset.y()) // self.row_height)
        return (
            row if self.room.top() <= point.y() < self.room.bottom() and row < self.count else None
        )

    def describe(self, point: QPointF) -> str:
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
        if (row := self.item_at(unscaled(event.position()))) is not None:
            self._cursor = row
            left = event.button() == Qt.MouseButton.LeftButton
            if self.offer and unscaled(event.position()).x() >= self.offer_rect(row).left():
                self.offered.emit(row)
            else:
                (self.activated if left else self.alternate).emit(row)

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


def paint_columns(painter: QPainter, columns: Sequence[Column], first: QRectF, rows: range) -> None:
    """Paints some rows, the first of them in the rectangle `first`, and the titles above it."""
    spans = column_spans(columns, first.width())
    edge = -SPACING * 1.0
    for n, (column, (left, width)) in enumerate(zip(columns, spans, strict=True)):
        cell = QRectF(first.x() + left, first.y(), width, first.height())
        if column.title:  # it runs on only as far as the titles beside it leave room
            later = (
                x
                for each, (x, _) in zip(columns[n + 1 :], spans[n + 1 :], strict=True)
                if each.title
            )
            start = max(left - column.runs_on * column.align, edge + 4)
            stop = min(
                left + width + column.runs_on * (1 - column.align), next(later, math.inf) - 4
            )
            title = QRectF(first.x() + start, cell.y() - HEADER, stop - start, HEADER - 2)
            draw_text(painter, title, column.title, column.ink, Face.SMALL_BOLD, column.align)
            spare = max(0, title.width() - text_width(column.title, Face.SMALL_BOLD))
            edge = stop - spare * (1 - column.align)
        column.paint(
            painter, rows, [cell.translated(0, n * cell.height()) for n in range(len(rows))]
        )


def column_spans(columns: Sequence[Column], room: float) -> list[tuple[int, int]]:
    fixed = sum(column.width + SPACING for column in columns) - SPACING + 2 * MARGIN
    unit = max(0.0, room - fixed) / (sum(column.share for column in columns) or 1)
    spans = []
    left = MARGIN
    for column in columns:
        spans.append((left, max(4, int(column.width + column.share * unit))))
        left += spans[-1][1] + SPACING
    return spans
