"""The centre panel, which shows one view."""

from typing import Any

from PySide6.QtWidgets import QStackedWidget

from headscope.explorer.document.state import State
from headscope.explorer.panels.base import Panel, ViewOf
from headscope.explorer.registry import View
from headscope.explorer.session.session import Session
from headscope.widgets.controls import Segments
from headscope.widgets.layout import chain_focus, column, row


class ViewsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session.store)
        self._session = session
        self.tabs = Segments([(view, view.caption, view.tip) for view in View], tight=False)
        self.views: dict[View, ViewOf[Any]] = {}
        self._stack = QStackedWidget()
        self.fill(column(row(self.tabs, None), self._stack))
        self.tabs.chosen.connect(lambda view: self.store.update(view=view))

    def show_state(self, state: State) -> None:
        self.tabs.show_value(state.view)
        if state.view not in self.views:  # built on first use, so the window comes up sooner
            self.views[state.view] = view = state.view.part("panel").PANEL(self._session)
            self._stack.addWidget(view)
            view.catch_up()
            chain_focus([*self.tabs.buttons.values()][-1], view)
        self._stack.setCurrentWidget(self.views[state.view])
