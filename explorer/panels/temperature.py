"""The slider for the temperature, which Layers and Write share."""

from headscope.explorer.document.state import MAX_TEMPERATURE, State
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.session.store import Store
from headscope.language import tr
from headscope.widgets.base.layout import row
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import slider
from headscope.widgets.controls.labels import PlainLabel

STEPS_PER_UNIT = 10


class TemperatureDial(StoreObserver):
    """A slider, with its name and its number."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.slider = slider(
            tr("Temperature"),
            tr("The logits are divided by it. Below 1 the best guess gains, and above 1 the rest."),
            lambda steps: store.update(temperature=steps / STEPS_PER_UNIT),
        )
        self.slider.setRange(1, round(MAX_TEMPERATURE * STEPS_PER_UNIT))
        self.slider.setPageStep(STEPS_PER_UNIT // 2)
        self.number = PlainLabel()
        apply_scaled(self.number.setFixedWidth, 26)
        self.setLayout(row(PlainLabel(tr("Temperature"), "muted"), self.slider, self.number))

    def show_state(self, state: State) -> None:
        self.slider.setValue(round(state.temperature * STEPS_PER_UNIT))
        self.number.setText(f"{state.temperature:.1f}")
