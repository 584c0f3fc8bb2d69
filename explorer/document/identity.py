"""What makes a document itself, however its State changes: its file, its draft, and its origin."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from headscope.explorer.document.state import State
from headscope.explorer.document.writing import Writing, writing_in


class File(NamedTuple):
    """A saved file: its path, the State in it and a digest of its bytes."""

    path: Path
    state: State  # the State that the file holds
    digest: bytes | None

    @classmethod
    def holding(cls, path: Path, state: State) -> Self:
        return cls(path.absolute(), state, _digest(path))

    @property
    def has_changed(self) -> bool:
        """Whether something else has written to the file since it was opened or saved."""
        return _digest(self.path) not in (self.digest, None)


@dataclass(eq=False)
class Identity:
    """A document's file and draft, and which of its writing needs no draft."""

    supplied: Writing = frozenset()  # writing from an example or a file, which can be had again
    file: File | None = None  # where Save writes
    draft: Path | None = None  # one that this document wrote, and so may replace
    pushed_out: Writing = frozenset()  # the file's writing that was removed other than by typing

    @property
    def saved(self) -> Writing:
        return writing_in(self.file.state) if self.file else frozenset()

    def let_go_of_file(self) -> None:
        """Forgets the file, so that Save asks for a new name and the file stays as it is."""
        self.supplied, self.file = self.supplied | self.saved, None

    def unsaved(self, writing: Writing, *, leaving: bool = False) -> Writing:
        """Returns the part of `writing` that would be lost without a draft.

        With `leaving`, the file counts only if it is still unchanged on disk.
        """
        is_lost = leaving and self.file and _digest(self.file.path) != self.file.digest
        return writing - self.supplied - (frozenset() if is_lost else self.saved)


def _digest(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None
