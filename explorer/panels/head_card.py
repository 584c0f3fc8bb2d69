"""The chosen head's card: what it does, its switch and its strength."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.masks import value_of
from headscope.explorer.document.state import Fold
from headscope.explorer.panels.base import Landmark, Panel, StoreObserver
from headscope.explorer.panels.card_passages import CardPassages
from headscope.explorer.panels.card_words import describe, statistics_sentences
from headscope.explorer.panels.finding import format_duration
from headscope.explorer.panels.fold import FoldOut
from headscope.explorer.panels.mask_menus import add_finer_masks
from headscope.explorer.panels.strength import StrengthDial
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.wall import WallView
from headscope.explorer.panels.words import head_words
from headscope.language import Message, capitalised, join_sentences, tr, translated
from headscope.models.heads import Head
from headscope.models.masks import Mode
from headscope.widgets.base.glossary import definitions_in
from headscope.widgets.base.layout import Scroller, column, row, separator_line
from headscope.widgets.controls.buttons import (
    MenuButton,
    Segments,
    button,
    plain_tip,
    toggle,
)
from headscope.widgets.controls.labels import ElidedLabel, Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

MODES = (
    (None, Message("On"), Message("Leave this head as it is")),
    (Mode.ZERO, Message("Off"), Message("It adds nothing")),
    (
        Mode.MEAN,
        Message("Muted"),
        Message("Give it one fixed context vector: its mean over many sentences"),
    ),
    (
        Mode.RULE,
        Message("Rule"),
        Message("Take its weights from its rule in place of q·k. It keeps its values."),
    ),
)
SENTENCE_LINES = 3  # are kept free, so that the wall stays put from head to head
TERMS_TIP = Message("What each part of the rule adds to a key's score:")
SWITCH_TIP = Message(
    "Switch this head off, and see what the next token does. Off clears what it writes. In "
    "one of its passages, it gets its mean instead."
)


class HeadsPanel(Panel):
    """The panel with the wall of heads and the chosen head's card."""

    def __init__(self, context: ViewContext) -> None:
        super().__init__(context.store)
        self.all = WallView(context.store)
        self.card = HeadCard(context)
        layout = column(self.all, separator_line(), self.card, spacing=3)
        layout.setStretch(0, 1)
        self.fill(column(Scroller(layout)))


