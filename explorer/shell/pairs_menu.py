"""Bringing in a set of pairs."""

from functools import partial
from pathlib import Path

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFileDialog

from headscope.explorer.document import pairs
from headscope.explorer.document.disk import read_text
from headscope.explorer.registry import Pane
from headscope.explorer.session.store import Store
from headscope.explorer.shell.notices import Notices
from headscope.models.errors import HeadscopeError
from headscope.widgets.controls.buttons import MenuButton, add_action

COLUMNS = "Rows of text, other, target and against"
SETS = {
    "indirect-objects": ("Indirect objects", "Model-written. B has three other names."),
    "agreement": ("Subject-verb agreement", "Model-written. B's subject has the other number."),
}


class PairsMenu(MenuButton):
    """The menu that pastes, opens or removes a set of pairs."""

    def __init__(self, store: Store, notices: Notices) -> None:
        super().__init__("Pairs", "Ask the question of many pairs of texts")
        self._store, self._notices = store, notices
        menu = self.menu()
        add_action(menu, "Paste pairs", f"{COLUMNS}, as a spreadsheet copies them", self._paste)
        add_action(menu, "Open pairs…", f"{COLUMNS}, in CSV, TSV or JSON Lines", self._ask_file)
        menu.addSeparator()
        for name, (caption, tip) in SETS.items():
            add_action(menu, caption, tip, partial(self._bundled, name))
        menu.addSeparator()
        self.remove = add_action(
            menu, "Remove the pairs", "Undo brings them back", partial(store.take_pairs, ())
        )
        store.changed.connect(self._follow)

    def take(self, text: str, remark: str = "") -> None:
        try:
            found = pairs.read_pairs(text, remark)
        except HeadscopeError as error:
            self._notices.complain(str(error))
            return
        self._store.take_pairs(found.pairs)
        if found.warning:
            self._notices.report(HeadscopeError(found.warning))

    def _follow(self) -> None:
        state = self._store.state
        self.setVisible(Pane.PAIRS in state.view.panes)
        self.show_caption(f"Pairs: {len(state.pairs)}" if state.pairs else "Pairs")
        self.remove.setEnabled(bool(state.pairs))

    def _bundled(self, name: str) -> None:
        self._store.take_pairs(pairs.bundled(name), built_in=True)

    def _paste(self) -> None:
        self.take(QGuiApplication.clipboard().text())

    def _ask_file(self) -> None:
        kinds = (
            f"Tables ({' '.join(f'*{each}' for each in (*pairs.SUFFIXES, '.txt'))});;All files (*)"
        )
        if name := QFileDialog.getOpenFileName(self, "Open pairs", "", kinds)[0]:
            try:
                self.take(*read_text(Path(name)))
            except HeadscopeError as error:
                self._notices.complain(str(error))
