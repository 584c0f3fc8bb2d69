"""The one owner of the user's work: its State, its history, its file and its drafts.

An example, an opened file and a new start each begin a new document. Whenever writing that is
saved nowhere is about to leave the screen, a draft of it stays behind.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from headscope.explorer.document import saved
from headscope.explorer.document.autosave import Autosave
from headscope.explorer.document.disk import TextFile
from headscope.explorer.document.history import Change, History, Switch, UndoLabel
from headscope.explorer.document.identity import File, Identity
from headscope.explorer.document.model_choice import ModelChoice, Weights
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.document.state import State
from headscope.explorer.document.writing import pushed_out, writing_in
from headscope.language import Message
from headscope.models.errors import HeadscopeError

# These change the user's writing a little at a time, so each leaves no draft behind.
LIKE_TYPING = None, UndoLabel.QUESTION, UndoLabel.DESIGN, UndoLabel.DESCENT


class ChangedOnDiskError(HeadscopeError):
    """Raised when saving would replace what something else has written to the file."""


class _Aside(NamedTuple):
    """The user's document, kept while another is shown in its place."""

    state: State
    history: History
    identity: Identity


class Document:
    """Owns the State, with its undo history, its file and its drafts."""

    def __init__(self, state: State, preferences: Preferences) -> None:
        self.state = state
        self.history = History()
        self.autosave = Autosave(preferences.folder)
        # Called when the State or the file changes.
        self.changed: Callable[[], object] = lambda: None
        self.unchecked: saved.Saved | None = None  # a file whose model is yet to be compared
        self._preferences = preferences
        self._identity = Identity(
            frozenset() if self.autosave.needs_draft(state) else writing_in(state)
        )
        self._aside: _Aside | None = None

    # Changes within the document.

    def set(
        self,
        state: State,
        label: UndoLabel | None = None,
        *,
        supplied: bool = False,
        drag: object = None,
    ) -> None:
        """Changes the State, and records that for undo if it changes work or has an UndoLabel.

        With `supplied`, the texts that it brings are not the user's own.
        """
        if state == self.state:
            return
        if label or state.work != self.state.work:
            self.history.record(Change(self.state, state, label, drag))
        self._keep_what_leaves(state, by_typing=label in LIKE_TYPING)
        if supplied:
            self._identity.supplied |= writing_in(state) - writing_in(self.state)
        self._show(state)

    def reset(self, state: State) -> None:
        """Changes the State without recording that in the undo history."""
        self._keep_what_leaves(state, by_typing=False)
        self._show(state)

    def undo(self) -> None:
        if isinstance(change := self.history.last, Switch):
            self._become(change.earlier)
        self._show(self.history.undo(self.state))

    def redo(self) -> None:
        if isinstance(change := self.history.next, Switch):
            self._become(change.later)
        self._show(self.history.redo(self.state))

    def fall_back(self, model: ModelChoice) -> None:
        """Switches to `model` because the State's own did not open.

        If the failed model was the file's, Save asks for a new name, so the file keeps its model.
        """
        file = self._identity.file
        if file and file.state.model == self.state.model:
            self._identity.let_go_of_file()
        self.reset(replace(self.state, model=model))

    # New documents.

    def begin(
        self,
        state: State,
        label: UndoLabel,
        supplied: State | None = None,
        file: File | None = None,
    ) -> None:
        """Starts a new document. Undo returns to the current one, and to its file."""
        identity = Identity(writing_in(supplied) if supplied else frozenset(), file)
        identity.pushed_out = identity.saved - writing_in(state)
        self.history.record(Switch(self.state, state, label, self._identity, identity))
        self._become(identity)
        self._show(state)

    def open(self, path: Path, content: saved.Saved | TextFile) -> ModelChoice | None:
        """Opens a file's content as a new document.

        Returns the file's model if that needs a download, which only the user may start.
        """
        self.take_back()
        state = saved.state_of(content, self.state)
        missing = self._missing(state)
        shown = replace(state, model=self.state.model) if missing else state
        self.begin_from(path, content, shown, UndoLabel.OPEN, whole=not missing)
        return missing

    def begin_from(
        self,
        path: Path,
        content: saved.Saved | TextFile,
        state: State,
        label: UndoLabel,
        *,
        whole: bool,
    ) -> None:
        """Starts a new document from a file's content.

        Save writes back to the file only if the State came from it `whole`, so nothing is lost.
        """
        self._preferences.add_file(path)
        own = saved.state_of(content, self.state)
        self.unchecked = None if isinstance(content, TextFile) else content
        if whole and self.unchecked:
            self.begin(state, label, file=File.holding(path, own))
        else:
            self.begin(state, label, supplied=own)

    def restore(self, draft: State) -> ModelChoice | None:
        """Opens a draft as a new document. Returns its model if that needs a download."""
        self.take_back()
        missing = self._missing(draft)
        if missing:  # the draft stays as it is, with its own model
            self.begin(replace(draft, model=self.state.model), UndoLabel.OPEN, supplied=draft)
        else:
            self.begin(draft, UndoLabel.OPEN)
        return missing

    # Putting the document aside, as the tour does.

    @property
    def is_aside(self) -> bool:
        return self._aside is not None

    @property
    def own(self) -> State:
        """Returns the user's own State, even while it is put aside."""
        return self._aside.state if self._aside else self.state

    def borrow(self, state: State) -> None:
        """Puts the user's document aside and shows another, with a history of its own."""
        self._aside = self._aside or _Aside(self.state, self.history, self._identity)
        self._become(Identity(writing_in(state)))
        self.history = History()
        self._show(state)

    def take_back(self) -> None:
        if aside := self._aside:
            self._become(aside.identity)
            self._aside, self.history = None, aside.history
            self._show(aside.state)

    # The file and the drafts.

    @property
    def path(self) -> Path | None:
        return self._identity.file.path if self._identity.file else None

    @property
    def is_modified(self) -> bool:
        return bool(self._identity.file and self._identity.file.state != self.state)

    @property
    def has_unkept_writing(self) -> bool:
        """Whether closing now would lose writing, because its draft could not be written."""
        is_unsaved = self._identity.unsaved(writing_in(self.state), leaving=True)
        return bool(self.autosave.unwritten or (is_unsaved and not self.autosave.has(self.state)))

    def remember(self, *, again: bool = False) -> None:
        """Writes the drafts, and the State that the next start resumes."""
        identity = self._identity
        if identity.unsaved(writing_in(self.state), leaving=again):
            identity.draft = self.autosave.keep_draft(self.state, identity.draft)
        else:
            self.autosave.drop(identity.draft)
            identity.draft = None
        self.autosave.keep_last(self.own, again=again)

    def let_go_of_file(self) -> None:
        self._identity.let_go_of_file()
        self.changed()

    def save(self, weights: Weights = saved.UNKNOWN_WEIGHTS) -> None:
        file = self._identity.file
        assert file
        if file.has_changed:
            raise ChangedOnDiskError(
                Message(
                    "{name} has changed on disk since you opened or saved it.", name=file.path.name
                )
            )
        self.save_as(file.path, weights)

    def save_as(self, path: Path, weights: Weights = saved.UNKNOWN_WEIGHTS) -> None:
        """Saves to `path`, which becomes the document's file."""
        identity, old = self._identity, self._identity.file
        if old and old.path == path.absolute() and identity.pushed_out - writing_in(self.state):
            self.autosave.leave(old.state)
        saved.save(self.state, path, weights)
        self._preferences.add_file(path)
        identity.file, identity.pushed_out = File.holding(path, self.state), frozenset()
        identity.supplied -= identity.saved  # it is the user's own from now on
        self.autosave.note_saved(self.state)
        self.changed()

    def _show(self, state: State) -> None:
        self.state = state
        self.changed()

    def _keep_what_leaves(self, after: State, *, by_typing: bool) -> None:
        """Writes a draft if a change takes writing off the screen that is saved nowhere."""
        identity, leaving = self._identity, pushed_out(self.state, after, by_typing=by_typing)
        if not by_typing:
            identity.pushed_out |= leaving & identity.saved
        if identity.unsaved(leaving):
            self.autosave.leave(self.state, identity.draft)
            identity.draft = None

    def _become(self, identity: Identity) -> None:
        old = self._identity
        if old.unsaved(writing_in(self.state), leaving=True):
            self.autosave.leave(self.state, old.draft)
        else:
            self.autosave.drop(old.draft)
        old.draft, self._identity = None, identity

    def _missing(self, state: State) -> ModelChoice | None:
        return state.model if state.model != self.state.model and state.model.download else None
