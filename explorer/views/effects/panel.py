from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtWidgets import QLineEdit

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.state import WORK
from headscope.explorer.panels.base import UNTRAINED, ViewOf, quoted
from headscope.explorer.panels.wall import connect_wall, mark_wall
from headscope.explorer.registry import View
from headscope.explorer.session.session import Session
from headscope.explorer.views.effects.choices import EffectsChoices, Method
from headscope.models.heads import Head, head_name
from headscope.widgets.columns import Bars, Numbers, Texts
from headscope.widgets.controls import Segments, button, described, restyle
from headscope.widgets.labels import Label, Plain
from headscope.widgets.layout import Scroller, boxed, column, row
from headscope.widgets.legend import Legend
from headscope.widgets.scales import Array, Scale, exact, short, signed
from headscope.widgets.table import Table
from headscope.widgets.wall import Tiles, Wall

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.effects.compute import Effects

METHODS = (
    (Method.DIRECT, "Direct effect", "What each head writes straight into the metric"),
    (Method.ZERO, "Mask: zero", "The exact change in the metric when each head is zeroed"),
    (Method.MEAN, "Mask: mean", "The exact change when each head is given its mean"),
    (Method.PATCH, "Patch", "The exact change when each head is taken from a second sentence"),
)
MEANINGS = {
    Method.DIRECT: "direct share",
    Method.ZERO: "change if zeroed",
    Method.MEAN: "change with its mean",
    Method.PATCH: "change if patched",
}
BACKUP = "A head with a large direct effect may not be missed: later heads can make up for it."


