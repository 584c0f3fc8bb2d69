"""The controls that choose a method and its options."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QSpinBox

from headscope.explorer.document.state import State
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.session.store import Store
from headscope.explorer.views.effects.choices import REPLACING_METHODS, EffectsChoices, Method
from headscope.language import Message, tr
from headscope.widgets.base.layout import row, widget_with
from headscope.widgets.controls.buttons import Segments, with_help
from headscope.widgets.controls.labels import PlainLabel

METHODS = (
    (
        Method.DIRECT,
        Message("Direct effect"),
        Message("What each head and MLP itself adds to the answer's score"),
    ),
    (
        Method.ZERO,
        Message("Replace heads"),
        Message("The exact change in that score when each is replaced"),
    ),
    (
        Method.TOKENS,
        Message("Swap in a word of B"),
        Message("Patching: the exact change when one token is taken from B"),
    ),
    (
        Method.KNOCKOUT,
        Message("Hide a word"),
        Message("Knockout: hide each token from the last one, a few layers at a time"),
    ),
)
REPLACEMENTS = (
    (Method.ZERO, Message("nothing"), Message("Switch each off")),
    (Method.MEAN, Message("its mean"), Message("Give each its mean output on ordinary text")),
    (Method.PATCH, "B", Message("Patching: take each from B")),
)


class MethodBar(StoreObserver):
    """The methods, beside the current one's option: a replacement, or a window of layers."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.methods = Segments(METHODS)
        self.replacements = Segments(REPLACEMENTS)
        self.replacements.show_value(Method.ZERO)
        self.layers = with_help(
            QSpinBox(minimum=1), tr("Layers at a time"), tr("The size of each window")
        )
        self.layers.setKeyboardTracking(False)
        self._replacement_box = widget_with(row(PlainLabel(tr("Replace with")), self.replacements))
        self._window_size_box = widget_with(row(PlainLabel(tr("Layers at a time")), self.layers))
        self.setLayout(row(self.methods, None, self._replacement_box, self._window_size_box))
        self.methods.chosen.connect(self._choose_from_methods)
        self.replacements.chosen.connect(self._choose)
        self.layers.valueChanged.connect(lambda size: store.choose(EffectsChoices, layers=size))

    def show_state(self, state: State) -> None:
        choices = state.of(EffectsChoices)
        is_replacing = choices.method in REPLACING_METHODS
        if is_replacing:
            self.replacements.show_value(choices.method)
        self.methods.show_value(Method.ZERO if is_replacing else choices.method)
        self._replacement_box.setVisible(is_replacing)
        self._window_size_box.setVisible(choices.method is Method.KNOCKOUT)
        with QSignalBlocker(self.layers):
            self.layers.setMaximum(
                self.store.model_info.config.n_layers if self.store.model_info else 99
            )
            self.layers.setValue(choices.layers)

    def _choose_from_methods(self, method: object) -> None:
        # The ZERO segment stands for all the replacing methods, which `replacements` tells apart.
        self._choose(self.replacements.value if method is Method.ZERO else method)

    def _choose(self, method: object) -> None:
        self.store.choose(EffectsChoices, method=method)
