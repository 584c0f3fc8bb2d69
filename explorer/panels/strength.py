"""The dial that sets the chosen head's strength."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from headscope.explorer.document.masks import value_of
from headscope.explorer.panels.base import Follower
from headscope.explorer.session.store import Store
from headscope.explorer.tables.typed_numbers import read_number
from headscope.language import Message, tr
from headscope.models.masks import Mode
from headscope.widgets.base.layout import row
from headscope.widgets.base.sizes import sized
from headscope.widgets.controls.buttons import described, slider
from headscope.widgets.controls.labels import Plain

if TYPE_CHECKING:
    from headscope.explorer.document.state import State

LOWEST = -1
HIGHEST = 2
NOTCHES = 20  # the notches are for each unit
TIP = Message(
    "Multiplies what this head adds. 1 leaves it as it is, 0 switches it off, −1 makes it push "
    "the other way, and 2 doubles it."
)


class StrengthDial(Follower):
    """A slider from −1 to 2, and a field that takes any number."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.slider = slider(
            tr("Strength"), TIP, lambda n: store.masks.turn(store.shown.head, n / NOTCHES)
        )
        self.slider.setRange(LOWEST * NOTCHES, HIGHEST * NOTCHES)
        self.slider.setPageStep(NOTCHES // 2)
        self.slider.setProperty("dial", True)
        self.slider.sliderPressed.connect(store.masks.grab)
        self.slider.sliderReleased.connect(lambda: store.masks.end_turn(store.shown.head))
        self.field = described(
            QLineEdit(), tr("Strength, as a number"), tr("Type any number. {tip}", tip=TIP)
        )
        self.field.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.field.setProperty("small", True)
        self.field.editingFinished.connect(self._typed)
        sized(self.field.setFixedWidth, 54)
        ends = Plain("−1", "note"), Plain("2", "note")
        line = Plain(tr("Strength"), "muted"), ends[0], self.slider, ends[1], Plain("×"), self.field
        self.setLayout(row(*line, spacing=5))

    def show_state(self, state: State) -> None:
        value = value_of(state.masks, *state.head)
        if not self.is_new(repr((state.head, value))):
            return
        strength = value if isinstance(value, float) else float(value is not Mode.ZERO)
        self.slider.setValue(round(min(max(strength, LOWEST), HIGHEST) * NOTCHES))
        self.field.setText("" if value in (Mode.MEAN, Mode.RULE) else f"{strength:zg}")
        self.field.setCursorPosition(0)

    def _typed(self) -> None:
        if self.field.isModified():
            self.field.setModified(False)
            with self.store.masks.reporting():
                self.store.masks.set(*self.store.shown.head, read_number(self.field.text()))
            self.is_new()  # so that a refused number gives way to the one in force
            self.show_state(self.store.shown)
