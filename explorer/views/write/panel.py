"""The panel that draws the Write view."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit, QWidget

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.why import WHY, WHY_TIP, ask_why
from headscope.explorer.panels.words import quoted
from headscope.explorer.registry import View
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.explorer.views.write import content
from headscope.explorer.views.write.choices import STUTTER, WriteChoices
from headscope.language import Message, sentences, tr
from headscope.models.tokenizers.keeping import as_chat, continued
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.selection import Selection
from headscope.widgets.charts.prose import Prose
from headscope.widgets.controls.buttons import (
    Choice,
    MenuButton,
    add_action,
    button,
    described,
    plain_caption,
)
from headscope.widgets.controls.labels import Line, Plain

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.write.compute import Continuation, WriteResult
    from headscope.models.tokenizers.base import Tokens

COUNTS = (8, 16, 32, 64, 128, 256)
BECOMES = Message("The text up to it becomes yours, and masks that did not write it are paused.")
WAYS = (
    (False, Message("Likeliest"), Message("Always take the likeliest token")),
    (
        True,
        Message("Sampled"),
        Message("Draw each token by its probability. Both use the same draws."),
    ),
)


class ContinuationPane(QWidget):
    """Shows one continuation, with buttons to keep it as the text and to explain a token of it."""

    def __init__(self, name: str, keep: Callable[[], None], why: Callable[[], None]) -> None:
        super().__init__()
        self.title = Plain(name, "title")
        self.note = Line(look="muted", right=True)
        tip = tr("Make this the text, token for token. Undo takes it back.")
        self.keep = button(tr("Keep"), tip, keep, tr("Keep the {name} text", name=name.lower()))
        self.why = button(WHY, sentences(tr("{sentence}.", sentence=WHY_TIP), BECOMES), why)
        self.prose = Prose(
            name, tr("Your text is grey. Click a token that the model wrote, to ask why.")
        )
        self.chosen: int | None = None  # the token that “Why?” is about
        self._picked: int | None = None
        self._labels: Sequence[str] = ()
        self._new = range(0)
        self._marks = Selection()
        heading = row(self.title, self.note, self.why, self.keep)
        self.setLayout(column(heading, self.prose, spacing=2))
        for signal in (self.prose.clicked, self.prose.moved):
            signal.connect(self._choose)

    def show_text(self, written: WriteResult, text: Continuation) -> None:
        first = content.first_difference(written)
        is_grown = text.tokens.labels[: len(self._labels)] == self._labels
        self._labels = text.tokens.labels
        self._new = range(written.prompt, len(text.tokens))
        self._marks = Selection(outlined=first)
        self.prose.show_prose(content.prose(written, text))
        self.prose.reveal_token(first if text.ending and first else len(text.tokens) - 1)
        self.note.setText(content.ENDINGS[text.ending])
        self.keep.setEnabled(bool(self._new))
        self._picked = self._picked if is_grown else None
        self._show_choice()

    def _choose(self, token: int) -> None:
        self._picked = token if token in self._new else self._picked
        self._show_choice()

    def _show_choice(self) -> None:
        """Marks the token that the user picked, or else the first difference or the first new."""
        options = self._picked, self._marks.outlined, self._new.start
        self.chosen = next((n for n in options if n is not None and n in self._new and n), None)
        self.prose.show_marks(self._marks._replace(chosen=self.chosen))
        self.why.setVisible(self.chosen is not None)
        if self.chosen is not None:
            self.why.setText(
                plain_caption(tr("Why {word}?", word=quoted(self._labels[self.chosen])))
            )

    def clear(self, hint: str = "") -> None:
        self.prose.hint = hint
        self.prose.show_prose(None)
        self.note.setText("")
        self.keep.setEnabled(False)
        self.why.hide()


class WriteView(FindingView["WriteResult"]):
    """Shows the untouched and the masked continuation, one above the other."""

    view = View.WRITE

    def __init__(self, context: ViewContext) -> None:
        super().__init__(store := context.store)
        choose = partial(store.choose, WriteChoices)
        self.finding = Finding(context, self.view, STUTTER)
        self.finding.cancel.setText(tr("Stop"))
        self.finding.start.setText(tr("Go on"))
        self.count = MenuButton(tr("Length"), tr("How many tokens to write at most"))
        for n in COUNTS:
            add_action(
                self.count.menu(),
                tr("{count} tokens", count=n),
                tr("At most"),
                partial(choose, count=n),
            )
        self.way = Choice(tr("Tokens"), tr("How each token is chosen"), WAYS)
        self.again = button(tr("New seed"), tr("Draw again"), self._draw_again)
        tip = tr("It goes into the model's chat template, and is answered in place of the text")
        self.question = described(QLineEdit(), tr("Question"), tip)
        self.question.setPlaceholderText(tr("Ask this chat model a question"))
        self.panes = [
            ContinuationPane(x, partial(self._keep, n), partial(self._ask_why, n))
            for n, x in enumerate([tr("Untouched"), tr("Masked")])
        ]
        self._written: WriteResult | None = None
        controls = row(self.count, self.way, self.again, self.question, None)
        controls.setStretchFactor(self.question, 1)
        layout = column(self.finding, controls, *self.panes)
        for pane in self.panes:
            layout.setStretchFactor(pane, 1)
        self.setLayout(layout)
        self.way.chosen.connect(lambda sampled: choose(sampled=sampled))
        self.question.textEdited.connect(self._ask)

    def show_state(self, state: State) -> None:
        choices = state.of(WriteChoices)
        opened = self.store.opened
        self.count.show_caption(tr("{count} tokens", count=choices.count))
        self.way.show_value(choices.sampled)
        self.again.setVisible(choices.sampled)
        self.question.setVisible(bool(opened and opened.tokenizer.chat))
        if self.question.text() != choices.question:
            self.question.setText(choices.question)

    def show_nothing(self, hint: str) -> None:
        self._written = None
        self.panes[0].clear(hint)
        self.panes[1].clear()

    def show_result(self, frame: Frame, focus: Focus, written: WriteResult) -> None:
        unmasked = not (frame.masks or frame.waiting)
        self.finding.say(frame, content.said(frame, written), example=unmasked)
        if not self.is_new(written, unmasked):
            return
        self._written = written
        for n, (pane, title) in enumerate(zip(self.panes, content.titles(frame), strict=True)):
            pane.title.setText(title)
            if n >= len(written.texts):
                pane.clear(tr("Right-click a head to mask it.") if n and unmasked else "")
            else:
                pane.show_text(written, written.texts[n])

    def _ask(self, question: str) -> None:
        """Sets the chat question, and makes it the text too if that is empty or the same.

        With no token at all, nothing would be computed.
        """
        state = self.store.state
        frame = self.store.frame
        choices = state.of(WriteChoices)
        empty = bool(frame and not frame.tokens)
        if empty or state.on_show.text == choices.question != "":
            state = (state.with_other if state.shows_b else state.with_text)(question)
        self.store.set(state.choosing(replace(choices, question=question)), UndoLabel.QUESTION)

    def _draw_again(self) -> None:
        self.store.choose(WriteChoices, seed=(self.store.state.of(WriteChoices).seed + 1) % 2**31)

    def _ask_why(self, which: int) -> None:
        """Makes the text before a token the user's, with just the masks that wrote it."""
        store = self.store
        written = self._written
        at = self.panes[which].chosen
        if not (written and at and (frame := store.current_frame)):
            return
        whole = written.texts[which].tokens
        tokens = continued(frame.opened.tokenizer, whole, at, [])
        state = _with_written(store.state, frame, tokens, written)
        is_masked = which > 0
        masks = tuple(
            replace(x, on=x.on and is_masked and not (written.is_chat and x.names_tokens))
            for x in state.masks
        )
        state = replace(state, masks=masks, rule_heads=state.rule_heads if is_masked else 0)
        is_top = not (is_masked or state.of(WriteChoices).sampled)
        ask_why(store, frame, at - 1, whole.ids[at], is_top=is_top, state=state, tokens=tokens)

    def _keep(self, which: int) -> None:
        """Makes a continuation the text. A chat's answer opens in Read, as a span."""
        store = self.store
        written = self._written
        if not (written and (frame := store.current_frame)):
            return
        tokens = written.texts[which].tokens
        state = _with_written(store.state, frame, tokens, written)
        if written.is_chat:
            first = tokens.anchor(written.prompt)
            last = tokens.anchor(len(tokens) - 1)
            answer = ReadChoices(Tint.ATTENTION, first, last)
            state = replace(state, view=View.READ, pinned=last).choosing(answer)
        store.set(state, UndoLabel.KEEPING)


def _with_written(state: State, frame: Frame, tokens: Tokens, written: WriteResult) -> State:
    """Returns the State with written tokens as its text. A chat's question is then part of that."""
    if not written.is_chat:
        return state.with_tokens(tokens)
    state = state.with_tokens(as_chat(tokens, frame.opened.config.start_id))
    return state.choosing(replace(state.of(WriteChoices), question=""))


PANEL = WriteView
