"""The one owner of the user's work: its State, its history, its file and its draft.

An example, an opened file and a new start each begin a new document. One that the user has changed
has a draft until it is saved. What an action replaces wholesale is kept as an earlier version.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from headscope.explorer.document import saved
from headscope.explorer.document.autosave import Autosave, Draft
from headscope.explorer.document.disk import TextFile
from headscope.explorer.document.history import Change, History, Switch, UndoLabel
from headscope.explorer.document.identity import Identity
from headscope.explorer.document.model_choice import ModelChoice, Weights
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.document.saved import Saved
from headscope.explorer.document.state import State
from headscope.explorer.document.work import Work, changed_parts, replaced_parts, work_in
from headscope.models.errors import HeadscopeError


class ChangedOnDiskError(HeadscopeError):
    """Raised when saving would replace what something else has written to the file."""


class _Aside(NamedTuple):
    """The user's document, kept while another is shown in its place."""

    state: State
    history: History
    identity: Identity


class _Gesture(NamedTuple):
    """Changes that count as one action, as a drag or a run of undos does."""

    token: object  # the same for all of them
    start: State


class Document:
    """Owns the State, with its undo history, its file and its draft."""

    def __init__(self, state: State, preferences: Preferences) -> None:
        """Goes on with the last document if `state` is the remembered one."""
        self.state = state
        self.history = History()
        self.autosave = Autosave(preferences.folder)
        # Called when the State or the file changes.
        self.changed: Callable[[], object] = lambda: None
        self._preferences = preferences
        self._aside: _Aside | None = None
        self._gesture: _Gesture | None = None
        self._identity = Identity.supplied_with(State())
        with suppress(HeadscopeError):
            last = self.autosave.last()
            if last and last.state == state and last.origin:
                self._identity = Identity.resumed(last, last.origin.draft)
        self._claim_draft()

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

        With `supplied`, what it brings is the app's and not the user's, such as a built-in pair.
        """
        if state == self.state:
            return
        if label or state.work != self.state.work:
            self.history.record(Change(self.state, state, label, drag))
        if supplied:
            before = work_in(self.state)
            after = work_in(state)
            self._keep_earlier_version(self.state, changed_parts(before, after))
            self._identity.supply(changed_parts(after, before))
        self._change(state, drag)

    def reset(self, state: State) -> None:
        """Changes the State without recording that in the undo history."""
        self._change(state)

    def undo(self) -> None:
        if isinstance(change := self.history.last, Switch):
            self._switch(change.earlier, self.history.undo(self.state))
        else:
            self._change(self.history.undo(self.state), gesture=self.history)

    def redo(self) -> None:
        if isinstance(change := self.history.next, Switch):
            self._switch(change.later, self.history.redo(self.state))
        else:
            self._change(self.history.redo(self.state))

    def fall_back(self, model: ModelChoice) -> None:
        """Switches to `model` because the State's own did not open.

        If the failed model was the file's, Save asks for a new name, so the file keeps its model.
        If it was the draft's, an earlier version keeps it.
        """
        identity = self._identity
        if identity.file and identity.file.state.model == self.state.model:
            identity.let_go_of_file()
        if identity.draft and identity.resumed_on == self.state.model:
            self.autosave.keep_earlier_version(self.state)
        self.reset(replace(self.state, model=model))

    # New documents.

    def begin(self, state: State, label: UndoLabel, supplied: State | None = None) -> None:
        """Starts a new document. What it has beyond `supplied`, if that is given, is the user's."""
        self._begin(Identity.supplied_with(supplied or state), state, label)

    def open(self, path: Path, content: Saved | TextFile) -> ModelChoice | None:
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
        self, path: Path, content: Saved | TextFile, state: State, label: UndoLabel, *, whole: bool
    ) -> None:
        """Starts a new document from a file's content.

        Save writes back to the file only if the State came from it `whole`, so nothing is lost.
        """
        self._preferences.add_file(path)
        identity = Identity()
        if isinstance(content, TextFile):
            identity.supply(work_in(saved.state_of(content, self.state)))
        else:
            identity.take_file(path, content)
            identity.save_would_lose = work_in(content.state) != work_in(state)
        if not whole:
            identity.let_go_of_file()
        self._begin(identity, state, label)

    def restore(self, draft: Draft) -> ModelChoice | None:
        """Goes on with a draft. Returns its model if that needs a download."""
        self.take_back()
        missing = self._missing(draft.state)
        if missing:  # the draft stays as it is, with its own model
            self.begin(replace(draft.state, model=self.state.model), UndoLabel.OPEN)
        else:
            self._begin(Identity.resumed(draft.content, draft.name), draft.state, UndoLabel.OPEN)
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
        self.history = History()
        self._switch(Identity.supplied_with(state), state)

    def take_back(self) -> None:
        if aside := self._aside:
            self._aside = None
            self.history = aside.history
            self._switch(aside.identity, aside.state)

    # The file and the drafts.

    @property
    def path(self) -> Path | None:
        return self._identity.file.path if self._identity.file else None

    @property
    def is_modified(self) -> bool:
        return bool(self._identity.file and self._identity.file.state != self.state)

    @property
    def saved_with(self) -> Saved | None:
        """The model and the weights that this work was last saved with, if it was."""
        return self._identity.saved_with

    @saved_with.setter
    def saved_with(self, content: Saved | None) -> None:
        self._identity.saved_with = content

    def unsaved_changes(self) -> Draft | None:
        """Returns the newest draft of this document's file that differs from what is on screen."""
        drafts = self.autosave.drafts(self.path) if self.path else ()
        return next((each for each in drafts if not self.shows(each)), None)

    def shows(self, draft: Draft) -> bool:
        """Whether restoring a draft would give just the work and the model that are on screen."""
        return draft.name == self._identity.draft or _essence(draft.state) == _essence(self.state)

    def other_drafts(self) -> Iterator[Draft]:
        """Yields the drafts that are not on screen, newest first. Of equal ones, it yields one."""
        seen = set()
        for draft in self.autosave.drafts():
            essence = _essence(draft.state)
            if not (self.shows(draft) or essence in seen):
                seen.add(essence)
                yield draft

    def remember(self, *, is_leaving: bool = False) -> None:
        """Writes the draft, and the State that the next start resumes. Raises if it cannot."""
        self._update_draft(is_leaving=is_leaving)
        self.autosave.flush()
        identity = self._aside.identity if self._aside else self._identity
        self.autosave.keep_last(identity.record(self.own), again=is_leaving)

    def let_go_of_file(self) -> None:
        self._identity.let_go_of_file()
        self.changed()

    def save(self, weights: Weights = saved.UNKNOWN_WEIGHTS) -> None:
        file = self._identity.file
        assert file
        if file.has_changed:
            raise ChangedOnDiskError(
                "{name} has changed on disk since you opened or saved it.", name=file.path.name
            )
        self.save_as(file.path, weights)

    def save_as(self, path: Path, weights: Weights = saved.UNKNOWN_WEIGHTS) -> None:
        """Saves to `path`, which becomes the document's file."""
        identity = self._identity
        old = identity.file
        if old and old.path == path.absolute() and identity.save_would_lose:
            self.autosave.keep_earlier_version(old.state)
        saved.save(self.state, path, weights)
        self._preferences.add_file(path)
        identity.take_file(path, Saved(self.state, weights=weights))
        self._update_draft(is_leaving=False)
        self.changed()

    def _change(self, state: State, gesture: object = None) -> None:
        """Shows a State of the same document, and keeps what that replaces wholesale."""
        after = work_in(state)
        if after != work_in(self.state):
            if not (gesture and self._gesture and self._gesture.token is gesture):
                self._gesture = _Gesture(gesture, self.state)
            start = self._gesture.start
            self._keep_earlier_version(start, replaced_parts(work_in(start), after))
        self.state = state
        self.changed()

    def _keep_earlier_version(self, state: State, replaced: Work) -> None:
        """Keeps a State if the parts of it that are being replaced are the user's, and unsaved."""
        identity = self._identity
        if identity.own(replaced):
            self.autosave.keep_earlier_version(state)
        elif identity.file and replaced.items() & work_in(identity.file.state).items():
            identity.save_would_lose = True

    def _begin(self, identity: Identity, state: State, label: UndoLabel) -> None:
        self.history.record(Switch(self.state, state, label, self._identity, identity))
        self._switch(identity, state)

    def _switch(self, identity: Identity, state: State) -> None:
        """Leaves the document on screen, with its draft written, and shows another."""
        self._update_draft(is_leaving=True)
        self.autosave.release()
        self._identity = identity
        self._gesture = None
        self.state = state
        self._claim_draft()
        self.changed()

    def _update_draft(self, *, is_leaving: bool) -> None:
        identity = self._identity
        if identity.needs_draft(self.state, is_leaving=is_leaving):
            identity.draft = identity.draft or self.autosave.new_draft(self.path)
            self.autosave.keep(identity.draft, identity.record(self.state))
        elif identity.draft:
            self.autosave.drop(identity.draft)
            self.autosave.release()
            identity.draft = None

    def _claim_draft(self) -> None:
        """Takes up the document's draft. If another has done so, this one becomes a copy."""
        identity = self._identity
        if identity.draft and not self.autosave.claim(identity.draft, self.state):
            if self.autosave.has(identity.draft):
                identity.supply(work_in(self.state))
            identity.draft = None

    def _missing(self, state: State) -> ModelChoice | None:
        return state.model if state.model != self.state.model and state.model.download else None


def _essence(state: State) -> Hashable:
    return state.model, *work_in(state).values()
