"""The top panel: the model, the text, and what the chosen token attends to."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from headscope.explorer.compute.remarks import remarks_on
from headscope.explorer.document.example import Example
from headscope.explorer.panels.base import Landmark, Panel
from headscope.explorer.panels.editors import Editors
from headscope.explorer.panels.words import in_text, quoted
from headscope.explorer.registry import Pane, View
from headscope.explorer.session.store import Store
from headscope.models.heads import head_name
from headscope.models.tokenizers.base import Tokens
from headscope.models.tokenizers.labels import visible
from headscope.widgets.base.layout import boxed, column, row
from headscope.widgets.base.scales import Scale, short
from headscope.widgets.base.sizes import sized
from headscope.widgets.charts.legend import Legend
from headscope.widgets.charts.ribbon import Ribbon
from headscope.widgets.charts.ribbon_figure import NO_WEIGHTS, RibbonData
from headscope.widgets.controls.buttons import MenuButton, add_action, toggle
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

FEW = 24  # tokens
FAINT = 0.01  # the colour scale never ends at a smaller weight than this


def ribbon_data(frame: Frame, focus: Focus) -> RibbonData:
    weights = focus.head.attention[focus.position, : focus.position + 1]
    hidden = frame.state.hide_start and frame.tokens.has_start
    scale = Scale(float(weights[1:].max(initial=FAINT))) if hidden else Scale()
    sight = frame.scoring.sight(len(frame.tokens))[focus.position]
    return RibbonData(weights, scale, sight, is_off=frame.head_is_off)


def _in_pieces(tokens: Tokens, token: int) -> str:
    """Returns the character whose bytes a token shares with a neighbour, or ""."""
    for a, b in pairwise(tokens.spans[max(token - 1, 0) : token + 2]):
        if b[0] < a[1]:
            return visible(tokens.text[b[0]])
    return ""


class TextPanel(Panel):
    """The top panel, with the editors and the ribbon of tokens."""

    wants = Signal(int)  # asks for this many more pixels of height; 0 gives them back

    def __init__(
        self,
        store: Store,
        examples: Sequence[Example],
        models: QWidget,
        pairs: QWidget,
        tour: QWidget,
    ) -> None:
        super().__init__(store)
        self.examples = MenuButton("Examples", "Texts worth a look")
        for example in examples:
            add_action(
                self.examples.menu(),
                example.title,
                example.hint,
                partial(store.try_example, example),
            )
        self.start_token = toggle(
            "Start token",
            "Put the start token in front. Heads park spare attention on the first position, so "
            "without it they all seem to look at your first word.",
            lambda on: store.update(start_token=None if on == self._wants_start else on),
        )
        self.heading, self.note, self.legend = Label(look="title"), Label(look="note"), Legend()
        self.ribbon = Ribbon()
        Landmark.TOKENS.mark(self.ribbon)
        self.ribbon.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

        self.open_out = toggle("Open out", "Give the tokens more room", self._open_out)
        self.open_out.setProperty("small", True)
        self.open_out.hide()
        bottom = row(self.legend, self.open_out)
        caption = boxed(column(self.heading, self.note, None, bottom, spacing=2))
        sized(caption.setFixedWidth, 228)
        caption.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Ignored)
        self.editors = Editors(store, models, pairs, self.examples, self.start_token, tour)
        self.editor = self.editors.a
        self.tokens = boxed(row(caption, self.ribbon))
        self.editors.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.numbers = [self.tokens]
        self.remarks = Label(look="warning")
        self.remarks.hide()
        self.fill(column(self.editors, self.remarks, self.tokens))
        for signal in (store.changed, store.framed):
            signal.connect(self._show_remarks)

        self.ribbon.clicked.connect(store.toggle_pin)
        self.ribbon.second_clicked.connect(store.toggle_second)
        self.ribbon.moved.connect(store.pin)
        self.ribbon.hovered.connect(store.hover_token)
        self.ribbon.verticalScrollBar().rangeChanged.connect(self._offer_room)

    def show_state(self, state: State) -> None:
        self.tokens.setVisible(Pane.TOKENS in state.view.panes)
        opened = self.store.opened
        has_one = opened is None or opened.config.start_id is not None
        self.start_token.setEnabled(has_one)
        is_on = self._wants_start if state.start_token is None else state.start_token
        self.start_token.setChecked(is_on and has_one)

    @property
    def _wants_start(self) -> bool:
        return self.store.opened is None or self.store.opened.about.wants_start

    def _show_remarks(self) -> None:
        frame = self.store.frame
        if frame is None or frame.state == self.store.shown:
            remarks = remarks_on(frame, self.store.state) if frame else []
            if frame and frame.timeline and frame.state.view is View.TRAINING:
                remarks += frame.timeline.remarks
            self.remarks.setText(" ".join(remarks))
            self.remarks.setVisible(bool(remarks))

    def has_part(self, frame: Frame) -> bool:
        return frame.focus is not None

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        state, tokens = frame.state, frame.tokens
        data = ribbon_data(frame, focus)
        if self.is_new(focus.head, focus.position, state.hide_start):
            self.ribbon.show_tokens(tokens.labels, data)
        self.ribbon.first_is = frame.opened.start_token if tokens.has_start else ""
        self.legend.show_scale(data.scale, "weight")
        masked = " (off)" if frame.head_is_off else " (by rule)" * (state.head in frame.masks.heads)
        token = quoted(tokens.labels[focus.position])
        head = f"head\N{NO-BREAK SPACE}{head_name(state.head)}"
        self.heading.setText(f"What {token} attends to in {head}{masked}{in_text(frame)}")
        self.note.setText(self._note(frame))

    def show_nothing(self, hint: str) -> None:
        self.ribbon.hint = hint
        self.ribbon.show_tokens((), NO_WEIGHTS)
        self.legend.show_scale(None)
        self.heading.setText("")
        self.note.setText("")

    def show_marks(self) -> None:
        self.ribbon.show_marks(self.store.selection)

    def _offer_room(self) -> None:
        overflows = self.ribbon.verticalScrollBar().maximum() > 0
        self.open_out.setVisible(overflows or self.open_out.isChecked())

    def _open_out(self, on: bool) -> None:
        self.wants.emit(self.ribbon.missing_height() if on else 0)
        self._offer_room()

    def _note(self, frame: Frame) -> str:
        tokens = frame.tokens
        if not tokens.text:
            return "Type some text to begin."
        if hint := self.store.example_hint(frame):
            return hint
        if frame.head_is_off:
            return "It still looks, but passes on nothing from these tokens."
        if frame.focus and (character := _in_pieces(tokens, frame.focus.position)):
            return f"This model has no token for “{character}”, so it reads its bytes, in pieces."
        if frame.focus and len(tokens) > FEW:  # the strongest keys may have scrolled out of sight
            weights = ribbon_data(frame, frame.focus).weights
            best = np.argsort(-weights)[:3].tolist()
            listed = ", ".join(f"{quoted(tokens.labels[n])} {short(weights[n])}" for n in best)
            return f"Strongest: {listed}"
        if tokens.find(frame.state.pinned) is not None:
            return "Pinned. Esc or a second click releases it."
        return "Click a token to pin it."
