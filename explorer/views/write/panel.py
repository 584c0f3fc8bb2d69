"""The panel that draws the Write view."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit, QWidget

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.temperature import TemperatureDial
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.why import WHY, WHY_TIP, ask_why
from headscope.explorer.panels.words import quoted
from headscope.explorer.registry import View
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.explorer.views.write import content
from headscope.explorer.views.write.choices import STUTTER, WriteChoices
from headscope.language import Message, join_sentences, tr
from headscope.models.limits import MAX_ANSWER_TOKENS
from headscope.models.tokenizers.kept_tokens import as_chat, with_continuation
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.selection import Selection
from headscope.widgets.charts.prose import Prose
from headscope.widgets.charts.prose_figure import ProseData
from headscope.widgets.controls.buttons import (
    Choice,
    MenuButton,
    add_action,
    button,
    plain_caption,
    with_help,
)
from headscope.widgets.controls.labels import ElidedLabel, PlainLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.write.compute import Continuation, WriteResult
    from headscope.models.tokenizers.base import Tokens

MASKED_PANE = 1  # its index in `WriteView.panes`; the unmasked pane comes first
LENGTH_OPTIONS = (8, 16, 32, 64, 128, 256)
WHY_SIDE_EFFECTS = Message(
    "The text up to it becomes yours, and masks that did not write it are paused, or their "
    "sliders reset."
)
SAMPLING_OPTIONS = (
    (False, Message("Likeliest"), Message("Always take the likeliest token")),
    (
        True,
        Message("Sampled"),
        Message("Draw each token by its probability. Both use the same draws."),
    ),
)


class ContinuationPane(QWidget):
    """Shows one continuation, with buttons to keep it as the text and to explain a token of it."""

    def __init__(self, name: str, on_keep: Callable[[], None], on_why: Callable[[], None]) -> None:
        super().__init__()
        self.title = PlainLabel(name, "title")
        self.note = ElidedLabel(look="muted", right=True)
        tip = tr("Make this the text, token for token. Undo takes it back.")
        self.keep = button(tr("Keep"), tip, on_keep, tr("Keep the {name} text", name=name.lower()))
        self.why = button(
            WHY, join_sentences(tr("{sentence}.", sentence=WHY_TIP), WHY_SIDE_EFFECTS), on_why
        )
        self.prose = Prose(
            name,
            tr("Your text is grey. Click a new token, or drag over a few, to ask why."),
        )
        self.chosen = range(0)  # the positions of the tokens that “Why?” is about
        self._clicked = range(0)
        self._data: ProseData | None = None
        self._labels: Sequence[str] = ()
        self._new_positions = range(0)
        self._selection = Selection()
        heading = row(self.title, self.note, self.why, self.keep)
        self.setLayout(column(heading, self.prose, spacing=2))
        for signal in (self.prose.clicked, self.prose.moved):
            signal.connect(lambda position: self._choose_span(position, position))
        self.prose.spanned.connect(self._choose_span)

    def show_continuation(self, result: WriteResult, continuation: Continuation) -> None:
        tokens = continuation.tokens
        difference_position = content.first_difference(result)
        extends_previous = tokens.labels[: len(self._labels)] == self._labels
        self._labels = tokens.labels
        self._new_positions = range(result.prompt, len(tokens))
        self._selection = Selection(outlined=difference_position)
        self._data = content.prose_data(result, continuation)
        if not extends_previous:
            self._clicked = range(0)
        self._show_chosen()
        if continuation.ending and difference_position:
            self.prose.reveal_token(difference_position)
        else:
            self.prose.reveal_token(len(tokens) - 1)
        self.note.setText(content.ENDING_MESSAGES[continuation.ending])
        self.keep.setEnabled(bool(self._new_positions))

    def _choose_span(self, start: int, end: int) -> None:
        """Chooses the model's own tokens from `start` towards `end`, as many as an answer takes."""
        if start in self._new_positions:
            reach = MAX_ANSWER_TOKENS - 1
            end = min(max(end, start - reach, self._new_positions.start, 1), start + reach)
            self._clicked = range(min(start, end), max(start, end) + 1)
            self._show_chosen(end)

    def _show_chosen(self, cursor: int | None = None) -> None:
        """Marks the clicked tokens, or else the first difference, or else the first new token."""
        # Position 0 is left out, since nothing predicts the first token.
        default = self._selection.outlined or self._new_positions.start
        is_usable = default and default in self._new_positions
        self.chosen = self._clicked or (range(default, default + 1) if is_usable else range(0))
        self.why.setVisible(bool(self.chosen))
        if self._data:
            underlined = self.chosen if len(self.chosen) > 1 else range(0)
            self.prose.show_prose(replace(self._data, underlined=underlined))
        if self._data and self.chosen:
            cursor = cursor or self.chosen[-1]
            words = "".join(self._data.words[self.chosen.start : self.chosen.stop])
            label = (
                words.replace("\n", "").strip() if len(self.chosen) > 1 else self._labels[cursor]
            )
            self.why.setText(plain_caption(tr("Why {word}?", word=quoted(label))))
        self.prose.show_marks(self._selection._replace(chosen=cursor))

    def clear(self, hint: str = "") -> None:
        self.prose.hint = hint
        self._data = None
        self.prose.show_prose(None)
        self.note.setText("")
        self.keep.setEnabled(False)
        self.why.hide()


