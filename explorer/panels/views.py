"""The centre panel, which shows one of four views."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtWidgets import QStackedWidget

from headscope.explorer.panels.base import Panel, ViewOf
from headscope.explorer.panels.effects import EffectsView
from headscope.explorer.panels.layers import LayersView
from headscope.explorer.panels.steps import StepsView
from headscope.explorer.session import Session
from headscope.explorer.state import View
from headscope.widgets.controls import Segments
from headscope.widgets.layout import chain_focus, column, row

if TYPE_CHECKING:
    from headscope.explorer.state import State

VIEWS = (
    (View.STEPS, "Step by step", "Follow the chosen token through the chosen head"),
    (View.SPACE, "Q·K space", "See the query and the keys in one plane"),
    (View.LAYERS, "Layers", "See what each layer makes of the chosen token"),
    (View.EFFECTS, "Which heads matter", "Find the heads behind one prediction"),
)


class ViewsPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session.store)
        self._session = session
        self.tabs = Segments(VIEWS, tight=False)
        self.views: dict[View, ViewOf] = {}
        self._stack = QStackedWidget()
        self.fill(column(row(self.tabs, None), self._stack))
        self.tabs.chosen.connect(lambda view: self.store.update(view=view))

    def show_state(self, state: State) -> None:
        self.tabs.show_value(state.view)
        if state.view not in self.views:
            self.views[state.view] = view = self._build(state.view)
            self._stack.addWidget(view)
            view.catch_up()
            chain_focus(self.tabs.buttons[View.EFFECTS], view)
        self._stack.setCurrentWidget(self.views[state.view])

    def _build(self, view: View) -> ViewOf:
        """On first use, so the window comes up sooner."""
        match view:
            case View.STEPS:
                return StepsView(self.store)
            case View.SPACE:
                from headscope.explorer.panels.space import SpaceView  # pyqtgraph is slow to import

                return SpaceView(self.store)
            case View.LAYERS:
                return LayersView(self.store)
            case View.EFFECTS:
                return EffectsView(self._session)
