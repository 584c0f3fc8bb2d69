"""Keeps the user's work without being asked: the last State, and drafts of what was never saved.

Every window writes the one last State. Each also keeps a draft of its own, which it leaves behind
when it closes or turns to other work.
"""

import hashlib
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from headscope.explorer.document import saved
from headscope.explorer.document.disk import write_whole
from headscope.explorer.document.state import State
from headscope.models.errors import HeadscopeError

DRAFTS = 20


class Draft(NamedTuple):
    state: State
    time: datetime


class Autosave:
    def __init__(self, folder: Path) -> None:
        self._last, self._drafts = folder / f"last{saved.SUFFIX}", folder / "unsaved"
        self._kept: State | None = None
        self._draft: Path | None = None  # of that State
        self._own: Path | None = None  # a draft that this window wrote, and so may replace
        self._safe = State().work

    def recall(self) -> State | None:
        """A file that does not open is moved aside, so that the next write cannot destroy it."""
        try:
            return _read(self._last, "Your last session")
        except OSError:
            return None
        except HeadscopeError as error:
            aside = self._last.with_stem("unreadable")
            with suppress(OSError):
                self._last.replace(aside)
            raise HeadscopeError(f"{error} It is kept as {aside}.") from error

    def keep(self, state: State, *, again: bool = False) -> None:
        # Another window may have replaced a draft that this one shares.
        if again or state is not self._kept or (self._draft and not self._draft.exists()):
            self._keep_draft(state)
            write_whole(self._last, saved.encode(state))
            self._kept = state

    def leave(self, state: State) -> None:
        """Other work takes this one's place, so its draft stays as it is."""
        with suppress(HeadscopeError):  # the next `keep` will say so
            self._keep_draft(state)
        self._own = None

    def note_safe(self, state: State) -> None:
        """This work can be had again from a file or an example, so it needs no draft."""
        self._safe, self._kept = state.work, None

    def drafts(self) -> list[Draft]:
        """The newest first."""
        drafts = []
        for time, path in self._listed():
            with suppress(OSError, HeadscopeError):
                drafts.append(Draft(_read(path, path.name), datetime.fromtimestamp(time)))
        return drafts

    def _keep_draft(self, state: State) -> None:
        """A draft is named by its work, so looking around never makes a second one."""
        draft, is_new = None, False
        if state.work not in (self._safe, State().work):
            name = hashlib.sha256(repr(state.work).encode()).hexdigest()[:16]
            draft = self._drafts / f"{name}{saved.SUFFIX}"
            with suppress(OSError):  # the write will say so
                self._drafts.mkdir(exist_ok=True)
                is_new = not draft.exists()
            write_whole(draft, saved.encode(state))
        if draft != self._own:
            _remove(self._own)
            self._own = draft if is_new else None
        self._draft = draft
        for _, old in self._listed()[DRAFTS:] if is_new else ():
            _remove(old)

    def _listed(self) -> list[tuple[float, Path]]:
        listed = []
        for path in self._drafts.glob(f"*{saved.SUFFIX}"):
            with suppress(OSError):
                listed.append((path.stat().st_mtime, path))
        return sorted(listed, reverse=True)


def _read(path: Path, name: str) -> State:
    return saved.decode(path.read_text("utf-8", "replace"), name)


def _remove(path: Path | None) -> None:
    if path:
        with suppress(OSError):
            path.unlink()
