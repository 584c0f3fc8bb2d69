"""The panel that draws the Write view."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QLineEdit, QWidget

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.panels.finding import Finding, FindingView
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.registry import View
from headscope.explorer.views.read.choices import ReadChoices, Tint
from headscope.explorer.views.write import content
from headscope.explorer.views.write.choices import STUTTER, WriteChoices
from headscope.widgets.base.layout import column, row
from headscope.widgets.base.selection import Selection
from headscope.widgets.charts.prose import Prose
from headscope.widgets.controls.buttons import Choice, MenuButton, add_action, button, described
from headscope.widgets.controls.labels import Line, Plain

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.explorer.views.write.compute import WriteResult

COUNTS = (8, 16, 32, 64, 128, 256)
WAYS = (
    (False, "Likeliest", "Always take the likeliest token"),
    (True, "Sampled", "Draw each token by its probability. Both use the same draws."),
)


class ContinuationPane(QWidget):
    """Shows one continuation, with a button to keep it as the text."""

    def __init__(self, name: str, keep: Callable[[], None]) -> None:
        super().__init__()
        self.title, self.note = Plain(name, "title"), Line(look="muted", right=True)
        tip = "Make this the text, token for token. Undo takes it back."
        self.keep = button("Keep", tip, keep, f"Keep the {name.lower()} text")
        self.prose = Prose(name, "Your text is grey, and the model wrote the rest")
        self.setLayout(column(row(self.title, self.note, self.keep), self.prose, spacing=2))

    def clear(self, hint: str = "") -> None:
        self.prose.hint = hint
        self.prose.show_prose(None)
        self.note.setText("")
        self.keep.setEnabled(False)


class WriteView(FindingView["WriteResult"]):
    """Shows the untouched and the masked continuation, one above the other."""

    view = View.WRITE

    def __init__(self, context: ViewContext) -> None:
        super().__init__(store := context.store)
        choose = partial(store.choose, WriteChoices)
        self.finding = Finding(context, self.view, STUTTER)
        self.finding.cancel.setText("Stop")
        self.finding.start.setText("Go on")
        self.count = MenuButton("Length", "How many tokens to write at most")
        for n in COUNTS:
            add_action(self.count.menu(), f"{n} tokens", "At most", partial(choose, count=n))
        self.way = Choice("Tokens", "How each token is chosen", WAYS)
        self.again = button("New seed", "Draw again", self._draw_again)
        tip = "It goes into the model's chat template, and is answered in place of the text"
        self.question = described(QLineEdit(), "Question", tip)
        self.question.setPlaceholderText("Ask this chat model a question")
        self.panes = [
            ContinuationPane(x, partial(self._keep, n))
            for n, x in enumerate(["Untouched", "Masked"])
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
        choices, opened = state.of(WriteChoices), self.store.opened
        self.count.show_caption(f"{choices.count} tokens")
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
        self._written, marks = written, Selection(outlined=content.first_difference(written))
        for n, (pane, title) in enumerate(zip(self.panes, content.titles(frame), strict=True)):
            pane.title.setText(title)
            if n >= len(written.texts):
                pane.clear("Right-click a head to mask it." if n and unmasked else "")
                continue
            text = written.texts[n]
            pane.prose.show_prose(content.prose(written, text))
            pane.prose.show_marks(marks)
            pane.prose.reveal_token(len(text.tokens) - 1)
            pane.note.setText(content.ENDINGS[text.ending])
            pane.keep.setEnabled(len(text.tokens) > written.prompt)

    def _ask(self, question: str) -> None:
        """Sets the chat question, and makes it the text too if that is empty or the same.

        With no token at all, nothing would be computed.
        """
        state, frame = self.store.state, self.store.frame
        choices, empty = state.of(WriteChoices), bool(frame and not frame.tokens)
        if empty or state.on_show.text == choices.question != "":
            state = (state.with_other if state.shows_b else state.with_text)(question)
        self.store.set(state.choosing(replace(choices, question=question)), UndoLabel.QUESTION)

    def _draw_again(self) -> None:
        self.store.choose(WriteChoices, seed=(self.store.state.of(WriteChoices).seed + 1) % 2**31)

    def _keep(self, which: int) -> None:
        """Makes a continuation the text. A chat's answer opens in Read, as a span."""
        store, written = self.store, self._written
        if not (written and store.frame and store.frame.state == store.shown):
            return
        tokens = written.texts[which].tokens
        state = store.state.with_tokens(tokens)
        if not written.is_chat:
            store.set(state, UndoLabel.KEEPING)
            return
        asked = replace(state.of(WriteChoices), question="")
        answer = ReadChoices(Tint.ATTENTION, *map(tokens.anchor, (written.prompt, len(tokens) - 1)))
        state = replace(state, view=View.READ, pinned=answer.span_to).choosing(asked, answer)
        if tokens.ids[0] != store.frame.opened.config.start_id:  # the template has none
            state = replace(state, start_token=False)
        store.set(state, UndoLabel.KEEPING)


PANEL = WriteView
