"""The row of folds under a link's table, and whichever of them is open."""

from functools import partial

from PySide6.QtWidgets import QWidget

from headscope.explorer.document.state import Fold, State
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.registry import View
from headscope.explorer.session.store import Store
from headscope.explorer.views.steps.choices import FOLDS, open_fold, with_fold
from headscope.language import Message, join_sentences, translated
from headscope.widgets.base.layout import chain_focus, column, row
from headscope.widgets.controls.buttons import toggle

CAPTIONS = {
    Fold.QUERY: (Message("Which words look?"), Message("Try other words in the query's place")),
    View.PROBE: (View.PROBE.caption, View.PROBE.tip),
    View.SOURCES: (View.SOURCES.caption, View.SOURCES.tip),
    Fold.ARITHMETIC: (Message("The arithmetic"), Message("Every step, from the input to the mix")),
}


class Folds(StoreObserver):
    """A caption for each fold, above the content of the one that is open."""

    def __init__(self, store: Store, extra: QWidget) -> None:
        """Builds the row, with `extra` at its end."""
        super().__init__(store)
        self._pages: dict[Fold | View, QWidget] = {}
        self.buttons = {
            fold: toggle(*CAPTIONS[fold], partial(self._on_toggled, fold)) for fold in FOLDS
        }
        for fold_button in self.buttons.values():
            fold_button.setProperty("fold", True)
        self._layout = column(row(*self.buttons.values(), None, extra, spacing=10), spacing=4)
        self.setLayout(self._layout)

    def add_page(self, fold: Fold | View, page: QWidget) -> None:
        self._pages[fold] = page
        self._layout.addWidget(page)
        chain_focus(self.buttons[FOLDS[-1]], page)
        page.setVisible(fold is open_fold(self.store.shown))

    def show_state(self, state: State) -> None:
        opened = open_fold(state)
        if not self.is_new(str(opened)):
            return
        for fold, fold_button in self.buttons.items():
            caption, _ = CAPTIONS[fold]
            fold_button.setChecked(fold is opened)
            fold_button.setText(join_sentences("▾" if fold is opened else "▸", translated(caption)))
        for fold, page in self._pages.items():
            page.setVisible(fold is opened)

    def _on_toggled(self, fold: Fold | View, is_open: bool) -> None:
        self.store.set(with_fold(self.store.state, fold if is_open else None))
