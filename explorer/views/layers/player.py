"""The buttons and keys that follow a token up the model, one step at a time."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QShortcut
from PySide6.QtWidgets import QWidget

from headscope.explorer.document.state import State
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.session.store import Store
from headscope.explorer.views.layers.choices import LayersChoices
from headscope.explorer.views.layers.way import current_stop, whole_way
from headscope.language import tr
from headscope.widgets.base.layout import row
from headscope.widgets.controls.buttons import button, toggle

# Milliseconds for a step. The layers are all alike, so only the first one's sentences are new.
FIRST_LAYER_PACE = 2200
LATER_PACE = 350


class Player(StoreObserver):
    """Play, Back and Next. Page Up and Page Down, as on a clicker, work all over `view`."""

    def __init__(self, store: Store, view: QWidget) -> None:
        super().__init__(store)
        self.back = button(
            "←", tr("The step before (Page Up)"), partial(self._step_by_hand, -1), tr("Back")
        )
        self.play = toggle(tr("Play"), tr("Follow the token up the model"), self._set_playing)
        self.next = button(
            "→", tr("The next step (Page Down)"), partial(self._step_by_hand, 1), tr("Next")
        )
        self.setLayout(row(self.back, self.play, self.next, spacing=3))
        self._timer = QTimer(self)
        self._timer.timeout.connect(self._on_timeout)
        for key, steps in (("PgUp", -1), ("PgDown", 1)):
            shortcut = QShortcut(key, view)
            shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
            shortcut.activated.connect(partial(self._step_by_hand, steps))

    def show_state(self, state: State) -> None:
        if self._index() is None:
            self._set_playing(False)

    def hideEvent(self, event: QHideEvent) -> None:
        self._set_playing(False)

    def _index(self) -> int | None:
        info = self.store.model_info
        is_following = info and current_stop(self.store.shown, info.config)
        return self.store.state.of(LayersChoices).stop if is_following else None

    def _set_playing(self, is_playing: bool) -> None:
        self._timer.stop()
        if is_playing:
            self._timer.start(LATER_PACE)
            self._step(1)
        self.play.setChecked(self._timer.isActive())

    def _on_timeout(self) -> None:
        if self.store.current_frame:  # no step is skipped on a slow machine
            self._step(1)

    def _step_by_hand(self, steps: int) -> None:
        self._set_playing(False)
        self._step(steps)

    def _step(self, steps: int) -> None:
        """Moves along the way. Past either end, the whole picture is back."""
        info = self.store.model_info
        if info is None:
            return
        way = whole_way(info.config)
        index = self._index()
        if index is None:
            index = -1 if steps > 0 else len(way)
        index += steps
        if index not in range(len(way)):
            self.store.choose(LayersChoices, stop=None)
            return
        layer = way[index].layer
        self._timer.setInterval(LATER_PACE if layer and index + 1 < len(way) else FIRST_LAYER_PACE)
        state = replace(self.store.state, head=(layer, self.store.shown.head[1]))
        self.store.set(state.choosing(LayersChoices(index)))
