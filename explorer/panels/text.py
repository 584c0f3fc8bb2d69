"""The top panel: the model, the text, and what the chosen token attends to."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from headscope.explorer.compute.remarks import remarks_on, start_token_remark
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
from headscope.language import join_sentences, join_with_commas, tr
from headscope.models.analysis.one_head.values import attention_sinks
from headscope.models.masks import MaskValue, Mode
from headscope.models.tokenizers.base import Tokens
from headscope.models.tokenizers.labels import visible
from headscope.widgets.base.layout import column, row, widget_with
from headscope.widgets.base.scales import Scale, format_precise, whole_percent
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.ribbon import Ribbon
from headscope.widgets.charts.ribbon_figure import NO_WEIGHTS, RibbonData
from headscope.widgets.controls.buttons import MenuButton, add_action, toggle
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

MANY_TOKENS = 24  # with more, the strongest keys may have scrolled out of view
TIE_TOLERANCE = 1e-4  # weights this close count as equal
MIN_SCALE_LIMIT = 0.01  # the colour scale never ends at a smaller weight than this


class LinkCaption(NamedTuple):
    """What is said of the chosen token's strongest link."""

    headline: str
    detail: str  # the link's weight, and the head that it is in


def ribbon_data(frame: Frame, focus: Focus) -> RibbonData:
    weights = focus.head.attention[focus.position, : focus.position + 1]
    hides_start = frame.state.hide_start and frame.tokens.has_start
    scale = Scale(float(weights[1:].max(initial=MIN_SCALE_LIMIT))) if hides_start else Scale()
    visibility = frame.scoring.visibility(len(frame.tokens))[focus.position]
    return RibbonData(weights, scale, visibility, frame.head_is_off, masked_links(frame, focus))


def where_it_looks(frame: Frame, focus: Focus) -> LinkCaption:
    """Returns a headline on the chosen token's strongest link, and a sentence with its weight."""
    tokens = frame.tokens
    weights = focus.head.attention[focus.position]
    key = int(weights.argmax())
    query_name = quoted(tokens.labels[focus.position])
    key_name = quoted_at(tokens, key)
    share = whole_percent(weights[key])
    is_majority = weights[key] >= 0.5
    head_label = head_words(frame.state.head)
    link_value = frame.masks.links_of(frame.state.head).get((focus.position, key))
    if mask_note := _mask_note(frame, link_value):
        head_label = tr("{what} ({detail})", what=head_label, detail=mask_note)
    if side := side_on_show(frame):
        head_label = tr("{where}, in {side}", where=head_label, side=side)

    n_tied = int((weights > weights[key] - TIE_TOLERANCE).sum())
    if n_tied > 1:
        return LinkCaption(
            tr("{who} looks at {count} tokens alike", who=query_name, count=n_tied),
            tr("It gives each about {share}, in {where}.", share=share, where=head_label),
        )
    if key == focus.position:
        detail = tr("It keeps {share} of its attention, in {where}.", share=share, where=head_label)
        if is_majority:
            return LinkCaption(tr("{who} looks at itself", who=query_name), detail)
        return LinkCaption(tr("{who} looks most at itself", who=query_name), detail)

    detail = tr(
        "It gives that token {share} of its attention, in {where}.", share=share, where=head_label
    )
    if key == 0 and tokens.has_start:
        if is_majority:
            return LinkCaption(
                tr("{who} looks at the start token", who=query_name),
                join_sentences(detail, tr("We call that resting.")),
            )
        return LinkCaption(tr("{who} looks most at the start token", who=query_name), detail)
    if not is_majority:
        return LinkCaption(tr("{who} looks most at {whom}", who=query_name, whom=key_name), detail)
    is_sink = attention_sinks(focus.head.value, has_start=tokens.has_start)[key]
    if is_sink:
        return LinkCaption(
            tr("{who} rests on {whom}", who=query_name, whom=key_name),
            join_sentences(detail, tr("The value there is nearly empty.")),
        )
    return LinkCaption(tr("{query} looks at {key}", query=query_name, key=key_name), detail)


