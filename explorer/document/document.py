"""The one owner of the user's work: its State, its history, its file and its draft.

An example, an opened file and a new start each begin a new document. One that the user has changed
has a draft until it is saved. What an action replaces wholesale is kept as an earlier version.
"""

from collections.abc import Callable, Iterator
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
from headscope.explorer.document.work import (
    WorkParts,
    changed_parts,
    content_key,
    replaced_parts,
    work_parts,
)
from headscope.models.errors import HeadscopeError


class ChangedOnDiskError(HeadscopeError):
    """Raised when saving would replace what something else has written to the file."""


class _SuspendedDocument(NamedTuple):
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
        """Resumes the last document if `state` is the autosaved one."""
        self.state = state
        self.history = History()
        self.autosave = Autosave(preferences.folder)
        # Called when the State or the file changes.
        self.changed: Callable[[], object] = lambda: None
        self._preferences = preferences
        self._suspended: _SuspendedDocument | None = None
        self._gesture: _Gesture | None = None
        self._identity = Identity.supplied_with(State())
        with suppress(HeadscopeError):
            last = self.autosave.load_last()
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

        With `supplied`, the new parts come from the app and not the user, as a built-in pair does.
        """
        if state == self.state:
            return
        if label or state.work_fields != self.state.work_fields:
            self.history.record(Change(self.state, state, label, drag))
        if supplied:
            before = work_parts(self.state)
            after = work_parts(state)
            self._save_earlier_version(self.state, changed_parts(before, after))
            self._identity.mark_supplied(changed_parts(after, before))
        self._change(state, drag)

    def reset(self, state: State) -> None:
        """Changes the State without recording that in the undo history."""
        self._change(state)

    def undo(self) -> None:
        change = self.history.last
        if isinstance(change, Switch):
            self._switch(change.earlier, self.history.undo(self.state))
        else:
            self._change(self.history.undo(self.state), gesture=self.history)

    def redo(self) -> None:
        change = self.history.next
        if isinstance(change, Switch):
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
            identity.detach_file()
        if identity.draft and identity.resumed_model == self.state.model:
            self.autosave.save_earlier_version(self.state)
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
        model_to_download = self._model_to_download(state)
        shown = replace(state, model=self.state.model) if model_to_download else state
        self.begin_from(path, content, shown, UndoLabel.OPEN, keeps_file=not model_to_download)
        return model_to_download

    def begin_from(
        self,
        path: Path,
        content: Saved | TextFile,
        state: State,
        label: UndoLabel,
        *,
        keeps_file: bool,
    ) -> None:
        """Starts a new document from a file's content.

        `keeps_file` lets Save write back to the file. It is False where that would lose the file's
        own model.
        """
        self._preferences.add_file(path)
        identity = Identity()
        if isinstance(content, TextFile):
            identity.mark_supplied(work_parts(saved.state_of(content, self.state)))
        else:
            identity.attach_file(path, content)
            identity.save_would_lose = work_parts(content.state) != work_parts(state)
        if not keeps_file:
            identity.detach_file()
        self._begin(identity, state, label)

    def restore(self, draft: Draft) -> ModelChoice | None:
        """Resumes a draft. Returns its model if that needs a download."""
        self.take_back()
        model_to_download = self._model_to_download(draft.state)
        if model_to_download:  # the draft stays as it is, with its own model
            self.begin(replace(draft.state, model=self.state.model), UndoLabel.OPEN)
        else:
            self._begin(Identity.resumed(draft.content, draft.name), draft.state, UndoLabel.OPEN)
        return model_to_download

    # Trying a passage, from which one step leads back.

    def begin_trial(self, state: State) -> None:
        self.take_back()
        self.begin(state, UndoLabel.TRIAL)

    @property
    def trial_start(self) -> Switch | None:
        """Returns the step from the user's own work to the passages that are being tried, if any.

        A passage whose text the user has replaced has become their own work.
        """
        start = None
        state = self.state
        for switch in self.history.latest_switches:
            is_replaced = "text" in replaced_parts(work_parts(switch.opened), work_parts(state))
            if switch.label is not UndoLabel.TRIAL or is_replaced:
                break
            start = switch
            state = switch.left
        return start

    def end_trial(self) -> None:
        """Goes back to the work from before the trial. This is a step that can be undone too."""
        if start := self.trial_start:
            self._begin(start.earlier, start.left, UndoLabel.RETURN)

    # Showing a temporary document in place of the user's, as the tour does.

    @property
    def is_aside(self) -> bool:
        return self._suspended is not None

    @property
    def own(self) -> State:
        """Returns the user's own State, even while a temporary document is shown."""
        return self._suspended.state if self._suspended else self.state

    def borrow(self, state: State) -> None:
        """Suspends the user's document and shows a temporary one, with a history of its own."""
        if self._suspended is None:
            self._suspended = _SuspendedDocument(self.state, self.history, self._identity)
        self.history = History()
        self._switch(Identity.supplied_with(state), state)

    def take_back(self) -> None:
        """Goes back to the user's document, if a temporary one is shown."""
        if suspended := self._suspended:
            self._suspended = None
            self.history = suspended.history
            self._switch(suspended.identity, suspended.state)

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
        return next((draft for draft in drafts if not self.shows(draft)), None)

    def shows(self, draft: Draft) -> bool:
        """Whether restoring a draft would give just the work and the model that are on screen."""
        is_own_draft = draft.name == self._identity.draft
        return is_own_draft or content_key(draft.state) == content_key(self.state)

    def other_drafts(self) -> Iterator[Draft]:
        """Yields the drafts that are not on screen, newest first. Of equal ones, it yields one."""
        seen = set()
        for draft in self.autosave.drafts():
            key = content_key(draft.state)
            if not (self.shows(draft) or key in seen):
                seen.add(key)
                yield draft

    def remember(self, *, is_leaving: bool = False) -> None:
        """Writes the draft, and the State that the next start resumes. Raises if it cannot."""
        self._update_draft(is_leaving=is_leaving)
        self.autosave.flush()
        identity = self._suspended.identity if self._suspended else self._identity
        self.autosave.save_last(identity.to_saved(self.own), force=is_leaving)

    def let_go_of_file(self) -> None:
        self._identity.detach_file()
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
            self.autosave.save_earlier_version(old.state)
        saved.save(self.state, path, weights)
        self._preferences.add_file(path)
        identity.attach_file(path, Saved(self.state, weights=weights))
        self._update_draft(is_leaving=False)
        self.changed()

    def _change(self, state: State, gesture: object = None) -> None:
        """Sets a State of the same document. If it replaces much, an earlier version is kept."""
        after = work_parts(state)
        if after != work_parts(self.state):
            if not (gesture and self._gesture and self._gesture.token is gesture):
                self._gesture = _Gesture(gesture, self.state)
            start = self._gesture.start
            self._save_earlier_version(start, replaced_parts(work_parts(start), after))
        self.state = state
        self.changed()

    def _save_earlier_version(self, state: State, replaced: WorkParts) -> None:
        """Keeps a State if the parts of it that are being replaced are the user's, and unsaved."""
        identity = self._identity
        if identity.user_parts(replaced):
            self.autosave.save_earlier_version(state)
        elif identity.file and replaced.items() & work_parts(identity.file.state).items():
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
            self.autosave.save_draft(identity.draft, identity.to_saved(self.state))
        elif identity.draft:
            self.autosave.delete_draft(identity.draft)
            self.autosave.release()
            identity.draft = None

    def _claim_draft(self) -> None:
        """Locks the document's draft. If another window has it, this document becomes a copy."""
        identity = self._identity
        if identity.draft and not self.autosave.claim(identity.draft, self.state):
            if self.autosave.has_draft(identity.draft):
                identity.mark_supplied(work_parts(self.state))
            identity.draft = None

    def _model_to_download(self, state: State) -> ModelChoice | None:
        return state.model if state.model != self.state.model and state.model.download else None
