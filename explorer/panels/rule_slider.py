"""The slider that replaces heads by their rules, and what that costs the model."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.base import Landmark, StoreObserver
from headscope.explorer.panels.words import UNTRAINED
from headscope.explorer.registry import Pane
from headscope.explorer.session.store import Store
from headscope.language import Message, tr
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.scales import Scale, format_short
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.base.theme import ROW
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import slider
from headscope.widgets.controls.labels import ElidedLabel, Label, PlainLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.models.analysis.predictions import Perplexity

NOTE = Message(
    "The heads that are safest to replace go first. A bar is the perplexity: how unsure the model "
    "is of each next token. Shorter is better. A muted head passes on only its average."
)


def headline_text(frame: Frame, perplexity: Perplexity) -> str:
    config = frame.model_info.config
    ratio = perplexity.masked / perplexity.unmasked
    count = frame.state.rule_heads
    total = config.n_layers * config.n_heads
    change = abs(ratio - 1)
    if frame.state.masks or frame.state.memory:
        setting = tr(
            "{count} of {total} heads replaced by rules, and your own masks",
            count=count,
            total=total,
        )
    else:
        setting = tr("{count} of {total} heads replaced by rules", count=count, total=total)
    if round(100 * ratio) == 100:
        return tr("With {setting}, the model is as sure of this text as before.", setting=setting)
    if ratio >= 2:
        return tr(
            "With {setting}, the model is {ratio} times as unsure of this text.",
            setting=setting,
            ratio=format_short(ratio, 1),
        )
    if ratio > 1:
        return tr(
            "With {setting}, the model is {change:.0%} more unsure of this text.",
            setting=setting,
            change=change,
        )
    return tr(
        "With {setting}, the model is {change:.0%} less unsure of this text.",
        setting=setting,
        change=change,
    )


def perplexity_columns(perplexity: Perplexity) -> list[Column]:
    values = np.array(perplexity, np.float32)
    return [
        Texts([tr("the real heads"), tr("their rules"), tr("those heads muted")], width=120),
        Numbers(values, tr("perplexity"), lambda value: format_short(value, 1), width=48),
        Bars(values, tr("perplexity"), Scale.fitting(values, signed=False), share=1),
    ]


class RuleSlider(StoreObserver):
    """Replaces the safest heads by their rules, and compares that with mean-ablating them."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.setProperty("band", True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
        self.slider = slider(
            tr("Heads replaced by their rules"),
            tr("How many heads can a rule of one line replace? The safest go first."),
            lambda count: store.update(rule_heads=count),
        )
        self.invitation = PlainLabel(tr("Heads replaced by rules"), "title")
        self.headline = Label(look="title")
        self.count = ElidedLabel(look="muted", right=True)
        self.scores = Table(
            tr("Perplexity"), tr("How unsure the model is of this text"), fewest_rows=0
        )
        self.scores.background = "band"
        self.scores.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.note = Label(NOTE, "note")
        apply_scaled(self.count.setFixedWidth, 112)
        apply_scaled(self.scores.setFixedHeight, 3 * ROW)
        self.numbers = [self.headline, self.scores]
        Landmark.RULES.mark(self.slider)
        # The slider is lowest, so that it stays under the mouse as the bars appear.
        layout = column(
            self.headline, self.scores, self.note, row(self.invitation, self.slider, self.count)
        )
        apply_scaled(layout.setContentsMargins, 10, 6, 10, 6)
        self.setLayout(layout)

    def show_state(self, state: State) -> None:
        model_info = self.store.model_info
        total = model_info.config.n_layers * model_info.config.n_heads if model_info else 0
        self.setVisible(Pane.RULES in state.view.panes)
        self.slider.setEnabled(bool(total))
        self.slider.setMaximum(total)
        self.slider.setPageStep(model_info.config.n_heads if model_info else 1)
        self.slider.setValue(state.rule_heads)
        self.count.setText(
            tr("{count} of {total} heads", count=state.rule_heads, total=total) if total else ""
        )
        for widget in (self.headline, self.scores, self.note):
            widget.setVisible(bool(state.rule_heads))

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        self.show_nothing("")
        if not frame.state.rule_heads:
            return
        if not frame.model_info.metadata.trained:
            self.headline.setText(UNTRAINED)
        elif perplexity := frame.perplexity:
            self.headline.setText(headline_text(frame, perplexity))
            self.scores.show_columns(perplexity_columns(perplexity))
        elif len(frame.tokens) < 2:
            self.headline.setText(tr("Type a longer text, to see what the rules cost."))
        elif frame.stopped & {Task.PERPLEXITY, *frame.waiting}:
            self.headline.setText(tr("Stopped. Resume, in the status bar, goes on."))
        else:
            self.headline.setText(tr("Measuring what the rules cost…"))

    def show_nothing(self, hint: str) -> None:
        self.headline.setText("")
        self.scores.show_columns([])