def _mask_note(frame: Frame, link_value: MaskValue | None) -> str:
    """Names the mask that most affects the strongest link, or returns "" if there is none."""
    if frame.head_is_off:
        return tr("off")
    if link_value is MUTE:
        return tr("muted")
    if frame.row_is_held:
        return tr("by your mask")
    head_value = frame.head_value
    if isinstance(head_value, float):
        return tr("strength {strength}", strength=format_precise(head_value))
    return tr("by rule") if head_value is Mode.RULE else ""


def _split_character(tokens: Tokens, position: int) -> str:
    """Returns the character whose bytes a token shares with a neighbour, or ""."""
    nearby_spans = tokens.spans[max(position - 1, 0) : position + 2]
    for (_, previous_stop), (start, _) in pairwise(nearby_spans):
        if start < previous_stop:
            return visible(tokens.text[start])
    return ""


class TextPanel(Panel):
    """The top panel, with the editors and the ribbon of tokens."""

    wants = Signal(int)  # asks for this many more pixels of height; 0 gives them back

    def __init__(
        self,
        context: ViewContext,
        examples: Sequence[Example],
        model_menu: QWidget,
        pairs_menu: QWidget,
        tour_button: QWidget,
    ) -> None:
        store = context.store
        super().__init__(store)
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

        self.open_out = toggle(tr("Open out"), tr("Give the tokens more room"), self._set_expanded)
        self.open_out.setProperty("small", True)
        self.open_out.hide()
        bottom = row(self.note, self.open_out)
        bottom.setStretchFactor(self.note, 1)
        caption = widget_with(column(self.heading, self.share, None, bottom, spacing=2))
        apply_scaled(caption.setFixedWidth, 385)
        caption.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Ignored)
        self.editors = Editors(context, model_menu, pairs_menu, self.examples, tour_button)
        self.editor = self.editors.a
        self.tokens = widget_with(row(caption, self.ribbon))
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
        self.ribbon.verticalScrollBar().rangeChanged.connect(self._update_expand_button)

    def show_state(self, state: State) -> None:
        self.tokens.setVisible(Pane.TOKENS in state.view.panes)

    def _show_remarks(self) -> None:
        frame = self.store.frame
        if frame and not self.store.current_frame:
            return  # the remarks stay as they are until the State's own Frame comes
        remarks = []
        if frame:
            remarks += remarks_on(frame)
            if remark := start_token_remark(frame):
                remarks.append(remark)
            if frame.timeline and frame.state.view is View.TRAINING:
                remarks += frame.timeline.remarks
        self.remarks.setText(join_sentences(*remarks))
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
        self.ribbon.first_is = frame.model_info.start_token if tokens.has_start else ""
        caption = where_it_looks(frame, focus)
        self.heading.setText(caption.headline)
        self.share.setText(caption.detail)
        self.note.setText(self._note(frame))

    def show_nothing(self, hint: str) -> None:
        self.ribbon.hint = hint
        self.ribbon.show_tokens((), NO_WEIGHTS)
        for label in (self.heading, self.share, self.note):
            label.setText("")

    def show_marks(self) -> None:
        self.ribbon.show_marks(self.selection)

    def _update_expand_button(self) -> None:
        overflows = self.ribbon.verticalScrollBar().maximum() > 0
        self.open_out.setVisible(overflows or self.open_out.isChecked())

    def _set_expanded(self, is_expanded: bool) -> None:
        self.wants.emit(self.ribbon.missing_height() if is_expanded else 0)
        self._update_expand_button()

    def _note(self, frame: Frame) -> str:
        tokens = frame.tokens
        if not tokens.text:
            return tr("Type some text to begin.")
        if hint := self.store.example_hint(frame):
            return hint
        if frame.head_is_off:
            return tr("It still looks, but passes on nothing from these tokens.")
        character = _split_character(tokens, frame.focus.position) if frame.focus else ""
        if character:
            return tr(
                "This model has no token for “{character}”, so it reads its bytes, in pieces.",
                character=character,
            )
        if frame.focus and len(tokens) > MANY_TOKENS:
            weights = ribbon_data(frame, frame.focus).weights
            top_keys = np.argsort(-weights)[:3].tolist()
            names = (
                join_sentences(quoted_at(tokens, key), whole_percent(weights[key]))
                for key in top_keys
            )
            return tr("Strongest: {names}", names=join_with_commas(names))
        return tr("Click a word, or type your own sentence.")
