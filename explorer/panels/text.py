"""The top panel: the model, the text, and what the chosen token attends to."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from headscope.explorer.compute.remarks import on_start_token, remarks_on
from headscope.explorer.document.example import Example
from headscope.explorer.document.masks import MUTE
from headscope.explorer.panels.base import Landmark, Panel
from headscope.explorer.panels.editors import Editors
from headscope.explorer.panels.grid import masked_links
from headscope.explorer.panels.mask_menus import connect_links
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import (
    as_words,
    head_words,
    quoted,
    quoted_at,
    side_on_show,
)
from headscope.explorer.registry import Pane, View
from headscope.language import sentences, tr, with_commas
from headscope.models.analysis.one_head.values import resting_places
from headscope.models.masks import MaskValue, Mode
from headscope.models.tokenizers.base import Tokens
from headscope.models.tokenizers.labels import visible
from headscope.widgets.base.layout import boxed, column, row
from headscope.widgets.base.scales import Scale, precise, whole_percent
from headscope.widgets.base.sizes import sized
from headscope.widgets.charts.ribbon import Ribbon
from headscope.widgets.charts.ribbon_figure import NO_WEIGHTS, RibbonData
from headscope.widgets.controls.buttons import MenuButton, add_action, toggle
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

FEW = 24  # tokens
TIE = 1e-4  # weights this close have no winner
FAINT = 0.01  # the colour scale never ends at a smaller weight than this


def ribbon_data(frame: Frame, focus: Focus) -> RibbonData:
    weights = focus.head.attention[focus.position, : focus.position + 1]
    hidden = frame.state.hide_start and frame.tokens.has_start
    scale = Scale(float(weights[1:].max(initial=FAINT))) if hidden else Scale()
    sight = frame.scoring.sight(len(frame.tokens))[focus.position]
    return RibbonData(weights, scale, sight, frame.head_is_off, masked_links(frame, focus))


def where_it_looks(frame: Frame, focus: Focus) -> tuple[str, str]:
    """Returns a headline on the chosen token's strongest link, and a sentence with its weight."""
    tokens = frame.tokens
    weights = focus.head.attention[focus.position]
    key = int(weights.argmax())
    who = quoted(tokens.labels[focus.position])
    whom = quoted_at(tokens, key)
    share = whole_percent(weights[key])
    is_mostly = weights[key] >= 0.5
    where = head_words(frame.state.head)
    if how := _how_masked(frame, frame.masks.links_of(frame.state.head).get((focus.position, key))):
        where = tr("{what} ({detail})", what=where, detail=how)
    if side := side_on_show(frame):
        where = tr("{where}, in {side}", where=where, side=side)
    if (ties := int((weights > weights[key] - TIE).sum())) > 1:
        return (
            tr("{who} looks at {count} tokens alike", who=who, count=ties),
            tr("It gives each about {share}, in {where}.", share=share, where=where),
        )
    if key == focus.position:
        itself = (
            tr("{who} looks at itself", who=who)
            if is_mostly
            else tr("{who} looks most at itself", who=who)
        )
        return (
            itself,
            tr("It keeps {share} of its attention, in {where}.", share=share, where=where),
        )
    gives = tr(
        "It gives that token {share} of its attention, in {where}.", share=share, where=where
    )
    if key == 0 and tokens.has_start:
        if is_mostly:
            return (
                tr("{who} looks at the start token", who=who),
                sentences(gives, tr("We call that resting.")),
            )
        return tr("{who} looks most at the start token", who=who), gives
    if is_mostly and resting_places(focus.head.value, has_start=tokens.has_start)[key]:
        return (
            tr("{who} rests on {whom}", who=who, whom=whom),
            sentences(gives, tr("The value there is nearly empty.")),
        )
    return (
        tr("{query} looks at {key}", query=who, key=whom)
        if is_mostly
        else tr("{who} looks most at {whom}", who=who, whom=whom),
        gives,
    )


