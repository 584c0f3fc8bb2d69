"""Undo and redo, in one history for all of the user's work. It keeps States, never Traces."""

import time
from collections import deque
from collections.abc import Iterator
from enum import Enum, StrEnum, auto

from headscope.explorer.document.identity import Identity
from headscope.explorer.document.splice import Splice
from headscope.explorer.document.state import State
from headscope.language import Message

PAUSE = 1.5  # seconds; after a longer one, the next keystroke is a change of its own
MAX_CHANGES = 500


class UndoLabel(StrEnum):
    """What a change did, as the Edit menu names it."""

    TYPING = Message("typing")
    START_TOKEN = Message("start token")
    MASKING = Message("masking")
    SLIDER = Message("slider")
    QUESTION = Message("question")
    PAIRS = Message("pairs")
    COMPARING = Message("comparing")
    SWAP = Message("swap")
    PREDICTION = Message("prediction")
    KEEPING = Message("keeping")
    WHY = Message("asking why")
    TRAINING = Message("training")
    NOTES = Message("notes")
    DESIGN = Message("change of the head")
    DESCENT = Message("gradient descent")
    START = Message("new head")
    OTHER_WORD = Message("other word")
    EXAMPLE = Message("example")
    TRIAL = Message("trying a passage")
    RETURN = Message("going back")
    NEW = Message("new document")
    OPEN = Message("open")
    COMMAND_LINE = Message("command line")


UNDO_LABELS = {
    "text": UndoLabel.TYPING,
    "other": UndoLabel.TYPING,
    "other_model": UndoLabel.COMPARING,
    "start_token": UndoLabel.START_TOKEN,
    "masks": UndoLabel.MASKING,
    "rule_heads": UndoLabel.SLIDER,
    "memory": UndoLabel.SLIDER,
    "question": UndoLabel.QUESTION,
    "pairs": UndoLabel.PAIRS,
    "notes": UndoLabel.NOTES,
    "design": UndoLabel.DESIGN,
    "kept": UndoLabel.KEEPING,
    "other_kept": UndoLabel.KEEPING,
}


class _MergeKind(Enum):
    """The kinds of change that are undone together when they follow each other."""

    TYPING = auto()
    DELETING = auto()
    ADJUSTING = auto()  # a slider, or a field of the question


class Change:
    """One undo step. It restores only the parts that it changed, so the user stays in place."""

    def __init__(
        self, before: State, after: State, label: UndoLabel | None = None, drag: object = None
    ) -> None:
        """Changes that have the same `drag` are one step, however slow the drag is."""
        self.drag = drag
        self._parts = before.differences(after)
        self.label = label or next(UNDO_LABELS[name] for name in UNDO_LABELS if name in self._parts)
        self._edits_text_b = "other" in self._parts and "text" not in self._parts
        if {"text", "other"} & self._parts:
            self._parts |= {"pinned", "second"}  # they point into the text
            self._parts |= {"other_kept" if self._edits_text_b else "kept"}
        self._before = before
        self._after = after
        self._splice = Splice.between(self._text(before), self._text(after))
        self._merge_kind = self._choose_merge_kind(label)
        self._time = time.monotonic()

    def redo(self, state: State) -> State:
        return state.with_parts({part: self._after.part(part) for part in self._parts})

    def undo(self, state: State) -> State:
        return state.with_parts({part: self._before.part(part) for part in self._parts})

    def merge(self, later: "Change") -> bool:
        """Extends this change by the next, if the two are one step. Returns whether it did."""
        if self.drag or later.drag:
            if self.drag is not later.drag:
                return False
        else:
            is_same_kind = self._merge_kind is not None and self._merge_kind is later._merge_kind
            is_soon = later._time - self._time <= PAUSE
            is_reverted = all(
                self._before.part(part) == later._after.part(part) for part in self._parts
            )
            if not (is_same_kind and is_soon and not is_reverted and later._continues(self)):
                return False
        self._parts |= later._parts
        self._after = later._after
        self._time = later._time
        self._splice = later._splice
        return True

    def _text(self, state: State) -> str:
        """Returns the State's text A or B, whichever this change edited."""
        return (state.other or "") if self._edits_text_b else state.text

    def _choose_merge_kind(self, explicit_label: UndoLabel | None) -> _MergeKind | None:
        if self.label in (UndoLabel.SLIDER, UndoLabel.QUESTION, UndoLabel.NOTES):
            return _MergeKind.ADJUSTING
        if explicit_label:
            return None
        splice = self._splice
        if splice.removed == 0 and splice.inserted == 1:
            return _MergeKind.TYPING
        if splice.removed == 1 and splice.inserted == 0:
            return _MergeKind.DELETING
        return None

    def _continues(self, earlier: "Change") -> bool:
        """Whether this change continues `earlier`, so that the two are undone together.

        A word and the space before it are one change, and so is a run of deletions.
        """
        if self._merge_kind is _MergeKind.ADJUSTING:
            return self._parts == earlier._parts
        start = self._splice.start
        earlier_start = earlier._splice.start
        if abs(start - earlier_start) > 1 or self._edits_text_b != earlier._edits_text_b:
            return False
        if self._merge_kind is _MergeKind.DELETING:
            return True
        text = self._text(self._after)
        ends_a_word = text[start].isspace() and not text[earlier_start].isspace()
        return not ends_a_word


class Switch(Change):
    """A change to another document. Undoing it brings the earlier one back whole."""

    def __init__(
        self, before: State, after: State, label: UndoLabel, earlier: Identity, later: Identity
    ) -> None:
        super().__init__(before, after, label)
        self.earlier = earlier
        self.later = later
        self.opened = after  # the later document, as it was at first

    @property
    def left(self) -> State:
        """The earlier document, as it was left."""
        return self._before

    def redo(self, state: State) -> State:
        self._before = state
        return self._after

    def undo(self, state: State) -> State:
        self._after = state
        return self._before


class History:
    """The changes that can be undone and redone."""

    def __init__(self) -> None:
        self._done: deque[Change] = deque(maxlen=MAX_CHANGES)
        self._undone: list[Change] = []

    @property
    def last(self) -> Change | None:
        """Returns the change that Undo takes back, if any."""
        return self._done[-1] if self._done else None

    @property
    def next(self) -> Change | None:
        """Returns the change that Redo makes again, if any."""
        return self._undone[-1] if self._undone else None

    @property
    def latest_switches(self) -> Iterator[Switch]:
        """Yields the changes of document that can be undone, the latest first."""
        return (change for change in reversed(self._done) if isinstance(change, Switch))

    @property
    def is_dragging(self) -> bool:
        """Whether the latest change was a step of a drag."""
        return bool(self.last and self.last.drag and not self._undone)

    @property
    def undoes(self) -> UndoLabel | None:
        return self.last.label if self.last else None

    @property
    def redoes(self) -> UndoLabel | None:
        return self.next.label if self.next else None

    def record(self, change: Change) -> None:
        """Adds a change as a new step, unless it can be merged with the last one."""
        if self._done and not self._undone and self._done[-1].merge(change):
            return
        self._done.append(change)
        self._undone.clear()

    def undo(self, state: State) -> State:
        if not self._done:
            return state
        self._undone.append(self._done.pop())
        return self._undone[-1].undo(state)

    def redo(self, state: State) -> State:
        if not self._undone:
            return state
        self._done.append(self._undone.pop())
        return self._done[-1].redo(state)
