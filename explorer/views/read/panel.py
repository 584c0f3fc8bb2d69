"""The panel that draws the Read view."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt

from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.why import WHY, WHY_TIP, ask_why
from headscope.explorer.panels.words import quoted
from headscope.explorer.registry import View
from headscope.explorer.views.read import content
from headscope.explorer.views.read.choices import FORGETTING, ReadChoices, Tint
from headscope.explorer.views.read.memory import MemoryBand
from headscope.language import Message, tr
from headscope.widgets.base.layout import column, row
from headscope.widgets.charts.legend import Legend
from headscope.widgets.charts.prose import Prose
from headscope.widgets.controls.buttons import Choice, button, plain_caption

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.read.compute import ReadResult

RECEIVED_TIP = Message("How much attention each token gets from the whole text")
TINT_OPTIONS = (
    (
        Tint.ATTENTION,
        Message("Attention"),
        Message("What the chosen token, or a span, attends to in the chosen head"),
    ),
    (Tint.SURPRISE, Message("Surprise"), Message("How little the model expected each token")),
    (Tint.HARM, Message("Harm"), Message("How much more surprising the masks make each token")),
    (
        Tint.AWAKE,
        Message("Activity"),
        Message("How much of the chosen head's attention is not resting"),
    ),
    (Tint.RECEIVED_IN_HEAD, Message("Received in this head"), RECEIVED_TIP),
    (Tint.RECEIVED_IN_LAYER, Message("Received in this layer"), RECEIVED_TIP),
    (Tint.RECEIVED, Message("Received in all heads"), RECEIVED_TIP),
)
PROSE_TIP = Message("Click a token, or use the arrow keys. Drag, or hold Shift, for a span.")


class ReadView(FindingView["ReadResult"]):
    """Shows the text as prose, with each token tinted by a number."""

    view = View.READ

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        self.tint = Choice(tr("Colour"), tr("What the colours show"), TINT_OPTIONS)
        self.finding = Finding(context, self.view, FORGETTING, self.tint)
        self.prose = Prose(tr("The text"), PROSE_TIP, grows=True)
        self.legend = Legend()
        self._last_revealed: object = None  # the position and the token ids last scrolled to
        self.why = button(WHY, WHY_TIP, self._ask_why)
        self.why.setProperty("small", True)
        self.memory = MemoryBand(store)
        footer = row(self.finding.folded(self.legend), self.why)
        footer.setStretch(0, 1)
        footer.setAlignment(self.why, Qt.AlignmentFlag.AlignTop)
        layout = column(self.finding, self.prose, footer, self.memory)
        layout.setStretchFactor(self.prose, 1)
        self.setLayout(layout)
        self.tint.chosen.connect(lambda tint: store.choose(ReadChoices, tint=tint))
        self.prose.clicked.connect(self._choose_token)
        self.prose.moved.connect(self._choose_token)
        self.prose.spanned.connect(self._choose_span)
        self.prose.second_clicked.connect(store.toggle_second)
        self.prose.hovered.connect(store.hover_token)

    def show_state(self, state: State) -> None:
        self.tint.show_value(state.of(ReadChoices).tint)

    def show_marks(self) -> None:
        self.prose.show_marks(self.store.selection)
        frame = self.store.latest
        chosen = self.store.selection.chosen
        self.why.setVisible(bool(chosen))
        if frame and chosen:
            self.why.setText(
                plain_caption(tr("Why {word}?", word=quoted(frame.tokens.labels[chosen])))
            )

    def show_nothing(self, hint: str) -> None:
        self.prose.hint = hint
        self.prose.show_prose(None)
        self.legend.show_scale(None)
        self.memory.clear()

    def show_result(self, frame: Frame, focus: Focus, result: ReadResult) -> None:
        tint = frame.state.of(ReadChoices).tint
        needs_example = tint is Tint.HARM and not (frame.masks or frame.waiting)
        self.finding.show_statement(frame, content.statement(frame, result), example=needs_example)
        self.memory.show_result(frame, result)
        if not self.is_new(result.masked, focus.head, tint, repr(result.span), bool(frame.waiting)):
            return
        data = content.prose_data(frame, result)
        self.prose.show_prose(data)
        self.legend.show_scale(data.scale, content.TINT_LABELS[tint])
        to_reveal = (focus.position, frame.tokens.ids)
        if self._last_revealed != to_reveal:
            self._last_revealed = to_reveal
            self.prose.reveal_token(focus.position)

    def _ask_why(self) -> None:
        frame = self.store.latest
        chosen = self.store.selection.chosen
        if frame and chosen:
            ask_why(self.store, frame, chosen - 1, [frame.tokens.ids[chosen]], is_top=False)

    def _choose_token(self, position: int) -> None:
        self._pin(position, ReadChoices(self.store.state.of(ReadChoices).tint))

    def _choose_span(self, start: int, end: int) -> None:
        store = self.store
        self._pin(end, ReadChoices(Tint.ATTENTION, store.anchor(start), store.anchor(end)))

    def _pin(self, position: int, choices: ReadChoices) -> None:
        store = self.store
        store.set(replace(store.state, pinned=store.anchor(position)).choosing(choices))


PANEL = ReadView
