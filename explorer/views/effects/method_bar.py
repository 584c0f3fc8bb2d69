"""The choice of a method, and of what that method takes."""

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QSpinBox

from headscope.explorer.document.state import State
from headscope.explorer.panels.base import Follower
from headscope.explorer.session.store import Store
from headscope.explorer.views.effects.choices import REPLACING, EffectsChoices, Method
from headscope.language import Message, tr
from headscope.widgets.base.layout import boxed, row
from headscope.widgets.controls.buttons import Segments, described
from headscope.widgets.controls.labels import Plain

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
        Message("Tokens from B"),
        Message("Patching: the exact change when one token is taken from B"),
    ),
    (
        Method.KNOCKOUT,
        Message("Knockout"),
        Message("Hide each token from the last one, a few layers at a time"),
    ),
)
REPLACEMENTS = (
    (Method.ZERO, Message("zero"), Message("Switch each off")),
    (Method.MEAN, Message("its mean"), Message("Give each its mean output on ordinary text")),
    (Method.PATCH, "B", Message("Patching: take each from B")),
)


class MethodBar(Follower):
    """The methods, beside what heads are replaced with, or how many layers a knockout takes."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.methods = Segments(METHODS)
        self.replacements = Segments(REPLACEMENTS)
        self.replacements.show_value(Method.ZERO)
        self.layers = described(
            QSpinBox(minimum=1), tr("Layers at a time"), tr("The size of each window")
        )
        self.layers.setKeyboardTracking(False)
        self._with = boxed(row(Plain(tr("Replace with")), self.replacements))
        self._window = boxed(row(Plain(tr("Layers at a time")), self.layers))
        self.setLayout(row(self.methods, None, self._with, self._window))
        self.methods.chosen.connect(
            lambda x: self._choose(self.replacements.value if x is Method.ZERO else x)
        )
        self.replacements.chosen.connect(self._choose)
        self.layers.valueChanged.connect(lambda n: store.choose(EffectsChoices, layers=n))

    def show_state(self, state: State) -> None:
        choices = state.of(EffectsChoices)
        if replaces := choices.method in REPLACING:
            self.replacements.show_value(choices.method)
        self.methods.show_value(Method.ZERO if replaces else choices.method)
        self._with.setVisible(replaces)
        self._window.setVisible(choices.method is Method.KNOCKOUT)
        with QSignalBlocker(self.layers):
            self.layers.setMaximum(self.store.opened.config.n_layers if self.store.opened else 99)
            self.layers.setValue(choices.layers)

    def _choose(self, method: object) -> None:
        self.store.choose(EffectsChoices, method=method)
