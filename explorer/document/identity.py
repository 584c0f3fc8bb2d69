"""A document's identity, which outlasts changes of its State: its file, draft and origin."""

import hashlib
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from headscope.explorer.document import saved
from headscope.explorer.document.model_choice import ModelChoice, Weights
from headscope.explorer.document.saved import Origin, Saved
from headscope.explorer.document.state import State
from headscope.explorer.document.work import WorkParts, work_parts
from headscope.models.errors import HeadscopeError


class File(NamedTuple):
    """A saved file: its path, the State in it and a digest of its bytes."""

    path: Path
    state: State
    digest: str | None

    @classmethod
    def from_disk(cls, path: Path, state: State) -> Self:
        return cls(path.absolute(), state, file_digest(path))

    @property
    def is_intact(self) -> bool:
        """Whether the file still exists, and is as it was when it was opened or saved."""
        return file_digest(self.path) == self.digest

    @property
    def has_changed(self) -> bool:
        """Whether something else has written to the file since it was opened or saved."""
        return file_digest(self.path) not in (self.digest, None)


@dataclass(eq=False)
class Identity:
    """A document's file and draft, and which parts of its work are not the user's own."""

    file: File | None = None  # where Save writes
    draft: str | None = None  # the name of its draft, while it has one
    saved_with: Saved | None = None  # records the weights that the work was saved with
    resumed_model: ModelChoice | None = None  # the model of the draft that it was resumed from
    save_would_lose: bool = False  # an action has replaced a part that only the file still holds
    _supplied_parts: set[tuple[str, Hashable]] = field(default_factory=set)

    @classmethod
    def supplied_with(cls, state: State) -> Self:
        """Returns the identity of a new document, none of whose work is the user's own."""
        identity = cls()
        identity.mark_supplied(work_parts(state))
        return identity

    @classmethod
    def resumed(cls, content: Saved, draft: str | None) -> Self:
        """Returns the identity of a document that was autosaved, as the last State or a draft."""
        origin = content.origin or Origin()
        identity = cls(draft=draft, resumed_model=content.state.model)
        if content.weights != saved.UNKNOWN_WEIGHTS or origin.gone or origin.gone_tokenizer:
            identity.saved_with = content._replace(
                gone=origin.gone, gone_tokenizer=origin.gone_tokenizer
            )
        path = Path(origin.file) if origin.file else None
        if path and file_digest(path) == origin.digest:
            with suppress(HeadscopeError):
                in_file = saved.state_of(saved.read_file(path), content.state)
                identity.file = File(path, in_file, origin.digest)
                identity.save_would_lose = origin.save_would_lose
        has_lost_its_file = origin.file and not identity.file
        if not has_lost_its_file:
            work = work_parts(content.state)
            identity.mark_supplied({name: work[name] for name in origin.supplied if name in work})
        return identity

    def to_saved(self, state: State) -> Saved:
        """Returns a State with all that `resumed` needs to resume its document."""
        file = self.file
        saved_with = self.saved_with
        if saved_with is None or (saved_with.state.model, saved_with.state.step) != (
            state.model,
            state.step,
        ):
            saved_with = Saved(state)
        work = work_parts(state)
        user_parts = self.user_parts(work)
        origin = Origin(
            draft=self.draft,
            file=str(file.path) if file else None,
            digest=file.digest if file else None,
            supplied=tuple(name for name in work if name not in user_parts),
            save_would_lose=self.save_would_lose,
            gone=saved_with.gone,
            gone_tokenizer=saved_with.gone_tokenizer,
        )
        weights = saved_with.weights
        if saved_with.state.other_model != state.other_model:
            weights = Weights(weights.fingerprint, weights.revision)
        return Saved(state, weights=weights, origin=origin)

    def mark_supplied(self, parts: WorkParts) -> None:
        """Notes parts that came from an example or a text file, and so are not the user's own."""
        self._supplied_parts.update(parts.items())

    def attach_file(self, path: Path, content: Saved) -> None:
        self.file = File.from_disk(path, content.state)
        self.saved_with = content
        self.save_would_lose = False
        self._supplied_parts.clear()

    def detach_file(self) -> None:
        """Forgets the file, so that Save asks for a new name and the file stays as it is."""
        if self.file:
            self.mark_supplied(work_parts(self.file.state))
        self.file = None

    def user_parts(self, parts: WorkParts) -> WorkParts:
        """Returns those of the parts that are neither supplied nor in the file."""
        unsupplied = {
            name: value
            for name, value in parts.items()
            if (name, value) not in self._supplied_parts
        }
        if not self.file:
            return unsupplied
        in_file = work_parts(self.file.state)
        return {name: value for name, value in unsupplied.items() if value != in_file[name]}

    def needs_draft(self, state: State, *, is_leaving: bool) -> bool:
        """Whether the user has changed the document. If `is_leaving`, a lost file counts too."""
        if self.user_parts(work_parts(state)):
            return True
        if not self.file:
            return False
        return state.model != self.file.state.model or (is_leaving and not self.file.is_intact)


def file_digest(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
