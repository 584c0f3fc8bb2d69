"""What makes a document itself, however its State changes: its file, its draft, and its origin."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from headscope.explorer.document.state import State
from headscope.explorer.document.writing import Writing, writing_in


class File(NamedTuple):
    path: Path
    state: State  # that it holds
    digest: bytes | None

    @classmethod
    def holding(cls, path: Path, state: State) -> Self:
        return cls(path.absolute(), state, _digest(path))

    @property
    def has_changed(self) -> bool:
        """Whether something else has written to it since."""
        return _digest(self.path) not in (self.digest, None)


@dataclass(eq=False)
class Identity:
    supplied: Writing = frozenset()  # by an example or another file, so it can be had again
    file: File | None = None  # where Save writes
    draft: Path | None = None  # one that this document wrote, and so may replace
    pushed_out: Writing = frozenset()  # of the file's writing, other than by the user's typing

    @property
    def saved(self) -> Writing:
        return writing_in(self.file.state) if self.file else frozenset()

    def let_go_of_file(self) -> None:
        """Save asks for a new name from now on, so what the file holds stays there."""
        self.supplied, self.file = self.supplied | self.saved, None

    def unsaved(self, writing: Writing, *, leaving: bool = False) -> Writing:
        """The part that would be lost without a draft. On `leaving`, the file is checked too."""
        is_lost = leaving and self.file and _digest(self.file.path) != self.file.digest
        return writing - self.supplied - (frozenset() if is_lost else self.saved)


def _digest(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None
