"""The chosen head: its rule, its mask, and the slider that swaps heads for their rules."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.base import UNTRAINED, Follower, Landmark, Panel
from headscope.explorer.panels.wall import WallView
from headscope.explorer.session.store import Store
from headscope.models.heads import Mode, head_name
from headscope.widgets.controls import Segments, button, slider
from headscope.widgets.labels import Label, Line
from headscope.widgets.layout import Scroller, column, row, rule
from headscope.widgets.scales import short, signed

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.models.rules.rule import Rule

MODES = (
    (None, "On", "Leave this head as it is"),
    (Mode.ZERO, "Zero", "Clear this head's context vectors"),
    (Mode.MEAN, "Mean", "Give it one fixed context vector, its mean over the reference text"),
    (Mode.RULE, "Rule", "Take its weights from its rule in place of q·k. It keeps its values."),
)
POOR_FIT = 0.65


class HeadsPanel(Panel):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.all, self.card, self.swap = WallView(store), HeadCard(store), RuleSlider(store)
        layout = column(self.all, rule(), self.card, self.swap)
        layout.setStretch(0, 1)
        self.fill(column(Scroller(layout)))


class HeadCard(Follower):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.heading = Line(look="title")
        self.rule, self.terms, self.fit = (
            Label(lines=3),
            Label(look="note", lines=2),
            Label(look="note"),
        )
        self.terms.setToolTip("What each term adds to a key's score, before the softmax")
        self.fit.setToolTip("The share of its attention that the rule puts in the right place")
        self.modes = Segments(MODES)
        self.modes.setAccessibleName("Mask")
        Landmark.MASK.mark(self.modes)
        self.whole_layer = button(
            "Mask layer",
            "Mask or unmask every head of this layer",
            lambda: store.toggle_layer(store.shown.head[0]),
        )
        self.only = button(
            "Only this",
            "Mask or unmask the other heads of this layer",
            lambda: store.isolate(store.shown.head),
        )
        for each in (self.whole_layer, self.only):
            each.setProperty("tight", True)
        heading = row(self.heading, self.whole_layer, self.only, spacing=4)
        self.setLayout(column(heading, self.rule, self.terms, self.fit, self.modes, spacing=2))
        self.modes.chosen.connect(self._choose)

    def _choose(self, mode: Mode | None) -> None:
        store = self.store
        if mode is None and self._by_slider():
            store.complained.emit("The slider has replaced this head. Slide it back to undo that.")
            self.show_state(store.shown)
        else:
            store.mask(store.shown.head, mode)

    def _by_slider(self) -> bool:
        state, frame = self.store.shown, self.store.frame
        replaced = islice(frame.rules if frame else (), state.rule_heads)
        return state.head not in dict(state.masks) and state.head in replaced

    def show_state(self, state: State) -> None:
        self.heading.setText(f"Head {head_name(state.head)}")
        self.modes.show_value(Mode.RULE if self._by_slider() else dict(state.masks).get(state.head))

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        self.show_state(self.store.shown)
        if rule := frame.rules.get(frame.state.head):
            self.rule.setText(str(rule))
            self.terms.setText("   ".join(_term(*term) for term in rule.coefficients))
            self.fit.setText(_fit(rule))
        elif Task.RULES in frame.stopped:
            self.show_nothing("The rules are not fitted yet. Resume that in the status bar.")
        else:
            self.show_nothing("Fitting a rule to every head. This is done once for each model.")

    def show_nothing(self, hint: str) -> None:
        self.rule.setText("")
        self.terms.setText(hint)
        self.fit.setText("")


def _term(name: str, weight: float) -> str:
    return f"{name} {signed(weight, 1)}".replace(" ", "\N{NO-BREAK SPACE}")


def _fit(rule: Rule) -> str:
    fit, baseline = rule.overlap, rule.start_only_overlap
    if fit < POOR_FIT:
        return f"Poor fit: {fit:.0%} on unseen text (start only: {baseline:.0%})"
    return f"Overlap {fit:.0%} on unseen text (start only: {baseline:.0%})"


class RuleSlider(Follower):
    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.slider = slider(
            "Heads replaced by their rules",
            "Replace the heads that are safest to replace. Your own masks override this.",
            lambda count: store.update(rule_heads=count),
        )
        Landmark.SLIDER.mark(self.slider)
        self.count, self.score = Line(look="muted", right=True), Label(look="note", lines=2)
        self.count.setFixedWidth(112)
        self.setLayout(column(row(self.slider, self.count), self.score, spacing=0))

    def show_state(self, state: State) -> None:
        opened = self.store.opened
        total = opened.config.layers * opened.config.heads if opened else 0
        self.slider.setEnabled(bool(total))
        self.slider.setMaximum(total)
        self.slider.setPageStep(opened.config.heads if opened else 1)
        self.slider.setValue(state.rule_heads)
        self.count.setText(f"{state.rule_heads} of {total} heads" if total else "")

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        if not frame.state.rule_heads:
            self.show_nothing("")
        elif not frame.opened.about.trained:
            self.score.setText(UNTRAINED)
        elif score := frame.perplexity:
            self.score.setText(
                f"Perplexity {short(score.masked, 1)} with these rules; "
                f"{short(score.untouched, 1)} untouched; {short(score.means, 1)} with means."
            )
        elif len(frame.tokens) < 2:
            self.score.setText("Perplexity needs at least two tokens.")
        else:
            stopped = frame.stopped & {Task.PERPLEXITY, *frame.waiting}
            self.score.setText("Perplexity: stopped." if stopped else "Perplexity: …")

    def show_nothing(self, hint: str) -> None:
        self.score.setText("Slide to replace the dumbest heads by their rules.")
