"""The panel that draws “Step by step”."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QResizeEvent

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.state import Fold
from headscope.explorer.panels.base import Landmark
from headscope.explorer.panels.link_table import LinkTableView
from headscope.explorer.panels.view import ResultView, ViewContext
from headscope.explorer.registry import View
from headscope.explorer.views.steps import content
from headscope.explorer.views.steps.arithmetic import Arithmetic
from headscope.explorer.views.steps.choices import StepsChoices, open_fold
from headscope.explorer.views.steps.folds import Folds
from headscope.language import tr
from headscope.widgets.base.layout import Scroller, column, separator_line
from headscope.widgets.base.sizes import scale
from headscope.widgets.charts.link import LinkPicture
from headscope.widgets.controls.buttons import button

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.steps.compute import StepsResult

COMPACT_HEIGHT = 468  # pixels; in a taller panel, the view spreads its rows out


class StepsView(ResultView["StepsResult"]):
    """Shows both ends of one link, the table of its words, and the folds under that."""

    view = View.STEPS

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self._open_fold: Fold | View | None = None
        self.picture = LinkPicture()
        tip = tr("See this head's three matrices, and change them")
        self.by_hand = button(tr("By hand"), tip, partial(store.update, view=View.HAND))
        self.by_hand.setProperty("small", True)
        self.words = LinkTableView(context, self._set_typed_words)
        Landmark.TABLE.mark(self.words.table)
        self.query_words = LinkTableView(context, self._set_typed_words)
        self.arithmetic = Arithmetic(store)
        self.folds = Folds(store, self.by_hand)
        self.folds.add_page(Fold.QUERY, self.query_words)
        self.folds.add_page(Fold.ARITHMETIC, self.arithmetic)
        layout = column(self.picture, separator_line(), self.words, self.folds, None, spacing=5)
        self.scroller = Scroller(layout)
        self.setLayout(column(self.scroller))

    def add_fold(self, panel: ResultView[object]) -> None:
        self.folds.add_page(panel.view, panel)

    def resizeEvent(self, event: QResizeEvent) -> None:
        # The panel's height counts, and not the view's, so that no row moves when masks are listed.
        panel = self.parentWidget()
        panel = panel and panel.parentWidget()
        spare_height = int((panel or self).height() / scale()) - COMPACT_HEIGHT
        self.picture.spread(spare_height // 3)
        for table in (self.words, self.query_words):
            table.spread(spare_height * 2 // 3)

    def show_state(self, state: State) -> None:
        model_info = self.store.model_info
        self.by_hand.setVisible(bool(model_info and model_info.metadata.designs))
        for table in (self.words, self.query_words):
            table.show_typed(state.of(StepsChoices).words)
        if (fold := open_fold(state)) is not self._open_fold:
            self._open_fold = fold
            self.scroller.keep_at_top(self.folds if fold else self.picture)

    def show_marks(self) -> None:
        self.arithmetic.show_marks()

    def show_nothing(self, hint: str) -> None:
        self.picture.hint = hint
        self.picture.show_link(None)
        self.words.clear("")
        self.query_words.clear("")
        self.arithmetic.clear()

    def show_result(self, frame: Frame, focus: Focus, result: StepsResult) -> None:
        state = frame.state
        for widget, table in ((self.words, result.table), (self.query_words, result.query_table)):
            if table:
                widget.show_table(frame, table, content.caveat(frame, focus, result))
            elif result.table:
                widget.clear("")
            else:
                widget.clear(
                    tr("The start token sees only itself"), tr("Click a word of the sentence.")
                )
        # `is_new` compares strings by value, and most other things by identity.
        options = repr((state.of(StepsChoices), open_fold(state), state.hide_start))
        if self.is_new(result.ends, options):
            self.picture.show_link(content.link_data(frame, focus, result))
            if open_fold(state) is Fold.ARITHMETIC:
                self.arithmetic.show_result(frame, focus, result)
            else:
                self.arithmetic.clear()

    def _set_typed_words(self, words: str) -> None:
        self.store.choose(StepsChoices, UndoLabel.QUESTION, words=words)


PANEL = StepsView
