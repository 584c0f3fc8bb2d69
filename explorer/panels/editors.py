"""The editors of text A and text B, or in B's place the name of a second model."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QGridLayout, QWidget

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import Side, State
from headscope.explorer.panels.base import Follower
from headscope.explorer.panels.checked_editor import checked_editor
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import COMPARE
from headscope.explorer.registry import Room
from headscope.language import Message, tr
from headscope.models.tokenizers.base import Anchor, Tokens
from headscope.widgets.base.layout import boxed, chain_focus, row
from headscope.widgets.base.sizes import sized
from headscope.widgets.controls.buttons import Segments, button
from headscope.widgets.controls.editor import Editor, Highlight
from headscope.widgets.controls.labels import Line, Plain

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.second_model import OtherInfo
    from headscope.models.analysis.pairing import Pairing

SIDES = (
    (Side.A, "A", Message("Show A alone")),
    (Side.B, "B", Message("Show B alone")),
    (
        Side.DIFFERENCE,
        "A − B",
        Message("Show the difference, in the grid, all heads, next token and Layers"),
    ),
)


class Editors(Follower):
    """The editors of texts A and B, with the buttons that compare, swap and close them."""

    def __init__(self, context: ViewContext, before: QWidget, *after: QWidget) -> None:
        super().__init__(store := context.store)
        self.a = self._editor(tr("Text"), Side.A)
        self.b = self._editor(tr("Text B"), Side.B)
        self.compare = button(tr("Compare"), COMPARE, store.compare)
        self.sides = Segments(SIDES)
        self.swap = button(tr("Swap"), tr("Exchange A and B"), store.swap)
        self.close_b = button(tr("Close B"), tr("Go back to one text and one model"), store.close_b)
        self.model_b = Line()
        self.fetch = button(
            tr("Open"), tr("Open model B"), partial(context.start, Task.OTHER_MODEL)
        )
        letters = [Plain(letter, "title") for letter in "AB"]
        b_buttons = boxed(row(self.fetch, self.swap, self.close_b, None))
        self._with_b = [*letters, self.sides, b_buttons]
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        sized(layout.setSpacing, 5)
        layout.setColumnStretch(2, 1)
        lines = (
            (before, letters[0], self.a, boxed(row(self.compare, *after))),
            (self.sides, letters[1], self.b, b_buttons),
        )
        for line, widgets in enumerate(lines):
            for place, widget in enumerate(widgets):
                layout.addWidget(widget, line, place)
        layout.addWidget(self.model_b, 1, 2)
        for widget in (*self._with_b, self.b, self.model_b, self.fetch):
            widget.hide()
        chain_focus(before, self)
        self.sides.chosen.connect(store.show_side)

    def show_state(self, state: State) -> None:
        text_a = _text_of(state, Side.A)
        text_b = _text_of(state, Side.B)
        for editor, text in ((self.a, text_a), (self.b, text_b)):
            if editor.content != text:
                # After undoing an insertion or a deletion, typing goes on where that happened.
                splice = Splice.between(editor.content, text)
                is_replacement = splice.removed and splice.inserted
                editor.show_text(text, None if is_replacement else splice.new_end)
        self.sides.show_value(state.side)
        self.compare.setVisible(not state.has_b and state.view.room is not Room.ONE)
        for widget in self._with_b:
            widget.setVisible(state.has_b)
        self.model_b.setVisible(state.other_model is not None)
        self.swap.setEnabled(not (state.other_model and state.other_model.untrained))
        if self.b.isHidden() != (state.b is None):
            self.b.setVisible(state.b is not None)
            (self.b if state.b and text_b == text_a else self.a).setFocus()

    def show_frame(self, frame: Frame | None) -> None:
        super().show_frame(frame)
        other = frame.other if frame else None
        self.model_b.setText(_model_sentence(frame, other) if frame and other else "")
        self.fetch.setVisible(bool(frame and Task.OTHER_MODEL in frame.stopped))
        self.fetch.setText(tr("Download") if other and other.download else tr("Open"))

    def has_part(self, frame: Frame) -> bool:
        return True

    def show_marks(self) -> None:
        frame = self.store.latest
        marks = self.store.selection
        if frame is None:
            self.a.show_tints([])
            self.b.show_tints([])
            return
        pairings = frame.pairing, frame.pairing.turned if frame.pairing else None
        for editor, tokens, pairing in zip(
            (self.a, self.b), (frame.a, frame.b), pairings, strict=True
        ):
            if tokens is not None and tokens.text == editor.content and not editor.isHidden():
                tints = _differences(tokens, pairing)
                if (
                    marks.pinned
                    and marks.chosen is not None
                    and (editor is self.b) == frame.state.shows_b
                ):
                    tints.append((tokens.spans[marks.chosen], "soft"))
                editor.show_tints(tints)

    def _editor(self, name: str, side: Side) -> Editor:
        store = self.store
        changed = State.with_text if side is Side.A else State.with_other
        editor = checked_editor(
            name,
            store,
            lambda: _text_of(store.state, side),
            lambda text, cursor: store.set(changed(store.editable_state(), text, cursor)),
        )
        editor.clicked.connect(partial(self._clicked, side))
        return editor

    def _clicked(self, side: Side, character: int) -> None:
        frame = self.store.latest
        state = self.store.state
        if self.store.document.is_aside:  # a step of the tour is about the token that it pinned
            return
        if (
            frame is None
            or frame.tokens.text != state.on_show.text
            or (side is Side.B) != state.shows_b
        ):
            return
        token = frame.tokens.find(Anchor(character))
        if token is None or token == len(frame.tokens) - 1:
            self.store.update(pinned=None)  # the user means to type on at the end
        else:
            self.store.pin(token)


def _text_of(state: State, side: Side) -> str:
    run = state.a if side is Side.A else state.b
    return run.text if run else ""


def _model_sentence(frame: Frame, other: OtherInfo) -> str:
    if other.about:
        return tr("{model}. It reads the same tokens as A.", model=other.title)
    if other.refusal:
        return tr("{model} is not in use.", model=other.title)
    if Task.OTHER_MODEL not in frame.stopped:
        return tr("Opening {model}…", model=other.title)
    if other.download:
        return tr("{model} is not on this machine.", model=other.title)
    return tr("{model} is not open.", model=other.title)


def _differences(tokens: Tokens, pairing: Pairing | None) -> list[Highlight]:
    """Returns highlights for the tokens that differ between the two texts.

    Neighbouring tokens are tinted as one, since two long texts may differ everywhere.
    """
    spans: list[tuple[int, int]] = []
    for start, stop in (tokens.spans[n] for n in (pairing.differing if pairing else ())):
        joins = bool(spans) and start <= spans[-1][1]
        spans.append((spans.pop()[0] if joins else start, stop))
    return [(span, "differs") for span in spans]
