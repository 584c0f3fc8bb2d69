"""The editors of text A and text B, or in B's place the name of a second model."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QGridLayout, QWidget

from headscope.explorer.compute.scheduler import Task
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import Side, State
from headscope.explorer.panels.base import StoreObserver
from headscope.explorer.panels.checked_editor import checked_editor
from headscope.explorer.panels.view import ViewContext
from headscope.explorer.panels.words import COMPARE
from headscope.explorer.registry import Room
from headscope.language import Message, tr
from headscope.models.loading.scripts import hand_over
from headscope.models.tokenizers.base import Anchor, Tokens
from headscope.widgets.base.layout import chain_focus, row, widget_with
from headscope.widgets.base.sizes import apply_scaled
from headscope.widgets.controls.buttons import Segments, button
from headscope.widgets.controls.editor import Editor, Highlight
from headscope.widgets.controls.labels import ElidedLabel, PlainLabel

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame
    from headscope.explorer.compute.second_model import ModelBInfo
    from headscope.models.analysis.pairing import Pairing

SIDE_OPTIONS = (
    (Side.A, "A", Message("Show A alone")),
    (Side.B, "B", Message("Show B alone")),
    (
        Side.DIFFERENCE,
        "A − B",
        Message("Show the difference, in the grid, all heads, next token and Layers"),
    ),
)


class Editors(StoreObserver):
    """The editors of texts A and B, with the buttons that compare, swap and close them."""

    def __init__(self, context: ViewContext, before: QWidget, *after: QWidget) -> None:
        """Builds the editors. `before` goes to the left of editor A, and `after` to its right."""
        store = context.store
        super().__init__(store)
        self.a = self._make_editor(tr("Text"), Side.A)
        self.b = self._make_editor(tr("Text B"), Side.B)
        self.compare = button(tr("Compare"), COMPARE, store.compare)
        self.sides = Segments(SIDE_OPTIONS)
        self.swap = button(tr("Swap"), tr("Exchange A and B"), store.swap)
        self.close_b = button(tr("Close B"), tr("Go back to one text and one model"), store.close_b)
        self.model_b = ElidedLabel()
        self.fetch = button(tr("Open"), tr("Open model B"), partial(self._open_b, context))
        label_a = PlainLabel("A", "title")
        label_b = PlainLabel("B", "title")
        b_buttons = widget_with(row(self.fetch, self.swap, self.close_b, None))
        self._b_widgets = [label_a, label_b, self.sides, b_buttons]
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        apply_scaled(layout.setSpacing, 5)
        layout.setColumnStretch(2, 1)
        grid_rows = (
            (before, label_a, self.a, widget_with(row(self.compare, *after))),
            (self.sides, label_b, self.b, b_buttons),
        )
        for row_index, widgets in enumerate(grid_rows):
            for column_index, widget in enumerate(widgets):
                layout.addWidget(widget, row_index, column_index)
        layout.addWidget(self.model_b, 1, 2)
        for widget in (*self._b_widgets, self.b, self.model_b, self.fetch):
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
        for widget in self._b_widgets:
            widget.setVisible(state.has_b)
        self.model_b.setVisible(state.other_model is not None)
        self.swap.setEnabled(not (state.other_model and state.other_model.untrained))
        has_text_b = state.b is not None
        had_text_b = not self.b.isHidden()
        if has_text_b != had_text_b:
            self.b.setVisible(has_text_b)
            editor_to_focus = self.b if has_text_b and text_b == text_a else self.a
            editor_to_focus.setFocus()

    def show_frame(self, frame: Frame | None) -> None:
        super().show_frame(frame)
        other = frame.other if frame else None
        self.model_b.setText(_model_b_status(frame, other) if frame and other else "")
        self.fetch.setVisible(bool(frame and Task.OTHER_MODEL in frame.stopped))
        if other and other.script:
            self.fetch.setText(tr("Run it"))
        else:
            self.fetch.setText(tr("Download") if other and other.download else tr("Open"))

    def has_part(self, frame: Frame) -> bool:
        return True

    def show_marks(self) -> None:
        frame = self.store.latest
        selection = self.store.selection
        if frame is None:
            self.a.show_tints([])
            self.b.show_tints([])
            return
        shown_editor = self.b if frame.state.shows_b else self.a
        pairing_a = frame.pairing
        pairing_b = pairing_a.swapped if pairing_a else None
        for editor, tokens, pairing in ((self.a, frame.a, pairing_a), (self.b, frame.b, pairing_b)):
            if tokens is not None and tokens.text == editor.content and not editor.isHidden():
                highlights = _difference_highlights(tokens, pairing)
                if selection.pinned and selection.chosen is not None and editor is shown_editor:
                    highlights.append((tokens.spans[selection.chosen], "soft"))
                editor.show_tints(highlights)

    def _open_b(self, context: ViewContext) -> None:
        frame = self.store.frame
        if frame and frame.other:
            hand_over(frame.other.choice.source)
            context.start(Task.OTHER_MODEL)

    def _make_editor(self, name: str, side: Side) -> Editor:
        store = self.store
        with_text = State.with_text if side is Side.A else State.with_other
        editor = checked_editor(
            name,
            store,
            lambda: _text_of(store.state, side),
            lambda text, cursor: store.set(with_text(store.editable_state(), text, cursor)),
        )
        editor.clicked.connect(partial(self._on_editor_clicked, side))
        return editor

    def _on_editor_clicked(self, side: Side, character: int) -> None:
        """Pins the token that has the clicked character."""
        frame = self.store.latest
        state = self.store.state
        if self.store.document.is_aside:  # a step of the tour is about the token that it pinned
            return
        shown_side = Side.B if state.shows_b else Side.A
        if frame is None or frame.tokens.text != state.on_show.text or side is not shown_side:
            return
        position = frame.tokens.find(Anchor(character))
        if position is None or position == len(frame.tokens) - 1:
            self.store.update(pinned=None)  # the user means to type on at the end
        else:
            self.store.pin(position)


def _text_of(state: State, side: Side) -> str:
    run = state.a if side is Side.A else state.b
    return run.text if run else ""


def _model_b_status(frame: Frame, other: ModelBInfo) -> str:
    if other.metadata:
        return tr("{model}. It reads the same tokens as A.", model=other.title)
    if other.refusal:
        return tr("{model} is not in use.", model=other.title)
    if Task.OTHER_MODEL not in frame.stopped:
        return tr("Opening {model}…", model=other.title)
    if other.download:
        return tr("{model} is not on this machine.", model=other.title)
    return tr("{model} is not open.", model=other.title)


def _difference_highlights(tokens: Tokens, pairing: Pairing | None) -> list[Highlight]:
    """Returns highlights for the tokens that differ between the two texts.

    Neighbouring tokens share one highlight, since two long texts may differ everywhere.
    """
    if not pairing:
        return []
    spans: list[tuple[int, int]] = []
    previous_stop = 0
    for position in pairing.differing:
        start, stop = tokens.spans[position]
        if spans and start <= previous_stop:
            start, _ = spans.pop()
        spans.append((start, stop))
        previous_stop = stop
    return [(span, "differs") for span in spans]
