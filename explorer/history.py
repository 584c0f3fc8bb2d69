"""Undo and redo, in one history for text, masks and the slider. It keeps States, never Traces."""

import time
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from PySide6.QtGui import QUndoCommand, QUndoStack

from headscope.explorer.state import Splice, State

PAUSE = 1.5  # seconds; a longer one ends a step
TYPING, DELETING, SLIDING, ALONE = 1, 2, 3, -1

# Changing one of these is work worth undoing. Looking around is not.
WORK = {"text": "typing", "start_token": "start token", "masks": "masking", "rule_heads": "slider"}


class Step(QUndoCommand):
    """Undoing puts back only the fields that the step changed, so the user stays where they are."""

    def __init__(
        self, before: State, after: State, name: str, restore: Callable[[dict[str, Any]], None]
    ) -> None:
        changed = differences(before, after)
        super().__init__(name or next(WORK[field] for field in WORK if field in changed))
        if "text" in changed:
            changed |= {"pinned", "second"}  # they point into the text
        self._fields, self._before, self._after, self._restore = changed, before, after, restore
        self._splice = Splice.between(before.text, after.text)
        self._kind = ALONE if name else self._kind_of_edit()
        self._time = time.monotonic()

    def redo(self) -> None:
        self._restore({field: getattr(self._after, field) for field in self._fields})

    def undo(self) -> None:
        self._restore({field: getattr(self._before, field) for field in self._fields})

    def absorb(self, later: "Step") -> bool:
        alike = self._kind == later._kind != ALONE and later._time - self._time <= PAUSE
        undoes_it = not differences(self._before, later._after) & set(WORK)
        if not alike or undoes_it or not later._continues(self):
            return False
        self._after, self._time, self._splice = later._after, later._time, later._splice
        return True

    def _kind_of_edit(self) -> int:
        if self._fields == {"rule_heads"}:
            return SLIDING
        start, old_end, new_end = self._splice
        return {(0, 1): TYPING, (1, 0): DELETING}.get((old_end - start, new_end - start), ALONE)

    def _continues(self, earlier: "Step") -> bool:
        """A word and the space before it are one step, and so is a run of deletions."""
        if self._kind == SLIDING:
            return True
        start, last = self._splice.start, earlier._splice.start
        if abs(start - last) > 1:
            return False
        text = self._after.text
        return self._kind == DELETING or not text[start].isspace() or text[last].isspace()


def record(history: QUndoStack, step: Step) -> None:
    """Take the step. Qt could do the merging, but PySide never frees a command that Qt merged."""
    last = history.command(history.index() - 1) if not history.canRedo() else None
    if isinstance(last, Step) and last.absorb(step):
        step.redo()
    else:
        history.push(step)


def differences(before: State, after: State) -> set[str]:
    return {f.name for f in fields(State) if getattr(before, f.name) != getattr(after, f.name)}
