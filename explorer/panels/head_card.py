"""The chosen head: its rule, its mask, and the slider that swaps heads for their rules."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.panels.base import Follower, Landmark, Panel
from headscope.explorer.panels.finding import duration
from headscope.explorer.panels.wall import WallView
from headscope.explorer.panels.words import UNTRAINED
from headscope.explorer.session.store import Store
from headscope.models.heads import head_name
from headscope.models.masks import Mode
from headscope.models.rules.kinds import CLEAR_COPYING, MOSTLY, Trait
from headscope.widgets.base.layout import Scroller, column, row, rule
from headscope.widgets.base.scales import short, signed
from headscope.widgets.base.sizes import sized
from headscope.widgets.controls.buttons import (
    Segments,
    button,
    described,
    plain_tip,
    restyle,
    slider,
)
from headscope.widgets.controls.labels import Label, Line

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.models.rules.rule import Overlap, Rule

MODES = (
    (None, "On", "Leave this head as it is"),
    (Mode.ZERO, "Zero", "Clear this head's context vectors"),
    (Mode.MEAN, "Mean", "Give it one fixed context vector, its mean over the reference text"),
    (Mode.RULE, "Rule", "Take its weights from its rule in place of q·k. It keeps its values."),
)
TERMS_TIP = "What each part of the rule adds to a key's score:"
FIT_TIP = (
    "Overlap is the share of its attention that the rule puts in the right place. Resting on the "
    "start token makes it look good, so “awake” counts only the rest of the attention. “No rule” "
    "is an even spread."
)


class HeadsPanel(Panel):
    """The panel with the wall of heads, the chosen head's card and the rule slider."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.all, self.card, self.swap = WallView(store), HeadCard(store), RuleSlider(store)
        layout = column(self.all, rule(), self.card, self.swap)
        layout.setStretch(0, 1)
        self.fill(column(Scroller(layout)))


class HeadCard(Follower):
    """Shows the chosen head's rule and how well it fits, with the controls that mask it."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.heading = Line(look="title")
        self.rule, self.hint, self.fit = (
            Label(lines=2),
            Label(look="note"),
            Label(look="note"),
        )
        self.own_fit, self.writes = Line(look="note"), Line(look="note")
        for each in (self.fit, self.own_fit):
            described(each, "Overlap", FIT_TIP)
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
        for made in (self.whole_layer, self.only):
            made.setProperty("tight", True)
        heading = row(self.heading, self.whole_layer, self.only, spacing=4)
        notes = column(self.hint, self.fit, self.own_fit, self.writes, spacing=0)
        self.setLayout(column(heading, self.rule, notes, self.modes, spacing=2))
        self.numbers = [self.rule, self.fit, self.own_fit, self.writes]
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
        replaced = frame.safest[: state.rule_heads] if frame else []
        return state.head not in state.masks.heads and state.head in replaced

    def show_state(self, state: State) -> None:
        self.heading.setText(f"Head {head_name(state.head)}")
        self.modes.show_value(Mode.RULE if self._by_slider() else state.masks.heads.get(state.head))

    def has_part(self, frame: Frame) -> bool:
        return frame.focus is not None

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        self.show_state(self.store.shown)
        plan = (self.store.frame or frame).plan  # an early Frame has none
        head, stopped = frame.state.head, plan.seconds.get(Task.RULES)
        if wiring := frame.opened.about.wiring.get(head):
            self.show_nothing(wiring.how)
            self.rule.setText(wiring.does)
            return
        if rule := frame.rules.get(head):
            self.rule.setText(card_sentence(frame, focus, rule))
            tip = [f"In the reference text: {rule}", "", TERMS_TIP, *rule.explained()]
            self.rule.setToolTip(plain_tip("\n".join(tip)))
            self.hint.hide()
            self.fit.setText(_fit(rule))
            self._show_own_fit(focus.fit)
            for each in (self.fit, self.own_fit):
                each.show()
        elif stopped is not None:
            about = f", which takes about {duration(stopped)}" if stopped else ""
            self.show_nothing(f"No rule yet. Resume, in the status bar, starts the fit{about}.")
        elif frame.timeline:
            self.show_nothing("No rule yet, for this step.")
        else:
            self.show_nothing("Fitting a rule to every head. This is done once for each model.")
        self.writes.show()
        copying = frame.traits.get(Trait.COPYING)
        self.writes.setText("" if copying is None else _writes(float(copying[head])))

    def _show_own_fit(self, fit: Overlap | None) -> None:
        poor = fit is not None and fit.is_poor
        words = "Poor on your text" if poor else "On your text"
        self.own_fit.setText(f"{words}: {fit.whole:.0%}; awake {fit.awake:.0%}" if fit else "")
        restyle(self.own_fit, "look", "warning" if poor else "note")

    def show_nothing(self, hint: str) -> None:
        self.hint.setText(hint)
        self.hint.show()
        self.rule.setToolTip("")
        self.rule.setText("")
        for each in (self.fit, self.own_fit, self.writes):
            each.setText("")
            each.hide()


def card_sentence(frame: Frame, focus: Focus, rule: Rule) -> str:
    """Returns a sentence on what the head does, qualified if the text on show disagrees."""
    on_first = focus.head.attention[:, 0]
    if rule.finding:
        return rule.finding
    if len(on_first) > 1 and (resting := float(on_first[1:].mean())) >= MOSTLY:
        first = "the start token" if frame.tokens.has_start else "the first token"
        if focus.position == 0 or on_first[focus.position] >= 0.5:
            return f"It is resting here: it gives {first} {resting:.0%} of its attention."
        if not (focus.fit and focus.fit.is_poor):
            return f"Mostly rests on {first}. Otherwise it {rule.does}."
    if focus.fit and focus.fit.is_poor and not rule.fit.is_poor:
        return "Its usual rule does not describe what it does in this text."
    if focus.fit and rule.fit.resting >= MOSTLY > focus.fit.resting:
        return f"When it is not resting, it {rule.does}."
    return str(rule)


def _fit(rule: Rule) -> str:
    awake = f"awake {rule.fit.awake:.0%} (no rule: {rule.baseline.awake:.0%})"
    if rule.adds_little:
        return f"The rule adds little: {awake}"
    return f"{'Poor fit:' if rule.fit.is_poor else 'Overlap'} {rule.overlap:.0%}; {awake}"


def _writes(logits: float) -> str:
    if round(abs(logits), 1) < CLEAR_COPYING:
        return f"Little copying: {signed(logits, 1)} logits"
    verb = "Copies" if logits > 0 else "Suppresses"
    return f"{verb} the token it looks at: {signed(logits, 1)} logits"


class RuleSlider(Follower):
    """The slider that replaces the safest heads by their rules, with the perplexity that gives."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.slider = slider(
            "Heads replaced by their rules",
            "Replace the heads that are safest to replace. Your own masks override this.",
            lambda count: store.update(rule_heads=count),
        )
        self.count, self.score = Line(look="muted", right=True), Label(look="note", lines=2)
        sized(self.count.setFixedWidth, 112)
        self.numbers = [self.score]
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
