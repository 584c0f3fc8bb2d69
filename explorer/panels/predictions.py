"""The next token, with the masks and without, or in both texts."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from headscope.explorer.document.history import UndoLabel
from headscope.explorer.panels.base import Panel
from headscope.explorer.panels.why import WHY, ask_why
from headscope.explorer.panels.words import (
    UNTRAINED,
    as_word,
    percent,
    quoted,
    read_in_b,
    side_on_show,
    told_apart,
)
from headscope.explorer.registry import Pane
from headscope.explorer.session.store import Store
from headscope.language import Message, sentences, tr, translated
from headscope.models.tokenizers.keeping import continued
from headscope.widgets.base.layout import column
from headscope.widgets.base.scales import Scale, precise
from headscope.widgets.charts.columns import Bars, Column, Numbers, Texts
from headscope.widgets.charts.table import Table
from headscope.widgets.controls.buttons import plain_tip
from headscope.widgets.controls.labels import Label, Line

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Focus, Frame
    from headscope.explorer.document.state import State
    from headscope.models.analysis.predictions import Predictions

UNMASKED = Message("now"), Message("before"), Message("chance without the masks")
TIP = Message(
    "Click a prediction to put it after the chosen token. “Why?”, or the key ?, explains it."
)
IN_B = "A", "B", Message("chance in B")


def _as_words(frame: Frame, focus: Focus, guesses: Predictions) -> list[str]:
    in_word = frame.tokens.labels[focus.position][-1:].isalnum()
    texts = (frame.opened.tokenizer.text_of(token) or "" for token in guesses.ids)
    words = [
        as_word(label, continues=in_word and text[:1].isalnum())
        for label, text in zip(guesses.labels, texts, strict=True)
    ]
    return told_apart(words, guesses.labels)


class PredictionsPanel(Panel):
    """The panel that lists the likeliest next tokens. A click puts one into the text."""

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self.heading = Line(tr("Next token"), "title")
        self.note = Label(look="note")
        self.table = Table(tr("Next token"), TIP, 2)
        self.table.offer = WHY
        self.table.offered.connect(self._ask_why)
        layout = column(self.heading, self.table, self.note, spacing=3)
        layout.setStretch(1, 1)
        self.fill(layout)
        self.numbers = [self]
        self.table.activated.connect(self._append)
        self.table.hovered.connect(lambda row: self.table.show_marks(None, row))

    def show_state(self, state: State) -> None:
        self.setVisible(Pane.NEXT in state.view.panes)

    def show_focus(self, frame: Frame, focus: Focus) -> None:
        guesses = focus.predictions
        if guesses is None:
            self.blank("")
            return
        if not self.is_new(guesses, frame.state.side, frame.b is None):
            return
        after = quoted(frame.tokens.labels[focus.position])
        side = "" if guesses.other_text else side_on_show(frame)
        self.heading.setText(
            tr("Next token after {after}, in {side}", after=after, side=side)
            if side
            else tr("Next token after {after}", after=after)
        )
        scale = Scale(max(float(guesses.shown.max()), float(guesses.beside.max())))
        two = guesses.other_text or (bool(frame.masks) and not frame.subtracts)
        columns: list[Column] = [
            Texts(_as_words(frame, focus, guesses), tips=guesses.labels, width=62, share=1),
            Bars(guesses.shown, tr("chance"), scale, guesses.beside if two else None, share=5),
            Numbers(guesses.shown, tr("chance"), percent, width=48),
        ]
        first, second, meaning = IN_B if guesses.other_text else UNMASKED
        if two:
            columns[2] = replace(columns[2], title=first)
            columns.append(
                Numbers(guesses.beside, meaning, percent, title=f"| {translated(second)}", width=48)
            )
        self.table.show_columns(columns)
        self.note.setText(self._note(frame, focus, guesses))
        self.note.setToolTip(
            plain_tip(
                tr(
                    "Total variation: {moved}\nKL({second} ‖ {first}): {divergence} nats",
                    moved=precise(guesses.moved),
                    second=second,
                    first=first,
                    divergence=precise(guesses.divergence),
                )
            )
        )

    def show_nothing(self, hint: str) -> None:
        self.table.hint = hint
        self.table.show_columns([])
        self.heading.setText(tr("Next token"))
        self.note.setText("")

    def _note(self, frame: Frame, focus: Focus, guesses: Predictions) -> str:
        if not frame.opened.about.trained:
            return UNTRAINED
        if guesses.other_text:
            moved = percent(guesses.moved)
            there = read_in_b(frame, focus.position)
            return sentences(
                tr("A and B differ by {moved} of all the probability.", moved=moved), there
            )
        if frame.subtracts:
            return tr("B has no such token, so this is A alone.")
        at_end = focus.position == len(frame.tokens) - 1 and not frame.tokens.left_out
        click = (
            tr("Click one to add it to your text.")
            if at_end
            else tr("Click one to continue from this word.")
        )
        if focus.position + 1 == frame.opened.max_tokens:
            click = tr("The model's context is full.")
        if frame.masks:
            moved = tr(
                "The masks moved {moved} of all the probability.", moved=percent(guesses.moved)
            )
            return moved if at_end else sentences(moved, click)
        return click

    def _ask_why(self, row: int) -> None:
        if (frame := self.store.frame) and frame.focus and (guesses := frame.focus.predictions):
            unmasked = guesses.shown if guesses.other_text else guesses.beside
            is_top = row == unmasked.argmax() and not (guesses.other_text and frame.masks)
            ask_why(self.store, frame, frame.focus.position, guesses.ids[row], is_top=is_top)

    def _append(self, row: int) -> None:
        store = self.store
        frame = self.store.frame
        if not (frame and frame.focus and frame.focus.predictions and store.shows_text_of(frame)):
            return  # these predictions are for a text that has changed since
        if (count := frame.focus.position + 1) == frame.opened.max_tokens:
            store.complained.emit(tr("The model's context is full. Shorten the text first."))
            return
        new = [frame.focus.predictions.ids[row]]
        tokens = continued(frame.opened.tokenizer, frame.tokens, count, new)
        store.set(store.editable_state().with_tokens(tokens), UndoLabel.PREDICTION)
