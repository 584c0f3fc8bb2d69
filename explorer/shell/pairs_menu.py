"""Bringing in a set of pairs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog

from headscope.explorer.registry import Pane
from headscope.explorer.session.session import Session
from headscope.explorer.shell.notices import Notices
from headscope.explorer.shell.pairs_preview import PairsPreview
from headscope.explorer.tables import pairs
from headscope.explorer.tables.columns import Columns, find_columns
from headscope.explorer.tables.files import SUFFIXES, read_tables, tables_in
from headscope.explorer.tables.table import Table
from headscope.language import Message, sentences, tr
from headscope.models.errors import HeadscopeError
from headscope.models.tokenizers.base import Tokenizer
from headscope.widgets.controls.buttons import MenuButton, add_action

COLUMNS = Message("Rows of a text and its answer, and perhaps a text B and a rival")
SETS = {
    "indirect-objects": (
        Message("Indirect objects"),
        Message("Model-written. B has three other names."),
    ),
    "agreement": (
        Message("Subject-verb agreement"),
        Message("Model-written. B's subject has the other number."),
    ),
    "greater-than": (
        Message("Greater than"),
        Message("Model-written. Later years against earlier ones."),
    ),
}


class PairsMenu(MenuButton):
    """The menu that pastes, opens or removes a set of pairs."""

    def __init__(self, session: Session, notices: Notices) -> None:
        super().__init__(tr("Pairs"), tr("Ask the question of many pairs of texts"))
        self._session = session
        self._notices = notices
        self._store = store = session.store
        self._last: tuple[list[Table], Columns] | None = None  # the file that was read last
        menu = self.menu()
        add_action(
            menu,
            tr("Paste pairs"),
            tr("{columns}, as a spreadsheet copies them", columns=COLUMNS),
            self._paste,
        )
        add_action(
            menu,
            tr("Open pairs…"),
            tr("{columns}, in CSV, JSON or Excel", columns=COLUMNS),
            self._ask_file,
        )
        tip = tr("Say again which column of the last table holds what")
        self.again = add_action(menu, tr("Choose the columns…"), tip, self._preview)
        self.again.setEnabled(False)
        menu.addSeparator()
        for name, (caption, tip) in SETS.items():
            add_action(menu, caption, tip, partial(self._bundled, name))
        menu.addSeparator()
        self.remove = add_action(
            menu, tr("Remove the pairs"), tr("Undo brings them back"), partial(store.take_pairs, ())
        )
        store.changed.connect(self._follow)

    def take(self, tables: list[Table], columns: Columns | None = None) -> None:
        """Makes a file's pairs the set, or first asks what its columns hold."""
        columns = columns or find_columns(tables)
        self._last = tables, columns
        self.again.setEnabled(bool(columns.table.records))
        try:
            if columns.are_ids and not self._tokenizer:
                raise HeadscopeError(
                    "Its answers are token ids. Open it again once the model is open."
                )
            found = pairs.pairs_of(columns, self._tokenizer)
        except pairs.UnclearError as error:
            self._preview(str(error))
        except HeadscopeError as error:
            self._notices.complain(str(error))
        else:
            self._store.take_pairs(found.pairs)
            if found.warning:
                self._notices.report(HeadscopeError(found.warning))

    @property
    def _tokenizer(self) -> Tokenizer | None:
        """Returns the tokenizer of the chosen model, once that is the open one."""
        opened = self._store.opened
        status = self._session.status
        return opened.tokenizer if opened and not (status.awaited or status.standing_in) else None

    def _preview(self, why: str = "") -> None:
        if self._last:
            tables, columns = self._last
            dialog = PairsPreview(
                self.window(), tables, columns, self._tokenizer, partial(self.take, tables)
            )
            dialog.why.setText(sentences(why, dialog.why.text()))
            dialog.open()

    def _read(self, read: Callable[[], list[Table]]) -> None:
        try:
            self.take(read())
        except HeadscopeError as error:
            self._notices.complain(str(error))

    def _follow(self) -> None:
        state = self._store.state
        on_wall = state.other_model is not None and Pane.HEADS in state.view.panes
        self.setVisible(Pane.PAIRS in state.view.panes or on_wall)
        self.show_caption(
            tr("Pairs: {count}", count=len(state.pairs)) if state.pairs else tr("Pairs")
        )
        self.remove.setEnabled(bool(state.pairs))

    def _bundled(self, name: str) -> None:
        self._store.take_pairs(pairs.bundled(name), built_in=True)

    def _paste(self) -> None:
        self._read(partial(tables_in, QGuiApplication.clipboard().text()))

    def _ask_file(self) -> None:
        kinds = tr(
            "Tables ({names});;All files (*)",
            names=" ".join(f"*{each}" for each in (*SUFFIXES, ".txt")),
        )
        if name := QFileDialog.getOpenFileName(self, tr("Open pairs"), "", kinds)[0]:
            self._read(partial(read_tables, Path(name)))
