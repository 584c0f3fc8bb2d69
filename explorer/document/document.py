"""The one owner of the user's work: its State, its history, its file and its autosave."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from headscope.explorer.document import saved
from headscope.explorer.document.autosave import Autosave
from headscope.explorer.document.history import Change, Deed, History
from headscope.explorer.document.memory import Memory
from headscope.explorer.document.state import ModelChoice, State
from headscope.models.errors import HeadscopeError


class ChangedOnDiskError(HeadscopeError):
    """Saving would replace what something else has written since."""


class _File(NamedTuple):
    path: Path
    state: State  # that it holds
    digest: bytes | None
    depth: int  # of the history when it was opened; undoing further lets go of the file


class _Aside(NamedTuple):
    state: State
    history: History


class Document:
    def __init__(self, state: State, memory: Memory) -> None:
        self.state = state
        self.history = History()
        self.autosave = Autosave(memory.folder)
        self.changed: Callable[[], object] = lambda: None  # told of the State and of the file
        self._memory = memory
        self._file: _File | None = None
        self._aside: _Aside | None = None

    # The State.

    def set(self, state: State, deed: Deed | None = None) -> None:
        """Work goes into the history. So does any change that is named as a deed."""
        if state == self.state:
            return
        if deed or state.work != self.state.work:
            self.history.record(Change(self.state, state, deed))
        self.reset(state)

    def reset(self, state: State) -> None:
        """Change the State without a word to the history."""
        self.state = state
        self.changed()

    def turn_to(self, state: State, deed: Deed, *, safe: State | None = None) -> None:
        """Other work takes the place of this, which stays as a draft. `safe` needs none."""
        if not self._aside:
            self.autosave.leave(self.state)
            self.autosave.note_safe(safe or State())
        self.set(state, deed)

    def undo(self) -> None:
        state = self.history.undo(self.state)
        if self._file and not self._aside and self.history.depth < self._file.depth:
            self._file = None
        self.reset(state)

    def redo(self) -> None:
        self.reset(self.history.redo(self.state))

    def fall_back(self, model: ModelChoice) -> None:
        """The State's model did not open. If it was the file's, Save must not change that."""
        if self._file and not self._aside and self._file.state.model == self.state.model:
            self._file = None
        self.reset(replace(self.state, model=model))

    # Putting the work aside, as the tour does.

    @property
    def is_aside(self) -> bool:
        return self._aside is not None

    @property
    def own(self) -> State:
        """The user's own State, also while it is put aside."""
        return self._aside.state if self._aside else self.state

    def borrow(self, state: State) -> None:
        """Show another State, with a history of its own."""
        self._aside = self._aside or _Aside(self.state, self.history)
        self.history = History()
        self.reset(state)

    def take_back(self) -> None:
        if aside := self._aside:
            self._aside, self.history = None, aside.history
            self.reset(aside.state)

    # The file.

    @property
    def path(self) -> Path | None:
        """Where Save writes: only to a file that the State came from whole, so nothing is lost."""
        return self._file.path if self._file and not self._aside else None

    @property
    def is_modified(self) -> bool:
        return bool(self.path and self._file and self._file.state != self.state)

    def open(self, path: Path) -> ModelChoice | None:
        """Gives the file's model if that needs a download, which only the user may start."""
        content = saved.read_file(path)
        state = saved.opened(content, self.own)
        missing = self.restore(state, safe=state)
        self.note_opened(path, None if missing or isinstance(content, str) else content)
        return missing

    def restore(self, state: State, *, safe: State | None = None) -> ModelChoice | None:
        """Open a State that belongs to no file. Gives its model if that needs a download."""
        self.take_back()
        now = self.state.model
        missing = state.model if state.model != now and state.model.download else None
        self._file = None
        self.turn_to(replace(state, model=now) if missing else state, Deed.OPEN, safe=safe)
        self.changed()
        return missing

    def note_opened(self, path: Path, whole: State | None) -> None:
        self._memory.add_file(path)
        depth = self.history.depth
        self._file = _File(path.absolute(), whole, _digest(path), depth) if whole else None
        self.changed()

    def save(self) -> None:
        assert self.path and self._file
        if _digest(self.path) not in (self._file.digest, None):
            raise ChangedOnDiskError(
                f"{self.path.name} has changed on disk since you opened or saved it."
            )
        self.save_as(self.path)

    def save_as(self, path: Path) -> None:
        saved.save(self.state, path)
        self._memory.add_file(path)
        if not self._aside:
            depth = self._file.depth if self._file and path == self.path else 0
            self._file = _File(path.absolute(), self.state, _digest(path), depth)
            self.autosave.note_safe(self.state)
            self.changed()


def _digest(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None