def _how_masked(frame: Frame, link: MaskValue | None) -> str:
    """Returns a word on the mask that most affects the strongest link, or ""."""
    if frame.head_is_off:
        return tr("off")
    if link is MUTE:
        return tr("muted")
    if frame.row_is_held:
        return tr("by your mask")
    if isinstance(strength := frame.head_value, float):
        return tr("strength {strength}", strength=precise(strength))
    return tr("by rule") if strength is Mode.RULE else ""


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
        context: ViewContext,
        examples: Sequence[Example],
        models: QWidget,
        pairs: QWidget,
        tour: QWidget,
    ) -> None:
        super().__init__(store := context.store)
        self.examples = MenuButton(tr("Examples"), tr("Texts worth a look"))
        for example in examples:
            add_action(
                self.examples.menu(),
                example.title,
                example.hint,
                partial(store.try_example, example),
            )
        self.heading = Label(look="headline")
        self.share = Label()
        self.note = Label(look="note")
        self.ribbon = Ribbon()
        Landmark.TOKENS.mark(self.ribbon)
        self.ribbon.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

        self.open_out = toggle(tr("Open out"), tr("Give the tokens more room"), self._open_out)
        self.open_out.setProperty("small", True)
        self.open_out.hide()
        bottom = row(self.note, self.open_out)
        bottom.setStretchFactor(self.note, 1)
        caption = boxed(column(self.heading, self.share, None, bottom, spacing=2))
        sized(caption.setFixedWidth, 385)
        caption.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Ignored)
        self.editors = Editors(context, models, pairs, self.examples, tour)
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
        connect_links(self.ribbon.links, store, self)
        store.previewed.connect(self.show_preview)
        self.ribbon.verticalScrollBar().rangeChanged.connect(self._offer_room)

    def show_state(self, state: State) -> None:
        self.tokens.setVisible(Pane.TOKENS in state.view.panes)

    def _show_remarks(self) -> None:
        frame = self.store.frame
        if frame is None or self.store.current_frame:
            remarks = remarks_on(frame) if frame else []
            if frame and (start := on_start_token(frame)):
                remarks.append(start)
            if frame and frame.timeline and frame.state.view is View.TRAINING:
                remarks += frame.timeline.remarks
            self.remarks.setText(sentences(*remarks))
            self.remarks.setVisible(bool(remarks))

    def has_part(self, frame: Frame) -> bool:
        return frame.focus is not None

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        if not frame.scoring.causal:  # arcs go only to earlier tokens
            self.blank("")
            return
        state = frame.state
        tokens = frame.tokens
        data = ribbon_data(frame, focus)
        if self.is_new(focus.head, focus.position, state.hide_start):
            self.ribbon.show_tokens(as_words(tokens), data)
        self.ribbon.first_is = frame.opened.start_token if tokens.has_start else ""
        headline, share = where_it_looks(frame, focus)
        self.heading.setText(headline)
        self.share.setText(share)
        self.note.setText(self._note(frame))

    def show_nothing(self, hint: str) -> None:
        self.ribbon.hint = hint
        self.ribbon.show_tokens((), NO_WEIGHTS)
        for label in (self.heading, self.share, self.note):
            label.setText("")

    def show_marks(self) -> None:
        self.ribbon.show_marks(self.selection)

    def _offer_room(self) -> None:
        overflows = self.ribbon.verticalScrollBar().maximum() > 0
        self.open_out.setVisible(overflows or self.open_out.isChecked())

    def _open_out(self, on: bool) -> None:
        self.wants.emit(self.ribbon.missing_height() if on else 0)
        self._offer_room()

    def _note(self, frame: Frame) -> str:
        tokens = frame.tokens
        if not tokens.text:
            return tr("Type some text to begin.")
        if hint := self.store.example_hint(frame):
            return hint
        if frame.head_is_off:
            return tr("It still looks, but passes on nothing from these tokens.")
        if frame.focus and (character := _in_pieces(tokens, frame.focus.position)):
            return tr(
                "This model has no token for “{character}”, so it reads its bytes, in pieces.",
                character=character,
            )
        if frame.focus and len(tokens) > FEW:  # the strongest keys may have scrolled out of sight
            weights = ribbon_data(frame, frame.focus).weights
            best = np.argsort(-weights)[:3].tolist()
            each = (sentences(quoted_at(tokens, n), whole_percent(weights[n])) for n in best)
            return tr("Strongest: {names}", names=with_commas(each))
        return tr("Click a word, or type your own sentence.")
