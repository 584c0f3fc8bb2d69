"""The dial that sets the chosen head's strength."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from headscope.explorer.document.masks import value_of
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.session.store import Store
from headscope.explorer.tables.typed_numbers import read_number
from headscope.language import Message, tr
from headscope.models.masks import Mode
from headscope.widgets.base.layout import row
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import slider, with_help
from headscope.widgets.controls.labels import PlainLabel

if TYPE_CHECKING:
    from headscope.explorer.document.state import State

MIN_STRENGTH = -1
MAX_STRENGTH = 2
STEPS_PER_UNIT = 20
TIP = Message(
    "Multiplies what this head adds. 1 leaves it as it is, 0 switches it off, −1 makes it push "
    "the other way, and 2 doubles it."
)


class StrengthDial(StoreObserver):
    """A slider from −1 to 2, and a field that takes any number."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.slider = slider(
            tr("Strength"),
            TIP,
            lambda steps: store.masks.turn(store.shown.head, steps / STEPS_PER_UNIT),
        )
        self.slider.setRange(MIN_STRENGTH * STEPS_PER_UNIT, MAX_STRENGTH * STEPS_PER_UNIT)
        self.slider.setPageStep(STEPS_PER_UNIT // 2)
        self.slider.setProperty("dial", True)
        self.slider.sliderPressed.connect(store.masks.grab)
        self.slider.sliderReleased.connect(lambda: store.masks.end_turn(store.shown.head))
        self.field = with_help(
            QLineEdit(), tr("Strength, as a number"), tr("Type any number. {tip}", tip=TIP)
        )
        self.field.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.field.setProperty("small", True)
        self.field.editingFinished.connect(self._on_editing_finished)
        apply_scaled(self.field.setFixedWidth, 54)
        min_label = PlainLabel("−1", "note")
        max_label = PlainLabel("2", "note")
        title = PlainLabel(tr("Strength"), "muted")
        self.setLayout(
            row(title, min_label, self.slider, max_label, PlainLabel("×"), self.field, spacing=5)
        )

    def show_state(self, state: State) -> None:
        value = value_of(state.masks, *state.head)
        if not self.is_new(repr((state.head, value))):
            return
        if isinstance(value, float):
            strength = value
        elif value is Mode.ZERO:
            strength = 0.0
        else:
            strength = 1.0
        clamped_strength = min(max(strength, MIN_STRENGTH), MAX_STRENGTH)
        self.slider.setValue(round(clamped_strength * STEPS_PER_UNIT))
        self.field.setText("" if value in (Mode.MEAN, Mode.RULE) else f"{strength:zg}")
        self.field.setCursorPosition(0)

    def _on_editing_finished(self) -> None:
        if self.field.isModified():
            self.field.setModified(False)
            with self.store.reporting_errors():
                self.store.masks.set(*self.store.shown.head, read_number(self.field.text()))
            self.is_new()  # forces a redraw, so that a refused number is replaced
            self.show_state(self.store.shown)
