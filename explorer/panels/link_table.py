"""The widget for a link's table of words: its sentence, its rows and a field for any word."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels import link_words
from headscope.explorer.panels.put_word import put_word
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.registry import View
from headscope.language import Message, join_sentences, tr
from headscope.models.analysis.one_head.tried_words import N_SHOWN
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.table import HEADER, Table
from headscope.widgets.controls.buttons import button, plain_tip, with_help
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.link_rows import LinkTable

N_ROWS = N_SHOWN + 2  # there is always room for these, so nothing moves as they fill in
MIN_ROW_HEIGHT = 20
MAX_ROW_HEIGHT = 42
FINDING_HEIGHT = 36  # of the headline with its detail, or of two lines of it
HINT = Message("Click a word to put it in your text.")


class LinkTableView(QWidget):
    """Shows what a link looks for and writes. A click on a row puts its word in the text."""

    def __init__(
        self, context: ViewContext, on_typed: Callable[[str], object], *, is_narrow: bool = False
    ) -> None:
        super().__init__()
        self._store = context.store
        self._is_narrow = is_narrow
        self._shown: tuple[Frame, LinkTable] | None = None
        self.headline = Label(look="title", lines=2) if is_narrow else Label(look="finding")
        self.detail = Label(look="note")
        self.note = Label(look="note", lines=2)
        self.table = Table(tr("Words that were tried"), HINT, 0, MIN_ROW_HEIGHT)
        self.table.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.field = with_help(
            QLineEdit(), tr("Any word"), tr("Up to three words to try, with spaces between")
        )
        self.field.setPlaceholderText(tr("Try any word"))
        self.field.setMaxLength(100)
        apply_scaled(self.field.setFixedWidth, 110)
        self.resume = button(tr("Resume"), tr("Try the words"), partial(context.start, Task.VIEW))
        self.reader = button(tr("See that head"), tr("Choose that head"), self._go_to_reader)
        for control in (self.field, self.resume, self.reader):
            control.setProperty("small", True)
        self.note.setAlignment(Qt.AlignmentFlag.AlignVCenter)
        if is_narrow:
            bottom = column(row(self.field, None, self.reader, self.resume), self.note, spacing=2)
            self.setLayout(column(self.headline, self.detail, self.table, bottom, spacing=2))
        else:
            line = row(self.field, self.note, self.reader, self.resume, spacing=10)
            line.setStretchFactor(self.note, 1)
            strut = QWidget()
            apply_scaled(strut.setFixedSize, 0, FINDING_HEIGHT)
            finding = row(column(self.headline, self.detail, spacing=2), strut, spacing=0)
            self.setLayout(column(finding, self.table, line, spacing=2))
        self.field.textEdited.connect(on_typed)
        self.table.activated.connect(self._put_word)
        self.table.hovered.connect(lambda index: self.table.show_marks(self.table.marked, index))
        self.clear("")

    def show_typed(self, words: str) -> None:
        if self.field.text() != words:
            self.field.setText(words)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_detail()

    def spread(self, pixels: int) -> None:
        """Shares some spare height among the rows."""
        extra = max(pixels, 0) // N_ROWS
        self.table.row_height = min(MIN_ROW_HEIGHT + extra, MAX_ROW_HEIGHT)
        self._fit_table()

    def clear(self, headline: str, detail: str = "") -> None:
        self._shown = None
        self.headline.setText(headline)
        self.detail.setText(detail)
        self.note.setText("")
        self.table.show_columns([])
        for control in (self.resume, self.reader):
            control.hide()
        self._fit_table()

    def show_table(self, frame: Frame, table: LinkTable, caveat: str = "") -> None:
        self._shown = frame, table
        self.headline.setText(link_words.headline(frame, table))
        self.detail.setText(link_words.detail(frame, table))
        note = join_sentences(caveat, link_words.writes_note(frame, table))
        is_whole = frame.model_info.tokenizer.text_of(frame.tokens.ids[table.place]) is not None
        self.note.setText(note or (HINT if table.rows and is_whole else ""))
        self.table.show_columns(link_words.columns(frame, table, is_narrow=self._is_narrow))
        self.table.show_marks(0 if table.rows else None, self.table.lit)
        self.resume.setVisible(Task.VIEW in frame.stopped)
        self.reader.setVisible(bool(table.readers) and not table.refusal)
        self._fit_table()

    def _fit_detail(self) -> None:
        """Lets a long headline have its detail's line, so that the table stays put."""
        one_line = self.headline.fontMetrics().horizontalAdvance(self.headline.text())
        has_room = self._is_narrow or one_line <= self.width()
        self.detail.setVisible(has_room)
        self.headline.setToolTip("" if has_room else plain_tip(self.detail.text()))

    def _fit_table(self) -> None:
        self._fit_detail()
        n_rows = max(self.table.count, N_ROWS)
        apply_scaled(self.table.setFixedHeight, HEADER + n_rows * self.table.row_height)
        self.table.refresh()

    def _put_word(self, index: int) -> None:
        if self._shown:
            frame, table = self._shown
            put_word(self._store, frame, table.link, table.place, table.rows[index].ids)

    def _go_to_reader(self) -> None:
        if self._shown and (readers := self._shown[1].readers):
            self._store.inspect(readers[0].head, readers[0].query, second=None, view=View.STEPS)
