"""Saves the user's work without being asked: the last State, drafts, and earlier versions.

Every window writes the one last State. A draft has a random name, and only the window that holds
its lock writes it. An earlier version is named by a hash of its content, and never changes.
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
from headscope.explorer.document.work import content_key, work_parts
from headscope.language import Message
from headscope.models.errors import HeadscopeError

EARLIER_PREFIX = "earlier-"  # begins the name of an earlier version


class Draft(NamedTuple):
    """Work that was never saved, with its name in the folder and the time when it was written."""

    name: str
    content: Saved
    time: datetime

    @property
    def state(self) -> State:
        return self.content.state

    @property
    def is_earlier_version(self) -> bool:
        return self.name.startswith(EARLIER_PREFIX)


class Autosave:
    """Reads and writes the last State, the drafts and the earlier versions, in one folder."""

    def __init__(self, folder: Path) -> None:
        self._last_path = folder / f"last{saved.SUFFIX}"
        self._drafts_folder = folder / "unsaved"
        self._locks_folder = folder / "locks"
        self._lock: QLockFile | None = None  # of the draft of the document on screen
        self._written: dict[Path, Saved] = {}  # the last State and that draft, as they are on disk
        self.unwritten: dict[str, Draft] = {}  # drafts that could not be written yet

    # The last State.

    def recall(self) -> State | None:
        last = self.load_last()
        return last.state if last else None

    def load_last(self) -> Saved | None:
        """Returns the last State with its origin, or None if there is none.

        A file that cannot be decoded is moved aside, so that the next write cannot destroy it.
        """
        try:
            return _read(self._last_path, Message("Your last session"))
        except OSError:
            return None
        except HeadscopeError as error:
            backup = self._last_path.with_stem("unreadable")
            with suppress(OSError):
                self._last_path.replace(backup)
            raise HeadscopeError(
                "{reason} It is kept as {path}.", reason=error, path=backup
            ) from error

    def save_last(self, content: Saved, *, force: bool = False) -> None:
        """Writes the last State. `force` does so even if this window has not changed it."""
        if force or content != self._written.get(self._last_path):
            write_whole(
                self._last_path, saved.encode(content.state, content.weights, content.origin)
            )
            self._written[self._last_path] = content

    # The draft of the document on screen.

    def new_draft(self, file: Path | None) -> str:
        """Returns a name that no other draft has, and takes its lock."""
        name = f"{_digest(str(file))}-{secrets.token_hex(8)}"
        self._take_lock(name)
        return name

    def claim(self, name: str, state: State) -> bool:
        """Takes over a draft, if it still holds this work and no other window is writing it."""
        if name.startswith(EARLIER_PREFIX) or not self._take_lock(name):
            return False
        draft = self.unwritten.get(name) or self._read_draft(self._path(name))
        if draft and work_parts(draft.state) == work_parts(state):
            return True
        self.release()
        return False

    def release(self) -> None:
        """Releases the lock on this window's draft."""
        if self._lock:
            self._lock.unlock()
        self._lock = None
        self._written.clear()

    def save_draft(self, name: str, content: Saved) -> None:
        """Writes a draft. If that fails, `flush` tries again and raises."""
        if content != self._written.get(self._path(name)) or not self.has_draft(name):
            self.unwritten[name] = Draft(name, content, datetime.now())
            with suppress(HeadscopeError):
                self._write(name)
                self._written[self._path(name)] = content

    def delete_draft(self, name: str) -> None:
        self.unwritten.pop(name, None)
        with suppress(OSError):
            self._path(name).unlink()

    # All drafts.

    def save_earlier_version(self, state: State) -> None:
        name = EARLIER_PREFIX + _digest(repr(content_key(state)))
        if not self.has_draft(name):
            self.unwritten[name] = Draft(name, Saved(state), datetime.now())
            with suppress(HeadscopeError):
                self._write(name)

    def flush(self) -> None:
        """Writes the drafts that could not be written so far, or raises."""
        for name in list(self.unwritten):
            self._write(name)

    def has_draft(self, name: str) -> bool:
        return os.path.isfile(self._path(name))  # noqa: PTH113 (pathlib's can raise)

    def drafts(self, file: Path | None = None) -> Iterator[Draft]:
        """Yields the drafts, or those of one file, newest first. Each is read as it is reached."""
        prefix = _digest(str(file)) if file else ""
        unwritten = [draft for draft in self.unwritten.values() if draft.name.startswith(prefix)]
        yield from reversed(unwritten)
        paths = self._drafts_folder.glob(f"{prefix}*{saved.SUFFIX}")
        for path in sorted(paths, key=_modified_time, reverse=True):
            if path.stem not in self.unwritten and (draft := self._read_draft(path)):
                yield draft

    def delete_drafts(self) -> None:
        self.unwritten.clear()
        for path in self._drafts_folder.glob(f"*{saved.SUFFIX}"):
            self.delete_draft(path.stem)

    def _path(self, name: str) -> Path:
        return self._drafts_folder / f"{name}{saved.SUFFIX}"

    def _read_draft(self, path: Path) -> Draft | None:
        try:
            return Draft(
                path.stem, _read(path, path.name), datetime.fromtimestamp(_modified_time(path))
            )
        except (OSError, HeadscopeError):
            return None

    def _take_lock(self, name: str) -> bool:
        """Returns False only if another window has the lock. On a full disk, nobody gets it."""
        self.release()
        with suppress(OSError):
            self._locks_folder.mkdir(exist_ok=True)
        lock = QLockFile(str(self._locks_folder / name))
        lock.setStaleLockTime(0)  # it holds for as long as its process lives
        if lock.tryLock(0):
            self._lock = lock
        return lock.error() != QLockFile.LockError.LockFailedError

    def _write(self, name: str) -> None:
        with suppress(OSError):  # the write below reports the failure
            self._drafts_folder.mkdir(parents=True, exist_ok=True)
        content = self.unwritten[name].content
        write_whole(self._path(name), saved.encode(content.state, content.weights, content.origin))
        del self.unwritten[name]


def _read(path: Path, name: str) -> Saved:
    return saved.decode(path.read_text("utf-8", "replace"), name)


def _modified_time(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:  # another window has just deleted it
        return 0.0


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