class HeadCard(StoreObserver):
    """Says what the chosen head does. The other masks and the statistics fold out."""

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self.heading = ElidedLabel(look="title")
        self.rule = Label(lines=SENTENCE_LINES)
        self.passages = CardPassages(context)
        self.figures = Label(look="note")
        self.switch = toggle(tr("On"), SWITCH_TIP, self._on_switch_toggled)
        # Each head's strength before it was switched off, for when it is switched on again.
        self._saved_strengths: dict[Head, float] = {}
        self.switch.setAccessibleName(tr("On or off"))
        self.switch.setProperty("switch", True)
        self.modes = Segments(MODES)
        self.modes.setAccessibleName(tr("Mask"))
        Landmark.SWITCH.mark(self.switch)
        self.whole_layer = button(
            tr("Layer off"),
            tr("Switch every head of this layer off, or on again"),
            lambda: store.masks.toggle_layer(store.shown.head[0]),
        )
        self.only = button(
            tr("Only this"),
            tr("Switch the other heads of this layer off, or on again"),
            lambda: store.masks.isolate(store.shown.head),
        )
        self.finer = MenuButton(
            tr("Finer"), tr("Change an MLP, some tokens or links, or paste a table")
        )
        add_finer_masks(self.finer.menu(), store, self)
        for widget in (self.whole_layer, self.only, self.finer):
            widget.setProperty("tight", True)
        mask_buttons = row(self.whole_layer, self.only, self.finer, spacing=4)
        self.strength = StrengthDial(store)
        self.more = FoldOut(store, Fold.CARD, tr("More"), self.modes, mask_buttons, self.figures)
        heading = row(self.heading, self.switch)
        self.setLayout(
            column(heading, self.rule, self.passages, self.strength, self.more, spacing=3)
        )
        self.numbers = [self.rule, self.figures]
        self.modes.chosen.connect(self._set_mode)

    def _on_switch_toggled(self, is_on: bool) -> None:
        head = self.store.shown.head
        strength = self._saved_strengths.pop(head, None)
        if is_on and strength:
            self.store.masks.set(*head, strength)
            return
        current_value = value_of(self.store.state.masks, *head)
        if not is_on and isinstance(current_value, float):
            self._saved_strengths[head] = current_value
        self._set_mode(None if is_on else self.store.masks.off_mode(head))

    def _set_mode(self, mode: Mode | None) -> None:
        store = self.store
        if mode is None and self._is_replaced_by_slider():
            store.complained.emit(
                tr("The slider in Whole text has replaced this head. Slide it back.")
            )
            self.show_state(store.shown)
        else:
            store.masks.set(*store.shown.head, mode)

    def _is_replaced_by_slider(self) -> bool:
        state = self.store.shown
        frame = self.store.frame
        replaced_heads = frame.rule_order[: state.rule_heads] if frame else []
        return value_of(state.masks, *state.head) is None and state.head in replaced_heads

    def show_state(self, state: State) -> None:
        value = Mode.RULE if self._is_replaced_by_slider() else value_of(state.masks, *state.head)
        mode: Mode | None = None
        if isinstance(value, Mode):
            mode = value
        elif value == 0:
            mode = Mode.ZERO
        self.heading.setText(capitalised(head_words(state.head)))
        self.modes.show_value(mode)
        self.switch.setChecked(mode is None)
        self.switch.setText(switch_caption(mode))

    def has_part(self, frame: Frame) -> bool:
        return frame.focus is not None

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        self.show_state(self.store.shown)
        head = frame.state.head
        if wiring := frame.model_info.metadata.wiring.get(head):
            self._show_texts(
                wiring.does,
                tr("It is wired by hand to do this."),
                tr("{sentence}.", sentence=wiring.how),
            )
        elif rule := frame.rules.get(head):
            resting = focus.head.attention[:, frame.sinks].sum(1)
            description = describe(frame, head, rule, focus.fit, resting, frame.masks)
            figures = statistics_sentences(frame, focus.fit, rule)
            statistics = join_sentences(description.verdict, *figures)
            self._show_texts(description.sentence, description.caveat, statistics)
            tip_lines = [
                definitions_in(tr("Overlap")),
                "",
                tr("In many other sentences: {rule}", rule=rule),
                "",
                TERMS_TIP,
                *rule.explained(),
            ]
            self.figures.setToolTip(plain_tip("\n".join(translated(line) for line in tip_lines)))
        else:
            self.show_nothing(self._no_rule_message(frame))

    def _no_rule_message(self, frame: Frame) -> str:
        if frame.model_info.metadata.designs:
            return tr("This head is made by hand. Make a head → By hand has its numbers.")
        plan = (self.store.frame or frame).plan  # an early Frame has none
        fit_seconds = plan.seconds.get(Task.RULES)  # None unless the fit waits to be started
        if fit_seconds:
            return tr(
                "No rule yet. Resume, in the status bar, starts the fit, which takes about "
                "{duration}.",
                duration=format_duration(fit_seconds),
            )
        if fit_seconds is not None:
            return tr("No rule yet. Resume, in the status bar, starts the fit.")
        if frame.timeline:
            return tr("No rule yet, for this step.")
        return tr("Finding out what each head does. This is done once for each model.")

    def show_nothing(self, hint: str) -> None:
        self._show_texts("", hint, "")
        self.figures.setToolTip("")

    def _show_texts(self, sentence: str, caveat: str, statistics: str) -> None:
        self.rule.setText(join_sentences(sentence, caveat))
        self.figures.setText(statistics)


def switch_caption(mode: Mode | None) -> str:
    if mode is None:
        return tr("On  ●")
    names = {Mode.ZERO: tr("Off"), Mode.MEAN: tr("Muted"), Mode.RULE: tr("Rule")}
    return f"○  {names[mode]}"