class EffectsView(ViewOf["Effects"]):
    view = View.EFFECTS

    def __init__(self, session: Session) -> None:
        super().__init__(store := session.store)
        self.fields = {
            "target": self._field("target", "top prediction", "One token, with its leading space"),
            "rival": self._field(
                "rival", "the average token", "Optional: one token to compare it with"
            ),
            "donor": self._field("donor", "a sentence of the same length", "Where heads come from"),
        }
        target, rival, donor = self.fields.values()
        self.methods = Segments(METHODS)
        self.donor_row = boxed(row(Plain("Patch in from"), donor))
        self.summary, self.note = Label(lines=2), Label(BACKUP, "note")
        self.start = button("Start", "Start this sweep", lambda: session.start(Task.VIEW))
        self.cancel = button("Cancel", "Stop this sweep", session.cancel)
        self.map, self.legend = Wall("Effect of each head"), Legend()
        self.ranking = Table(
            "Heads by effect", "Click to inspect a head. Right-click or M masks it."
        )
        self.ranking.setFixedWidth(150)
        self.ranked: list[Head] = []

        status = row(self.summary, self.start, self.cancel)
        status.setStretchFactor(self.summary, 1)
        results = row(self.map, self.ranking)
        layout = column(
            row(Plain("Target"), target, Plain("against"), rival),
            self.methods,
            self.donor_row,
            status,
            results,
            self.legend,
            self.note,
        )
        layout.setStretchFactor(results, 1)
        self.setLayout(column(Scroller(layout)))
        self.methods.chosen.connect(lambda method: store.choose(EffectsChoices, method=method))
        connect_wall(self.map, store)
        self.ranking.activated.connect(lambda n: store.choose_head(self.ranked[n]))
        self.ranking.alternate.connect(lambda n: store.toggle_mask(self.ranked[n]))
        self.ranking.hovered.connect(
            lambda n: store.hover_head(None if n is None else self.ranked[n])
        )

    def _field(self, name: str, placeholder: str, tip: str) -> QLineEdit:
        field = described(QLineEdit(), name.capitalize(), tip)
        field.setPlaceholderText(placeholder)
        field.textEdited.connect(lambda text: self.store.choose(EffectsChoices, **{name: text}))
        return field

    def show_state(self, state: State) -> None:
        for name, field in self.fields.items():
            if field.text() != getattr(state.of(EffectsChoices), name):
                field.setText(getattr(state.of(EffectsChoices), name))
        self.methods.show_value(state.of(EffectsChoices).method)
        self.donor_row.setVisible(state.of(EffectsChoices).method is Method.PATCH)
        frame = self.store.frame
        asks_anew = frame and state.differences(frame.state) & {*WORK, "pinned", EffectsChoices}
        if frame and asks_anew and state.of(EffectsChoices).method is not Method.DIRECT:
            self._show_values(frame, None)  # a sweep's numbers must not outlive its question

    def show_marks(self) -> None:
        mark_wall(self.map, self.store)
        rows = {head: n for n, head in enumerate(self.ranked)}
        hovered = self.store.hovered_head
        self.ranking.show_marks(rows.get(self.store.shown.head), rows.get(hovered or (-1, -1)))

    def show_nothing(self, hint: str) -> None:
        self.map.hint = hint
        self.map.show_content(None)
        self.ranking.show_columns([])
        self.summary.setText("")
        self.start.hide()
        self.cancel.hide()

    def show_result(self, frame: Frame, focus: Focus, effects: Effects) -> None:
        self.start.setVisible(Task.VIEW in frame.stopped)
        self.cancel.setVisible(frame.running is Task.VIEW)
        self.summary.setText(effects.problem or _summary(frame, focus, effects))
        untyped = (
            frame.state.of(EffectsChoices).method is Method.PATCH
            and not frame.state.of(EffectsChoices).donor
        )
        restyle(self.summary, "look", "warning" if effects.problem and not untyped else "plain")
        self.note.setText(BACKUP if frame.opened.about.trained else UNTRAINED)
        self._show_values(frame, effects.values)

    def _show_values(self, frame: Frame, given: Array | None) -> None:
        config, meaning = frame.opened.config, MEANINGS[frame.state.of(EffectsChoices).method]
        values = np.full((config.layers, config.heads), np.nan, "f4") if given is None else given
        known = np.nan_to_num(values)
        scale = Scale.fitting(known)

        def caption(value: float) -> str:
            return short(value, 1) if abs(value) >= max(0.05, scale.limit / 20) else ""

        def describe(head: Head) -> str:
            number = "not known yet" if np.isnan(values[head]) else exact(values[head])
            return f"Head {head_name(head)}\n{meaning}: {number}"

        self.map.show_content(Tiles(values, scale, caption, describe))
        order = np.argsort(-np.abs(values), axis=None, kind="stable")[: (~np.isnan(values)).sum()]
        self.ranked = [divmod(n, config.heads) for n in order.tolist()]
        ranked = values.ravel()[order]
        self.ranking.show_columns(
            [
                Texts([head_name(head) for head in self.ranked], title="head", width=36),
                Bars(ranked, meaning, scale, share=1),
                Numbers(ranked, meaning, signed, title="effect", width=42),
            ]
        )
        self.legend.show_scale(scale if self.ranked else None, f"{meaning}, in logits")


def _summary(frame: Frame, focus: Focus, effects: Effects) -> str:
    rival = f"“{effects.rival}”" if effects.rival else "the average token"
    choices = frame.state.of(EffectsChoices)
    text = (
        f"After {quoted(frame.tokens.labels[focus.position])}, “{effects.target}” leads "
        f"{rival} by {signed(effects.metric)} logits."
    )
    if frame.opened.about.trained and (choices.target[:1].isalpha() or choices.rival[:1].isalpha()):
        text += " Inside a sentence, a word starts with a space (·)."
    if effects.donor_metric is not None:
        text += f" In the second sentence, by {signed(effects.donor_metric)}."
    if Task.VIEW in frame.stopped:
        seconds = max(effects.seconds, 1)
        time = f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} minutes"
        text += f" The whole sweep takes about {time}."
    return text


PANEL = EffectsView
