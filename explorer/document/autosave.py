"""Keeps the user's work without being asked: the last State, and drafts of what was never saved.

Every window writes the one last State. A draft is named by its writing, so looking around never
makes a second one. Only its own document replaces a draft, and only the user deletes one.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from headscope.explorer.document import saved
from headscope.explorer.document.disk import write_whole
from headscope.explorer.document.state import State
from headscope.explorer.document.writing import writing_in
from headscope.language import Message
from headscope.models.errors import HeadscopeError

NAMED_BY_WRITING = 3  # the format version from which drafts have had today's names


class Draft(NamedTuple):
    """A State that was never saved, and the time at which it was kept."""

    state: State
    time: datetime


class Autosave:
    """Reads and writes the last State and the drafts, in one folder."""

    def __init__(self, folder: Path) -> None:
        self._last, self._drafts = folder / f"last{saved.SUFFIX}", folder / "unsaved"
        self._last_kept: State | None = None
        self._last_draft: tuple[State, Path] | None = None
        self.unwritten: dict[Path, Draft] = {}  # drafts that the disk has refused so far

    def recall(self) -> State | None:
        """Returns the last State, or None if there is none.

        A file that cannot be decoded is moved aside, so that the next write cannot destroy it.
        """
        try:
            return _read(self._last, Message("Your last session")).state
        except OSError:
            return None
        except HeadscopeError as error:
            aside = self._last.with_stem("unreadable")
            with suppress(OSError):
                self._last.replace(aside)
            raise HeadscopeError(
                Message("{reason} It is kept as {path}.", reason=error, path=aside)
            ) from error

    def needs_draft(self, state: State) -> bool:
        """Whether a State may hold unsaved writing.

        It does not if it is the remembered State and was left without a draft.
        """
        with suppress(OSError, HeadscopeError):
            last = _read(self._last, "")
            if last.state == state and last.version >= NAMED_BY_WRITING:
                return self.has(state)
        return True

    def has(self, state: State) -> bool:
        return os.path.isfile(self._path(state))  # noqa: PTH113 (pathlib's can raise)

    def keep_last(self, state: State, *, again: bool = False) -> None:
        for path, draft in list(self.unwritten.items()):
            self._write(path, draft.state)
        if again or state is not self._last_kept:
            write_whole(self._last, saved.encode(state))
            self._last_kept = state

    def keep_draft(self, state: State, own: Path | None) -> Path | None:
        """Writes a draft in place of the document's `own`, and returns the one it now owns."""
        # Another window may have replaced a draft that this one shares.
        if self._last_draft and self._last_draft[0] is state and self._last_draft[1].exists():
            return own
        path, is_new = self._path(state), not self.has(state)
        self._write(path, state)
        if path == own:
            return own
        self.drop(own)
        return path if is_new else None

    def leave(self, state: State, own: Path | None = None) -> None:
        """Writes a draft that stays. If that fails, `keep_last` retries and reports it."""
        try:
            self.keep_draft(state, own)
        except HeadscopeError:
            self.unwritten[self._path(state)] = Draft(state, datetime.now())

    def drop(self, draft: Path | None) -> None:
        if draft:
            with suppress(OSError):
                draft.unlink()

    def note_saved(self, state: State) -> None:
        self.unwritten.pop(path := self._path(state), None)
        self.drop(path)

    def delete_drafts(self) -> None:
        self.unwritten.clear()
        for _, path in self._listed():
            self.drop(path)

    def drafts(self) -> Iterator[Draft]:
        """Yields the drafts, newest first. Each is read only when it is reached."""
        yield from reversed(list(self.unwritten.values()))
        for time, path in self._listed():
            with suppress(OSError, HeadscopeError):
                yield Draft(_read(path, path.name).state, datetime.fromtimestamp(time))

    def _path(self, state: State) -> Path:
        name = hashlib.sha256(repr(sorted(map(repr, writing_in(state)))).encode()).hexdigest()
        return self._drafts / f"{name[:16]}{saved.SUFFIX}"

    def _write(self, path: Path, state: State) -> None:
        with suppress(OSError):  # the write below reports the failure
            self._drafts.mkdir(exist_ok=True)
        write_whole(path, saved.encode(state))
        self.unwritten.pop(path, None)
        self._last_draft = state, path

    def _listed(self) -> list[tuple[float, Path]]:
        listed = []
        for path in self._drafts.glob(f"*{saved.SUFFIX}"):
            with suppress(OSError):
                listed.append((path.stat().st_mtime, path))
        return sorted(listed, reverse=True)


def _read(path: Path, name: str) -> saved.Saved:
    return saved.decode(path.read_text("utf-8", "replace"), name)