class WriteView(FindingView["WriteResult"]):
    """Shows the unmasked and the masked continuation, one above the other."""

    view = View.WRITE

    def __init__(self, context: ViewContext) -> None:
        store = context.store
        super().__init__(store)
        choose = partial(store.choose, WriteChoices)
        self.finding = Finding(context, self.view, STUTTER)
        self.finding.cancel.setText(tr("Stop"))
        self.finding.start.setText(tr("Go on"))
        self.count = MenuButton(tr("Length"), tr("How many tokens to write at most"))
        for count in LENGTH_OPTIONS:
            add_action(
                self.count.menu(),
                tr("{count} tokens", count=count),
                tr("At most"),
                partial(choose, count=count),
            )
        self.way = Choice(tr("Tokens"), tr("How each token is chosen"), SAMPLING_OPTIONS)
        self.temperature = TemperatureDial(store)
        self.again = button(tr("New seed"), tr("Draw again"), self._next_seed)
        tip = tr("It goes into the model's chat template, and is answered in place of the text")
        self.question = with_help(QLineEdit(), tr("Question"), tip)
        self.question.setPlaceholderText(tr("Ask this chat model a question"))
        self.panes = [
            ContinuationPane(name, partial(self._keep, index), partial(self._ask_why, index))
            for index, name in enumerate([tr("Untouched"), tr("Masked")])
        ]
        self._result: WriteResult | None = None
        controls = row(self.count, self.way, self.temperature, self.again, self.question, None)
        controls.setStretchFactor(self.question, 1)
        layout = column(self.finding, controls, *self.panes)
        for pane in self.panes:
            layout.setStretchFactor(pane, 1)
        self.setLayout(layout)
        self.way.chosen.connect(lambda sampled: choose(sampled=sampled))
        self.question.textEdited.connect(self._set_question)

    def show_state(self, state: State) -> None:
        choices = state.of(WriteChoices)
        model_info = self.store.model_info
        self.count.show_caption(tr("{count} tokens", count=choices.count))
        self.way.show_value(choices.sampled)
        self.again.setVisible(choices.sampled)
        self.temperature.setVisible(choices.sampled)
        self.question.setVisible(bool(model_info and model_info.tokenizer.chat))
        if self.question.text() != choices.question:
            self.question.setText(choices.question)

    def show_nothing(self, hint: str) -> None:
        self._result = None
        self.panes[0].clear(hint)
        self.panes[1].clear()

    def show_result(self, frame: Frame, focus: Focus, result: WriteResult) -> None:
        has_no_masks = not (frame.masks or frame.waiting)
        self.finding.show_statement(frame, content.statement(frame, result), example=has_no_masks)
        if not self.is_new(result, has_no_masks):
            return
        self._result = result
        for index, (pane, title) in enumerate(zip(self.panes, content.titles(), strict=True)):
            pane.title.setText(title)
            if index < len(result.texts):
                pane.show_continuation(result, result.texts[index])
            elif index == MASKED_PANE and has_no_masks:
                pane.clear(tr("Right-click a head to switch it off."))
            else:
                pane.clear()

    def _set_question(self, question: str) -> None:
        """Sets the chat question, and makes it the text too if that is empty or the same.

        With no token at all, nothing would be computed.
        """
        state = self.store.state
        frame = self.store.frame
        choices = state.of(WriteChoices)
        has_no_tokens = bool(frame and not frame.tokens)
        is_text_the_question = choices.question != "" and state.on_show.text == choices.question
        if has_no_tokens or is_text_the_question:
            state = state.with_other(question) if state.shows_b else state.with_text(question)
        self.store.set(state.choosing(replace(choices, question=question)), UndoLabel.QUESTION)

    def _next_seed(self) -> None:
        seed = self.store.state.of(WriteChoices).seed
        self.store.choose(WriteChoices, seed=(seed + 1) % 2**31)

    def _ask_why(self, pane_index: int) -> None:
        """Asks why the model generated a pane's chosen tokens.

        The text before them becomes the user's, with only the masks that generated it.
        """
        store = self.store
        result = self._result
        span = self.panes[pane_index].chosen
        frame = store.current_frame
        if not (result and span and frame):
            return
        all_tokens = result.texts[pane_index].tokens
        prefix = with_continuation(frame.model_info.tokenizer, all_tokens, span.start, [])
        state = _with_generated_text(store.state, frame, prefix, result)
        is_masked = pane_index == MASKED_PANE
        masks = []
        for mask in state.masks:
            was_applied = mask.on and is_masked and not (result.is_chat and mask.names_tokens)
            masks.append(replace(mask, on=was_applied))
        state = replace(state if is_masked else state.unmasked(), masks=tuple(masks))
        is_top = len(span) == 1 and not (is_masked or state.of(WriteChoices).sampled)
        answer = all_tokens.ids[span.start : span.stop]
        ask_why(store, frame, span.start - 1, answer, is_top=is_top, state=state, tokens=prefix)

    def _keep(self, pane_index: int) -> None:
        """Makes a continuation the text. A chat's answer opens in Read, as a span."""
        store = self.store
        result = self._result
        frame = store.current_frame
        if not (result and frame):
            return
        tokens = result.texts[pane_index].tokens
        state = _with_generated_text(store.state, frame, tokens, result)
        if result.is_chat:
            first = tokens.anchor(result.prompt)
            last = tokens.anchor(len(tokens) - 1)
            answer_span = ReadChoices(Tint.ATTENTION, first, last)
            state = replace(state, view=View.READ, pinned=last).choosing(answer_span)
        store.set(state, UndoLabel.KEEPING)


def _with_generated_text(state: State, frame: Frame, tokens: Tokens, result: WriteResult) -> State:
    """Returns the State with generated tokens as its text, which includes any chat question."""
    if not result.is_chat:
        return state.with_tokens(tokens)
    state = state.with_tokens(as_chat(tokens, frame.model_info.config.start_id))
    return state.choosing(replace(state.of(WriteChoices), question=""))


PANEL = WriteView
