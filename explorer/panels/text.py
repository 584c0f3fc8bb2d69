"""The top panel: the model, the text, and what the chosen token attends to."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from headscope.explorer.document.example import CAT, Example
from headscope.explorer.panels.base import Landmark, Panel
from headscope.explorer.panels.editors import Editors
from headscope.explorer.panels.grid import masked_links
from headscope.explorer.panels.link_caption import chosen_link_caption
from headscope.explorer.panels.mask_menus import connect_links
from headscope.explorer.panels.passages import passage_hint
from headscope.explorer.panels.token_links import TokenLinks
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import (
    as_words,
    quoted_at,
)
from headscope.explorer.registry import Pane
from headscope.language import Message, join_sentences, join_with_commas, tr, translated
from headscope.models.tokenizers.base import Tokens
from headscope.models.tokenizers.labels import visible
from headscope.widgets.base.layout import column, row, stack_if, widget_with
from headscope.widgets.base.scales import Scale, whole_percent
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.charts.ribbon import Ribbon
from headscope.widgets.charts.ribbon_figure import NO_WEIGHTS, RibbonData
from headscope.widgets.controls.buttons import MenuButton, add_action, button, toggle
from headscope.widgets.controls.labels import Label

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State

CAPTION_WIDTH = 385
STACKED_CAPTION_HEIGHT = 62
MIN_WIDTH_BESIDE = 760  # in a narrower window, the caption goes above the tokens
MIN_WIDTH_FOR_TOUR_BUTTON = 900  # the Help menu has the tour too
MANY_TOKENS = 24  # with more, the strongest keys may have scrolled out of view
MIN_SCALE_LIMIT = 0.01  # the colour scale never ends at a smaller weight than this


def ribbon_data(frame: Frame, focus: Focus) -> RibbonData:
    weights = focus.head.attention[focus.position, : focus.position + 1]
    hides_start = frame.state.hide_start and frame.tokens.has_start
    scale = Scale(float(weights[1:].max(initial=MIN_SCALE_LIMIT))) if hides_start else Scale()
    visibility = frame.scoring.visibility(len(frame.tokens))[focus.position]
    is_sink = frame.sinks
    sinks = frozenset(np.flatnonzero(is_sink[: len(weights)]).tolist())
    masked = masked_links(frame, focus)
    return RibbonData(weights, scale, visibility, frame.head_is_off, masked, sinks)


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
        examples: Mapping[Message, Sequence[Example]],
        model_menu: QWidget,
        pairs_menu: QWidget,
        tour_button: QWidget,
    ) -> None:
        store = context.store
        super().__init__(store)
        self.examples = MenuButton(tr("Examples"), tr("Texts worth a look"))
        for question, group in examples.items():
            menu = self.examples.menu().addMenu(translated(question))
            for example in group:
                add_action(menu, example.title, example.hint, partial(store.try_example, example))
        self.heading = Label(look="headline")
        self.share = Label(look="muted")
        self.links = TokenLinks(store)
        self.note = Label(look="note")
        self.ribbon = Ribbon()
        Landmark.TOKENS.mark(self.ribbon)
        self.ribbon.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

        self.open_out = toggle(tr("Open out"), tr("Give the tokens more room"), self._set_expanded)
        self.open_out.setProperty("small", True)
        self.open_out.hide()
        self.go_back = button(
            tr("Back to my text"),
            tr("Bring back the work that you had before you tried a passage"),
            store.document.end_trial,
        )
        self.go_back.setProperty("small", True)
        self.go_back.hide()
        bottom = row(self.note, self.go_back, self.open_out)
        bottom.setAlignment(self.go_back, Qt.AlignmentFlag.AlignRight)
        bottom.setStretchFactor(self.note, 1)
        bottom.setAlignment(self.open_out, Qt.AlignmentFlag.AlignRight)
        lines = column(self.heading, self.share, self.links, bottom, spacing=2)
        lines.setStretchFactor(self.links, 1)
        caption = widget_with(lines)
        self._caption = caption
        caption.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Ignored)
        self.editors = Editors(context, model_menu, pairs_menu, self.examples, tour_button)
        self.editor = self.editors.a
        self._beside = row(caption, self.ribbon)
        self._beside.setStretch(0, 2)
        self._beside.setStretch(1, 3)
        self.tokens = widget_with(self._beside)
        self._tour_button = tour_button
        self.leave_room(math.inf)
        self.editors.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.numbers = [self.tokens]
        self.fill(column(self.editors, self.tokens))

        self.ribbon.clicked.connect(store.toggle_pin)
        self.ribbon.second_clicked.connect(store.toggle_second)
        self.ribbon.joined.connect(store.find_joining_heads)
        self.ribbon.moved.connect(store.pin)
        self.ribbon.hovered.connect(store.hover_token)
        connect_links(self.ribbon.links, store, self)
        store.previewed.connect(self.show_preview)
        self.ribbon.verticalScrollBar().rangeChanged.connect(self._update_expand_button)

    def leave_room(self, window_width: float, *, is_alone: bool = False) -> None:
        """Gives the text and its tokens more of a narrow window. The width is as at 100%."""
        is_narrow = window_width < MIN_WIDTH_BESIDE
        is_stacked = is_alone or is_narrow
        stack_if(self._beside, is_stacked)
        caption_width = window_width * 0.8 if is_stacked else min(CAPTION_WIDTH, window_width * 0.4)
        apply_scaled(self._caption.setFixedWidth, int(caption_width))
        apply_scaled(self._caption.setMinimumHeight, STACKED_CAPTION_HEIGHT if is_stacked else 0)
        self.links.setVisible(is_alone or not is_narrow)
        self._tour_button.setVisible(window_width >= MIN_WIDTH_FOR_TOUR_BUTTON)

    def show_state(self, state: State) -> None:
        self.tokens.setVisible(Pane.TOKENS in state.view.panes)
        self.go_back.setVisible(self.store.document.trial_start is not None)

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
        caption = chosen_link_caption(frame, focus)
        self.heading.setText(caption.headline)
        self.share.setText(caption.detail)
        self.note.setText(self._note(frame))
        self.note.setVisible(bool(self.note.text()))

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
        if frame.focus and frame.focus.open_passage and not frame.masks:
            return passage_hint(frame.focus.open_passage)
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
        return "" if frame.state.text != CAT else tr("Click a word, or type your own sentence.")
