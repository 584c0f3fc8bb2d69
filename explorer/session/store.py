"""What the panels observe: the Document's State and the latest Frame, and ways to change them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QObject, Signal

from headscope.explorer.document.document import Document
from headscope.explorer.document.example import Example
from headscope.explorer.document.history import UndoLabel
from headscope.explorer.document.model_choice import OtherModel
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import Pair, Show, Side, State, WallChoices
from headscope.explorer.session.mask_editor import MaskEditor
from headscope.language import Message
from headscope.models.errors import HeadscopeError
from headscope.models.heads import Head
from headscope.models.tokenizers.base import Anchor
from headscope.widgets.base.selection import Selection

if TYPE_CHECKING:
    from headscope.explorer.compute.frame import Frame, ModelInfo


class Store(QObject):
    """Holds the State, the Frames and the selection, and signals the panels when they change."""

    changed = Signal()  # the State or the open model has changed
    framed = Signal()  # there is a new Frame, or no longer any
    previewed = Signal(object)  # a Frame of the first layers, for the chosen head's grid and arcs
    lagged = Signal()  # `is_late` has been set
    marked = Signal()  # what is chosen or hovered; also after each new State or Frame
    complained = Signal(object)  # an error message for the user

    def __init__(self, document: Document, parent: QObject) -> None:
        super().__init__(parent)
        self.document = document
        document.changed = self._on_document_changed
        self.model_info: ModelInfo | None = None
        self.frame: Frame | None = None  # the last complete Frame
        self.latest: Frame | None = None  # that Frame, or an early one that has come since
        self.is_late = False  # the State has had no Frame for a while
        self.has_failed = False  # the last run ended in an error, and gave no Frame
        self.selection = Selection()
        self.hovered_head: Head | None = None
        self.example: Example | None = None  # the last one tried
        self.masks = MaskEditor(self)

    # What is on screen follows from the Document's State, the open model and the Frames.

    @property
    def state(self) -> State:
        """The Document's State. Every change starts from this one."""
        return self.document.state

    @property
    def shown(self) -> State:
        """The State, fitted to the open model. It is only read, and the worker computes it."""
        info = self.model_info
        return self.state.fitted_to(info.choice, info.config) if info else self.state

    @property
    def current_frame(self) -> Frame | None:
        """The complete Frame of the State as it is now, or None until the worker has given it."""
        return self.frame if self.frame and self.frame.state == self.shown else None

    def shows_text_of(self, frame: Frame) -> bool:
        """Whether the shown text is still that of the Frame."""
        run = self.state.on_show
        frame_run = frame.state.on_show
        return run.text == frame_run.text and run.kept == frame_run.kept

    # From the worker's side.

    def open(self, model_info: ModelInfo) -> None:
        self.model_info = model_info
        self.frame = None
        self.latest = None
        self.framed.emit()
        self._on_document_changed()

    def show(self, frame: Frame | None, *, has_failed: bool = False) -> None:
        self.latest = frame
        self.has_failed = has_failed
        self.is_late = False
        if frame is None or frame.is_complete:
            self.frame = frame
        if frame and frame.state.design_in_use and frame.model_info is not self.model_info:
            self.model_info = frame.model_info  # each change of the design makes a new model
            self.changed.emit()
        self.framed.emit()
        self._update_selection()
        if frame and frame.completed_tokens and self.shows_text_of(frame):
            self.reset(self.state.with_tokens(frame.completed_tokens))

    def mark_late(self) -> None:
        if self.latest and self.latest.state != self.shown:
            self.is_late = True
            self.lagged.emit()

    # From the user's side.

    def set(
        self,
        state: State,
        label: UndoLabel | None = None,
        *,
        supplied: bool = False,
        drag: object = None,
    ) -> None:
        before = self.state
        changes_pair = (state.pair, state.shown_pair) != (before.pair, before.shown_pair)
        if changes_pair and state.on_show.text != before.on_show.text:
            state = replace(state, pinned=None, second=None)  # they were in the other text
        self.document.set(state, label, supplied=supplied, drag=drag)

    def reset(self, state: State) -> None:
        self.document.reset(state)

    def editable_state(self) -> State:
        """Opens the shown pair, if there is one, in A and B, and returns the State to edit.

        Call it before changing the shown texts or their question. The opening can be undone.
        """
        if pair := self.state.shown_pair:
            self.open_pair(self.state.pairs.index(pair))
        return self.state

    def update(self, **changes: Any) -> None:
        self.set(replace(self.state, **changes))

    def choose(self, kind: type[Any], label: UndoLabel | None = None, **changes: Any) -> None:
        """Changes some of one view's choices."""
        self.set(self.state.choosing(replace(self.state.of(kind), **changes)), label)

    def try_example(self, example: Example) -> None:
        self.document.take_back()
        self.example = example
        state = example.applied_to(self.state)
        self.document.begin(state, UndoLabel.EXAMPLE)
        if self.current_frame:  # no new Frame will come, but the hint has to be drawn
            self.framed.emit()

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """Catches a HeadscopeError, and shows it in the banner."""
        try:
            yield
        except HeadscopeError as error:
            self.complained.emit(str(error))

    def example_hint(self, frame: Frame) -> str:
        """Returns the last example's hint, or "" once the user has moved on from it."""
        example = self.example
        if example is None:
            return ""
        relevant_parts = {"text", "head", "view", "over_pairs"}
        if example.state.masks or example.state.memory:
            relevant_parts |= {"masks", "memory"}
        if example.state.differences(self.state) & relevant_parts:
            self.example = None
            return ""
        if frame.state.model == example.state.model:
            return example.hint
        return Message("In GPT-2: {hint}", hint=example.hint)

    def begin_anew(self) -> None:
        self.document.take_back()
        self.document.begin(self.state.as_new_document(), UndoLabel.NEW)

    def compare(self) -> None:
        """Copies the text into B, for the user to change."""
        if self.state.b is None:
            state = self.editable_state()
            copied = replace(state, other=state.text, other_kept=state.kept)
            self.set(replace(copied, other_model=None, side=Side.DIFFERENCE), UndoLabel.COMPARING)

    def close_b(self) -> None:
        if self.state.b:
            self.editable_state()
        without_b = replace(
            self._state_showing(Side.A), other=None, other_kept=(), other_model=None
        )
        if self.state.other_model and without_b.wall.show in (Show.CHANGE, Show.CHANGE_IN_SET):
            without_b = replace(without_b, wall=WallChoices())
        self.set(without_b, UndoLabel.COMPARING)

    def swap(self) -> None:
        if other := self.state.other_model:
            if not other.untrained:
                new_a = other.model or self.state.model
                new_b = OtherModel(self.state.model if other.model else None, self.state.step)
                self.set(
                    replace(self.state, model=new_a, step=other.step, other_model=new_b),
                    UndoLabel.SWAP,
                )
            return
        before = self.editable_state()
        swapped = self.swapped(before)
        self.set(swapped, UndoLabel.SWAP)
        if before.question.position and not swapped.question.position:
            self.complained.emit(
                Message("That token has no partner, so the answer is now read at the end.")
            )

    def swapped(self, state: State) -> State:
        """Returns a State with the texts swapped, and its marks and masks on the paired tokens."""
        if state.other is None:
            return state
        other_side = self._state_showing(Side.A if state.shows_b else Side.B)
        return replace(
            state,
            text=state.other,
            other=state.text,
            kept=state.other_kept,
            other_kept=state.kept,
            pinned=other_side.pinned,
            second=other_side.second,
            question=replace(
                state.question, position=self._paired_anchor(state.question.position, Side.B)
            ),
            masks=self.masks.moved_to_b(state.masks),
        )

    def show_side(self, side: Side) -> None:
        self.set(self._state_showing(side))

    def ask(self, **changes: Any) -> None:
        state = self.editable_state()
        self.set(replace(state, question=replace(state.question, **changes)))

    def ask_at_chosen(self) -> None:
        """Moves the question to the chosen token or, if B is shown, to its partner in A."""
        token = self.selection.chosen
        if token is None:
            return
        anchor = self.anchor(token)
        if self.state.shows_b:
            anchor = self._paired_anchor(anchor, Side.A)
        if anchor:
            self.ask(position=anchor)
        else:
            self.complained.emit(Message("The answer is read in A, which has no such token."))

    def take_pairs(self, pairs: tuple[Pair, ...], *, built_in: bool = False) -> None:
        self.set(self.state.with_pairs(pairs), UndoLabel.PAIRS, supplied=built_in)

    def open_pair(self, index: int) -> None:
        self.set(self.state.with_pair_opened(index), UndoLabel.PAIRS, supplied=True)

    def inspect(self, head: Head, token: int, **changes: Any) -> None:
        """Chooses a head and pins a token, in one change."""
        self.update(head=head, pinned=self.anchor(token), **changes)

    def pin(self, token: int) -> None:
        self.update(pinned=self.anchor(token))

    def anchor(self, token: int) -> Anchor | None:
        """Returns a token's anchor in the current text, or None if the token is gone.

        The user may have typed on since the token on screen was computed.
        """
        if self.latest is None or token >= len(self.latest.tokens):
            return None
        tokens = self.latest.tokens
        return Splice.between(tokens.text, self.state.on_show.text).carry(tokens.anchor(token))

    def toggle_pin(self, token: int) -> None:
        is_pinned_here = self.selection.pinned and token == self.selection.chosen
        self.update(pinned=None if is_pinned_here else self.anchor(token))

    def toggle_second(self, token: int) -> None:
        self.update(second=None if token == self.selection.second else self.anchor(token))

    def find_joining_heads(self, token: int, other_token: int) -> None:
        """Chooses the link between two tokens, and ranks the heads by their weight on it."""
        self.update(
            pinned=self.anchor(max(token, other_token)),
            second=self.anchor(min(token, other_token)),
            wall=replace(self.state.wall, show=Show.LINK),
        )

    def choose_head(self, head: Head) -> None:
        self.update(head=head)

    def hover_token(self, token: int | None) -> None:
        self.selection = self.selection._replace(hovered=token)
        self.marked.emit()

    def hover_head(self, head: Head | None) -> None:
        self.hovered_head = head
        self.marked.emit()

    def _on_document_changed(self) -> None:
        self.changed.emit()
        self._update_selection()

    def _state_showing(self, side: Side) -> State:
        """Returns the State showing `side`, with its marks moved to the paired tokens."""
        before = self.state
        after = replace(self.state, side=side)
        if before.shows_b == after.shows_b:
            return after
        return replace(
            after,
            pinned=self._paired_anchor(before.pinned, side),
            second=self._paired_anchor(before.second, side),
        )

    def _paired_anchor(self, anchor: Anchor | None, to: Side) -> Anchor | None:
        """Returns the anchor in one text of a token's partner in the other, if it has one."""
        frame = self.latest
        state = self.state
        if not (frame and frame.b and frame.pairing):
            return None
        if not state.b or (frame.a.text, frame.b.text) != (state.a.text, state.b.text):
            return None
        if to is Side.B:
            position = frame.a.find(anchor)
            partners = frame.pairing.partners
            destination = frame.b
        else:
            position = frame.b.find(anchor)
            partners = frame.pairing.swapped.partners
            destination = frame.a
        return destination.anchor(partners[position]) if position in partners else None

    def selection_in(self, frame: Frame | None) -> Selection:
        """Reads the marks from the State, so that a click shows without waiting for the worker."""
        if frame is None or not frame.tokens:
            return Selection()
        state = self.state if self.state.on_show.text == frame.tokens.text else frame.state
        pinned = frame.tokens.find(state.pinned)
        second = frame.tokens.find(state.second)
        chosen = frame.tokens.find_or_last(state.pinned)
        return Selection(chosen, pinned is not None, second, self.selection.hovered)

    def _update_selection(self) -> None:
        self.selection = self.selection_in(self.latest)
        self.marked.emit()
