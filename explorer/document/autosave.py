"""Keeps the user's work without being asked: the last State, drafts, and what was replaced.

Every window writes the one last State. A draft has a random name, and only the window that holds
its lock writes it. An earlier version is named by what it holds, and never changes.
"""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QLockFile

from headscope.explorer.document import saved
from headscope.explorer.document.disk import write_whole
from headscope.explorer.document.saved import Saved
from headscope.explorer.document.state import State
from headscope.explorer.document.work import work_in
from headscope.language import Message
from headscope.models.errors import HeadscopeError

EARLIER = "earlier-"  # begins the name of an earlier version


class Draft(NamedTuple):
    """Work that was never saved, with its name in the folder and the time when it was kept."""

    name: str
    content: Saved
    time: datetime

    @property
    def state(self) -> State:
        return self.content.state

    @property
    def is_earlier_version(self) -> bool:
        return self.name.startswith(EARLIER)


class Autosave:
    """Reads and writes the last State, the drafts and the earlier versions, in one folder."""

    def __init__(self, folder: Path) -> None:
        self._last = folder / f"last{saved.SUFFIX}"
        self._drafts = folder / "unsaved"
        self._locks = folder / "locks"
        self._lock: QLockFile | None = None  # of the draft of the document on screen
        self._written: dict[Path, Saved] = {}  # the last State and that draft, as they are on disk
        self.unwritten: dict[str, Draft] = {}  # what the disk has refused so far

    # The last State.

    def recall(self) -> State | None:
        return last.state if (last := self.last()) else None

    def last(self) -> Saved | None:
        """Returns the last State with its origin, or None if there is none.

        A file that cannot be decoded is moved aside, so that the next write cannot destroy it.
        """
        try:
            return _read(self._last, Message("Your last session"))
        except OSError:
            return None
        except HeadscopeError as error:
            aside = self._last.with_stem("unreadable")
            with suppress(OSError):
                self._last.replace(aside)
            raise HeadscopeError(
                "{reason} It is kept as {path}.", reason=error, path=aside
            ) from error

    def keep_last(self, content: Saved, *, again: bool = False) -> None:
        """Writes the last State. `again` does so even if this window has not changed it."""
        if again or content != self._written.get(self._last):
            write_whole(self._last, saved.encode(content.state, content.weights, content.origin))
            self._written[self._last] = content

    # The draft of the document on screen.

    def new_draft(self, file: Path | None) -> str:
        """Returns a name that no other draft has, and takes its lock."""
        name = f"{_digest(str(file))}-{secrets.token_hex(8)}"
        self._take_lock(name)
        return name

    def claim(self, name: str, state: State) -> bool:
        """Takes over a draft, if it still holds this work and no other window is writing it."""
        if name.startswith(EARLIER) or not self._take_lock(name):
            return False
        draft = self.unwritten.get(name) or self._draft(self._path(name))
        if draft and work_in(draft.state) == work_in(state):
            return True
        self.release()
        return False

    def release(self) -> None:
        if self._lock:
            self._lock.unlock()
        self._lock = None
        self._written.clear()

    def keep(self, name: str, content: Saved) -> None:
        """Writes a draft. If the disk refuses it, `flush` tries again and says why."""
        if content != self._written.get(self._path(name)) or not self.has(name):
            self.unwritten[name] = Draft(name, content, datetime.now())
            with suppress(HeadscopeError):
                self._write(name)
                self._written[self._path(name)] = content

    def drop(self, name: str) -> None:
        self.unwritten.pop(name, None)
        with suppress(OSError):
            self._path(name).unlink()

    # All drafts.

    def keep_earlier_version(self, state: State) -> None:
        name = EARLIER + _digest(repr((state.model, work_in(state))))
        if not self.has(name):
            self.unwritten[name] = Draft(name, Saved(state), datetime.now())
            with suppress(HeadscopeError):
                self._write(name)

    def flush(self) -> None:
        """Writes what the disk has refused so far, or raises."""
        for name in list(self.unwritten):
            self._write(name)

    def has(self, name: str) -> bool:
        return os.path.isfile(self._path(name))  # noqa: PTH113 (pathlib's can raise)

    def drafts(self, of_file: Path | None = None) -> Iterator[Draft]:
        """Yields the drafts, or those of one file, newest first. Each is read as it is reached."""
        prefix = _digest(str(of_file)) if of_file else ""
        unwritten = [x for x in self.unwritten.values() if x.name.startswith(prefix)]
        yield from reversed(unwritten)
        paths = self._drafts.glob(f"{prefix}*{saved.SUFFIX}")
        for path in sorted(paths, key=_modified, reverse=True):
            if path.stem not in self.unwritten and (draft := self._draft(path)):
                yield draft

    def delete_drafts(self) -> None:
        self.unwritten.clear()
        for path in self._drafts.glob(f"*{saved.SUFFIX}"):
            self.drop(path.stem)

    def _path(self, name: str) -> Path:
        return self._drafts / f"{name}{saved.SUFFIX}"

    def _draft(self, path: Path) -> Draft | None:
        try:
            return Draft(path.stem, _read(path, path.name), datetime.fromtimestamp(_modified(path)))
        except (OSError, HeadscopeError):
            return None

    def _take_lock(self, name: str) -> bool:
        """Returns False only if another window has the lock. On a full disk, nobody gets it."""
        self.release()
        with suppress(OSError):
            self._locks.mkdir(exist_ok=True)
        lock = QLockFile(str(self._locks / name))
        lock.setStaleLockTime(0)  # it holds for as long as its process lives
        if lock.tryLock(0):
            self._lock = lock
        return lock.error() != QLockFile.LockError.LockFailedError

    def _write(self, name: str) -> None:
        with suppress(OSError):  # the write below reports the failure
            self._drafts.mkdir(parents=True, exist_ok=True)
        content = self.unwritten[name].content
        write_whole(self._path(name), saved.encode(content.state, content.weights, content.origin))
        del self.unwritten[name]


def _read(path: Path, name: str) -> Saved:
    return saved.decode(path.read_text("utf-8", "replace"), name)


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:  # another window has just deleted it
        return 0.0


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
