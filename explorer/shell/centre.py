"""The centre panel, which shows one of the current room's views."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QVBoxLayout

from headscope.explorer.panels.base import Panel
from headscope.explorer.panels.masks import MaskBand
from headscope.explorer.panels.question import QuestionBar
from headscope.explorer.panels.rule_slider import RuleSlider
from headscope.explorer.panels.view import ResultView
from headscope.explorer.registry import Pane, View
from headscope.explorer.session.session import Session
from headscope.widgets.base.layout import chain_focus, column, row, stack_if
from headscope.widgets.controls.buttons import Segments

if TYPE_CHECKING:
    from headscope.explorer.document.state import State

TABS = [view for view in View if not view.is_fold]
MIN_WIDTH_FOR_ONE_ROW = 850


class ViewsPanel(Panel):
    """The centre panel: the room's tabs, the question bar, the current view and the masks."""

    def __init__(self, session: Session, aside_layout: QVBoxLayout) -> None:
        """Builds the panel. A view's own side panel goes at the top of `aside_layout`."""
        super().__init__(session.store)
        self._session = session
        self._aside_layout = aside_layout
        self.tabs = Segments([(view, view.caption, view.tip) for view in TABS], tight=False)
        self.question = QuestionBar(self.store)
        self.views: dict[View, ResultView[object]] = {}
        self._stack = QStackedWidget()
        self.masks = MaskBand(self.store)
        self.rules = RuleSlider(self.store)
        self._top_row = row(row(self.tabs, None), self.question)
        self._top_row.setStretch(0, 1)
        self.fill(column(self._top_row, self._stack, self.masks, self.rules, spacing=3))
        self.tabs.chosen.connect(lambda view: self.store.update(view=view))

    def leave_room(self, window_width: float) -> None:
        """Puts the question under the tabs in a window that is too narrow, as at 100%."""
        stack_if(self._top_row, window_width < MIN_WIDTH_FOR_ONE_ROW)

    def show_state(self, state: State) -> None:
        self.tabs.show_value(state.view.tab)
        shows_pairs = state.shows_pairs
        if not self.is_new(state.view, shows_pairs):
            return
        for view in TABS:
            self.tabs.buttons[view].setVisible(view.room is state.view.room)
        # Each pair has its own question, so the question bar does not apply to a set of them.
        self.question.setVisible(Pane.QUESTION in state.view.panes and not shows_pairs)
        for view in (state.view.tab, state.view):
            if view not in self.views:
                self._build_view(view)
        current = self.views[state.view.tab]
        self._stack.setCurrentWidget(current)
        for panel in (panel for view, panel in self.views.items() if not view.is_fold):
            is_current = panel is current
            # A stack is as large as its largest page, unless the hidden ones are ignored.
            policy = QSizePolicy.Policy.Preferred if is_current else QSizePolicy.Policy.Ignored
            panel.setSizePolicy(policy, policy)
            if panel.aside:
                panel.aside.setVisible(is_current and not shows_pairs)

    def _build_view(self, view: View) -> None:
        """Builds a view's panel. This is put off until first use, so the window opens sooner."""
        panel: ResultView[object] = view.part("panel").PANEL(self._session)
        self.views[view] = panel
        if view.is_fold:
            self.views[view.tab].add_fold(panel)
        else:
            self._stack.addWidget(panel)
            chain_focus(self.question.place, panel)
        if panel.aside:
            self._aside_layout.insertWidget(0, panel.aside)
        panel.catch_up()
