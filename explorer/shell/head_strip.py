"""One line that stands in for the heads and the next token, where large type leaves no room."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QSpinBox

from headscope.explorer.document.masks import value_of
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.panels.head_card import SWITCH_TIP, switch_caption
from headscope.explorer.panels.words import percent, quoted
from headscope.explorer.session.store import Store
from headscope.language import labelled, tr
from headscope.models.masks import OFF, Mode
from headscope.widgets.base.layout import row
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import toggle, with_help
from headscope.widgets.controls.labels import ElidedLabel, PlainLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State


class HeadStrip(StoreObserver):
    """Chooses a head, switches it off, and names the likeliest next token."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.layer = with_help(QSpinBox(), tr("Layer"), tr("The chosen head's layer"))
        self.head = with_help(QSpinBox(), tr("Head"), tr("The chosen head's number in its layer"))
        self.switch = toggle(tr("On"), SWITCH_TIP, lambda _: store.masks.toggle(store.shown.head))
        self.switch.setProperty("switch", True)
        self.next = ElidedLabel(look="title", right=True)
        self.numbers = [self.next]
        layer_label, head_label = (PlainLabel(name) for name in (tr("Layer"), tr("Head")))
        layout = row(layer_label, self.layer, head_label, self.head, self.switch, self.next)
        apply_scaled(layout.setContentsMargins, 8, 3, 8, 0)
        self.setLayout(layout)
        for box in (self.layer, self.head):
            box.setKeyboardTracking(False)
            box.valueChanged.connect(
                lambda: store.choose_head((self.layer.value(), self.head.value()))
            )

    def show_state(self, state: State) -> None:
        if info := self.store.model_info:
            counts = info.config.n_layers, info.config.n_heads
            for box, count, value in zip((self.layer, self.head), counts, state.head, strict=True):
                with QSignalBlocker(box):
                    box.setMaximum(count - 1)
                    box.setValue(value)
        is_on = value_of(state.masks, *state.head) not in OFF
        self.switch.setChecked(is_on)
        self.switch.setText(switch_caption(None if is_on else Mode.ZERO))

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        predictions = focus.predictions
        if predictions is None or not frame.model_info.metadata.trained:
            self.next.setText("")
            return
        top = int(predictions.probs.argmax())
        text = f"{quoted(predictions.labels[top])} {percent(predictions.probs[top])}"
        if frame.masks and not predictions.other_text:
            text = tr(
                "{now}, from {before}", now=text, before=percent(predictions.baseline_probs[top])
            )
        self.next.setText(labelled(tr("Next token"), text))

    def show_nothing(self, hint: str) -> None:
        self.next.setText("")
