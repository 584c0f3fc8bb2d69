"""A row for each word that a token looks at, with a chip for each head that looks there."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from PySide6.QtCore import QPointF, QRectF, QSize, QSizeF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from headscope.language import tr
from headscope.widgets.base.paint import CENTRE, draw_text, fill_rounded, outline
from headscope.widgets.base.sizes import unscaled
from headscope.widgets.base.theme import Face
from headscope.widgets.charts.heatmap import MOVES
from headscope.widgets.controls.canvas import Canvas

ROW_HEIGHT = 22
TITLE_HEIGHT = 15
WORD_WIDTH = 84
CHIP_PITCH = 96
CHIP_GAP = 4

Slot: TypeAlias = tuple[int, int]  # a row, and one of its chips


class Chip(NamedTuple):
    """One head's link to a row's word."""

    text: str
    tip: str
    is_chosen: bool


class BandRow(NamedTuple):
    """A word, and the heads that look at it."""

    word: str
    chips: Sequence[Chip]


class LinkBand(Canvas):
    """Shows as many rows as there is room for, and scrolls to the rest."""

    chosen = Signal(object)  # a Slot

    def __init__(self) -> None:
        super().__init__(
            tr("Where it looks in any head"),
            tr("Click a head to see that link. Or use the arrow keys, and press Enter."),
        )
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.title = ""
        self.rows: Sequence[BandRow] = ()
        self._cursor: Slot = (0, 0)
        self._lit: Slot | None = None
        self.hovered.connect(self._light)

    def show_rows(self, title: str, rows: Sequence[BandRow]) -> None:
        if [row.word for row in rows] != [row.word for row in self.rows]:
            self.verticalScrollBar().setValue(0)
            self._cursor = (0, 0)
        self.title = title
        self.rows = rows
        self.refresh()

    def chip_rect(self, slot: Slot) -> QRectF:
        row, index = slot
        top = self.header() + row * ROW_HEIGHT - self.scroll_offset.y()
        left = WORD_WIDTH + index * CHIP_PITCH
        return QRectF(left + 0.5, top + 1.5, CHIP_PITCH - CHIP_GAP, ROW_HEIGHT - 3)

    def least_size(self) -> QSize:
        return QSize(200, 0)  # it gives way to the sentences around it

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def header(self) -> int:
        """The title gives way if there would otherwise be room for no row."""
        has_room = self.viewport_rect.height() >= TITLE_HEIGHT + min(len(self.rows), 1) * ROW_HEIGHT
        return TITLE_HEIGHT if has_room else 0

    def row_step(self) -> int:
        return ROW_HEIGHT

    def overflow(self) -> QSizeF:
        n_rows = len(self.rows) if self.viewport_rect.height() >= ROW_HEIGHT else 0
        return QSizeF(0, n_rows * ROW_HEIGHT - self.room.height())

    def paint(self, painter: QPainter) -> None:
        if self.header():
            title = QRectF(0, 0, self.viewport_rect.width(), TITLE_HEIGHT)
            draw_text(painter, title, self.title, "muted", Face.SMALL)
        for slot in self._visible_slots():
            row, index = slot
            rect = self.chip_rect(slot)
            if index == 0:
                word = QRectF(0, rect.y(), WORD_WIDTH - CHIP_GAP, rect.height())
                draw_text(painter, word, self.rows[row].word, "text", Face.BOLD)
            text, _, is_chosen = self.rows[row].chips[index]
            is_lit = slot == self._lit or (self.hasFocus() and slot == self._cursor)
            fill_rounded(painter, rect, "soft" if is_chosen else "band")
            if is_chosen:
                outline(painter, rect, "attention")
            else:
                outline(painter, rect, "muted" if is_lit else "border")
            draw_text(painter, rect, text, "attention" if is_chosen else "text", Face.SMALL, CENTRE)

    def item_at(self, point: QPointF) -> Slot | None:
        return next((x for x in self._visible_slots() if self.chip_rect(x).contains(point)), None)

    def tooltip_at(self, point: QPointF) -> str:
        slot = self.item_at(point)
        return self.rows[slot[0]].chips[slot[1]].tip if slot else ""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if slot := self.item_at(unscaled(event.position())):
            self._cursor = slot
            self.chosen.emit(slot)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.rows and event.key() in MOVES:
            down, across = MOVES[event.key()]
            self._cursor = self._nearest_slot(self._cursor[0] + down, self._cursor[1] + across)
            self.reveal(self.chip_rect(self._cursor))
            self.viewport().update()
        elif self.rows and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self.chosen.emit(self._nearest_slot(*self._cursor))
        else:
            super().keyPressEvent(event)

    def _nearest_slot(self, row: int, index: int) -> Slot:
        row = min(max(row, 0), len(self.rows) - 1)
        return row, min(max(index, 0), self._n_chips(row) - 1)

    def _visible_slots(self) -> list[Slot]:
        if self.viewport_rect.height() < ROW_HEIGHT:
            return []
        first = int(self.scroll_offset.y()) // ROW_HEIGHT
        rows = range(len(self.rows))[first : first + int(self.room.height()) // ROW_HEIGHT]
        return [(row, index) for row in rows for index in range(self._n_chips(row))]

    def _n_chips(self, row: int) -> int:
        """Returns how many of a row's chips fit whole."""
        n_fitting = int(self.viewport_rect.width() - WORD_WIDTH + CHIP_GAP) // CHIP_PITCH
        return min(len(self.rows[row].chips), max(n_fitting, 1))

    def _light(self, slot: Slot | None) -> None:
        self._lit = slot
        self.viewport().update()
