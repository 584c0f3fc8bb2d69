"""The Pairs menu, which imports a set of pairs of texts."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog

from headscope.explorer.registry import Pane
from headscope.explorer.session.session import Session
from headscope.explorer.shell.model_settings import ActionText
from headscope.explorer.shell.notices import Notices
from headscope.explorer.shell.pairs_preview import PairsPreview
from headscope.explorer.tables import pairs
from headscope.explorer.tables.columns import Columns, find_columns
from headscope.explorer.tables.files import SUFFIXES, read_tables, tables_in
from headscope.explorer.tables.table import Table
from headscope.language import Message, join_sentences, tr
from headscope.models.errors import HeadscopeError
from headscope.models.tokenizers.base import Tokenizer
from headscope.widgets.controls.buttons import MenuButton, add_action

COLUMNS_HINT = Message("Rows of a text and its answer, and perhaps a text B and a rival")
BUNDLED_SETS = {
    "indirect-objects": ActionText(
        Message("Indirect objects"),
        Message("Model-written. B has three other names."),
    ),
    "agreement": ActionText(
        Message("Subject-verb agreement"),
        Message("Model-written. B's subject has the other number."),
    ),
    "greater-than": ActionText(
        Message("Greater than"),
        Message("Model-written. Later years against earlier ones."),
    ),
}


class ImportedFile(NamedTuple):
    """The tables of a file or of pasted text, and which columns hold the parts of a pair."""

    tables: list[Table]
    columns: Columns


class PairsMenu(MenuButton):
    """The menu that pastes, opens or removes a set of pairs."""

    def __init__(self, session: Session, notices: Notices) -> None:
        super().__init__(tr("Pairs"), tr("Ask the question of many pairs of texts"))
        self._session = session
        self._notices = notices
        store = session.store
        self._store = store
        self._last_import: ImportedFile | None = None
        menu = self.menu()
        add_action(
            menu,
            tr("Paste pairs"),
            tr("{columns}, as a spreadsheet copies them", columns=COLUMNS_HINT),
            self._paste,
        )
        add_action(
            menu,
            tr("Open pairs…"),
            tr("{columns}, in CSV, JSON or Excel", columns=COLUMNS_HINT),
            self._ask_file,
        )
        tip = tr("Say again which column of the last table holds what")
        self.choose_columns_action = add_action(
            menu, tr("Choose the columns…"), tip, self._open_preview
        )
        self.choose_columns_action.setEnabled(False)
        menu.addSeparator()
        for name, (caption, tip) in BUNDLED_SETS.items():
            add_action(menu, caption, tip, partial(self._use_bundled, name))
        menu.addSeparator()
        self.remove_action = add_action(
            menu, tr("Remove the pairs"), tr("Undo brings them back"), partial(store.take_pairs, ())
        )
        store.changed.connect(self._refresh)

    def take(self, tables: list[Table], columns: Columns | None = None) -> None:
        """Imports the pairs in a file's tables. If the columns are unclear, it first asks."""
        columns = columns or find_columns(tables)
        self._last_import = ImportedFile(tables, columns)
        self.choose_columns_action.setEnabled(bool(columns.table.records))
        try:
            if columns.are_ids and not self._tokenizer:
                raise HeadscopeError(
                    "Its answers are token ids. Open it again once the model is open."
                )
            pair_set = pairs.pairs_of(columns, self._tokenizer)
        except pairs.UnclearError as error:
            self._open_preview(str(error))
        except HeadscopeError as error:
            self._notices.show_error(str(error))
        else:
            self._store.take_pairs(pair_set.pairs)
            if pair_set.warning:
                self._notices.report(HeadscopeError(pair_set.warning))

    @property
    def _tokenizer(self) -> Tokenizer | None:
        """Returns the tokenizer of the chosen model, once that is the open one."""
        model_info = self._store.model_info
        status = self._session.status
        if not model_info or status.awaited or status.is_toy_fallback:
            return None
        return model_info.tokenizer

    def _open_preview(self, problem: str = "") -> None:
        """Opens the dialog for choosing the last import's columns, with any problem at its top."""
        if not self._last_import:
            return
        tables, columns = self._last_import
        dialog = PairsPreview(
            self.window(), tables, columns, self._tokenizer, partial(self.take, tables)
        )
        dialog.why.setText(join_sentences(problem, dialog.why.text()))
        dialog.open()

    def _import_from(self, read: Callable[[], list[Table]]) -> None:
        try:
            self.take(read())
        except HeadscopeError as error:
            self._notices.show_error(str(error))

    def _refresh(self) -> None:
        state = self._store.state
        is_comparing_heads = state.other_model is not None and Pane.HEADS in state.view.panes
        self.setVisible(Pane.PAIRS in state.view.panes or is_comparing_heads)
        self.show_caption(
            tr("Pairs: {count}", count=len(state.pairs)) if state.pairs else tr("Pairs")
        )
        self.remove_action.setEnabled(bool(state.pairs))

    def _use_bundled(self, name: str) -> None:
        self._store.take_pairs(pairs.bundled(name), built_in=True)

    def _paste(self) -> None:
        self._import_from(partial(tables_in, QGuiApplication.clipboard().text()))

    def _ask_file(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in (*SUFFIXES, ".txt"))
        filters = tr("Tables ({names});;All files (*)", names=patterns)
        name, _ = QFileDialog.getOpenFileName(self, tr("Open pairs"), "", filters)
        if name:
            self._import_from(partial(read_tables, Path(name)))
