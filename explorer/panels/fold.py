"""A part of a panel that folds out on request, and stays as the user left it."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QScrollArea, QWidget

from headscope.explorer.document.state import Fold, State
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.session.store import Store
from headscope.language import join_sentences, tr
from headscope.widgets.base.layout import Item, column, row, widget_with
from headscope.widgets.controls.buttons import toggle


class FoldOut(StoreObserver):
    """A caption that shows or hides what is under it."""

    def __init__(self, store: Store, fold: Fold, caption: str, *content: Item) -> None:
        super().__init__(store)
        self._fold = fold
        self._caption = caption
        self.button = toggle(caption, tr("Show this part, or hide it again"), self._on_toggled)
        self.button.setProperty("fold", True)
        self.content = widget_with(column(*content, spacing=3))
        self.setLayout(column(row(self.button, None), self.content, spacing=2))
        self.show_state(store.shown)

    def show_state(self, state: State) -> None:
        is_open = self._fold in state.unfolded
        if self.is_new(is_open):
            self.button.setChecked(is_open)
            self.button.setText(join_sentences("▾" if is_open else "▸", self._caption))
            self.content.setVisible(is_open)

    def _on_toggled(self, is_open: bool) -> None:
        self.store.set(self.store.state.unfolding(self._fold, is_open=is_open))
        if is_open:
            QTimer.singleShot(100, self, self._scroll_into_view)  # once it has been laid out

    def _scroll_into_view(self) -> None:
        ancestor: QWidget | None = self
        while ancestor and not isinstance(ancestor, QScrollArea):
            ancestor = ancestor.parentWidget()
        if isinstance(ancestor, QScrollArea) and (scrolled_widget := ancestor.widget()):
            top = self.mapTo(scrolled_widget, self.rect().topLeft()).y()
            ancestor.verticalScrollBar().setValue(top)
