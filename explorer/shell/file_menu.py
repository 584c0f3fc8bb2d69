"""The File menu: open and save."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from headscope.explorer.document import saved
from headscope.explorer.document.autosave import Draft
from headscope.explorer.document.disk import TextFile
from headscope.explorer.document.document import ChangedOnDiskError
from headscope.explorer.document.model_choice import ModelChoice, Weights
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.session.session import Session
from headscope.explorer.shell.export_menu import ExportMenu
from headscope.explorer.shell.keys import with_detail
from headscope.explorer.shell.notices import Notices
from headscope.language import (
    Message,
    join_sentences,
    join_with_commas,
    tr,
    translated,
)
from headscope.widgets.controls.banner import Offer
from headscope.widgets.controls.buttons import add_action, plain_caption

Keys = QKeySequence.StandardKey
FILE_TYPES = {
    saved.SUFFIX: Message("headscope file"),
    ".svg": Message("SVG figure"),
    ".pdf": Message("PDF figure"),
    ".png": Message("PNG image"),
    ".csv": Message("CSV table"),
    ".npz": Message("numpy arrays"),
    ".html": Message("Web page"),
}
MAX_DRAFTS_PER_MENU = 20
MAX_DRAFT_CAPTION = 44  # characters


class FileMenu(QMenu):
    """The File menu, and the dialogs and saving behind its actions."""

    status_message = Signal(str)

    def __init__(
        self,
        session: Session,
        preferences: Preferences,
        notices: Notices,
        window: QWidget,
    ) -> None:
        super().__init__(tr("&File"), window)
        self._session = session
        store = session.store
        self._store = store
        self._preferences = preferences
        self._window = window
        self._document = store.document
        self._notices = notices
        session.exporter.saved.connect(self._announce_saved)
        # The file that was saved last, and the warning about what it holds that is not on screen.
        self._last_unseen_warning: tuple[Path, str] | None = None
        add_action(
            self, tr("&New"), tr("An empty document, on the same model"), store.begin_anew, Keys.New
        )
        add_action(
            self, tr("&Open…"), tr("A .headscope file, or any text file"), self._ask_open, Keys.Open
        )
        self.recent = self.addMenu(tr("Open &recent"))
        self.recent.aboutToShow.connect(self._fill_recent_menu)
        add_action(self, tr("&Save"), tr("Save everything you chose"), self._save, Keys.Save)
        add_action(self, tr("Save &as…"), tr("Save to a new file"), self.save_as, "Ctrl+Shift+S")
        self.addSeparator()
        self.exports = ExportMenu(session, notices, self._ask_save_path, self)
        self.exports.status_message.connect(self.status_message)
        self.addMenu(self.exports)
        self.exports.add_copy_actions(self)

    def open(self, path: Path) -> None:
        with self._store.reporting_errors():
            content = saved.read_file(path)
            self._after_open(self._document.open(path, content))
            self.offer_unsaved_changes()
            if isinstance(content, TextFile) and content.remark:
                self._notices.ask(content.remark, transient=True)

    def offer_unsaved_changes(self) -> None:
        """Offers to restore the autosaved draft of the file that was just opened, if it has one."""
        draft = self._document.unsaved_changes()
        if draft and self._document.path:
            self._notices.ask(
                tr(
                    "You made changes to {name} that were never saved.",
                    name=self._document.path.name,
                ),
                Offer(
                    tr("Bring them back"),
                    tr("They also stay under File → Open recent"),
                    partial(self._restore, draft),
                ),
            )

    def _restore(self, draft: Draft) -> None:
        self._after_open(self._document.restore(draft))

    def _after_open(self, missing_model: ModelChoice | None) -> None:
        """Hides any old error, and offers to download the document's model if it is missing."""
        self._notices.error.hide()
        if missing_model:
            self._notices.offer_download(missing_model)

    def _ask_open(self) -> None:
        filters = tr("headscope and text files (*.headscope *.txt *.md);;All files (*)")
        name, _ = QFileDialog.getOpenFileName(
            self._window, tr("Open"), self._recent_folder(), filters
        )
        if name:
            self.open(Path(name))

    def _fill_recent_menu(self) -> None:
        self.recent.clear()
        for submenu in self.recent.findChildren(QMenu):
            submenu.deleteLater()
        for path in self._preferences.recent_files:
            add_action(self.recent, plain_caption(path.name), str(path), partial(self.open, path))
        drafts = self._document.other_drafts()
        if first := next(drafts, None):
            self.recent.addSeparator()
            self.recent.addAction(tr("Never saved")).setEnabled(False)
            self._add_drafts(self.recent, chain([first], drafts))
            self.recent.addSeparator()
            add_action(
                self.recent,
                tr("Delete the drafts…"),
                tr("It asks first"),
                self._confirm_delete_drafts,
            )
        if self.recent.isEmpty():
            self.recent.addAction(tr("Nothing yet")).setEnabled(False)

    def _add_drafts(self, menu: QMenu, drafts: Iterator[Draft]) -> None:
        """Lists the first drafts in a menu, and the rest in a submenu filled when it opens."""
        for draft in islice(drafts, MAX_DRAFTS_PER_MENU):
            texts = (draft.state.text, draft.state.notes)
            tip = "\n".join(text[:300] for text in texts if text)
            add_action(menu, _draft_caption(draft), tip, partial(self._restore, draft))
        if next_draft := next(drafts, None):
            submenu = menu.addMenu(tr("Older"))
            fill_submenu = partial(self._add_drafts, submenu, chain([next_draft], drafts))
            submenu.aboutToShow.connect(fill_submenu, Qt.ConnectionType.SingleShotConnection)

    def _confirm_delete_drafts(self) -> None:
        self._notices.ask(
            tr("Delete all the drafts of work that was never saved? This cannot be undone."),
            Offer(tr("Delete"), tr("Saved files stay"), self._document.autosave.delete_drafts),
            transient=True,
        )

    def _save(self) -> None:
        path = self._document.path
        if path is None:
            self.save_as()
            return
        with self._store.reporting_errors():
            try:
                self._run_save(path, self._document.save)
            except ChangedOnDiskError as error:
                overwrite = partial(self._save_to, path)
                self._notices.ask(
                    tr("{reason} Replace it?", reason=error),
                    Offer(tr("Replace"), tr("Lose what was written there since"), overwrite),
                    Offer(tr("Save as…"), tr("Keep both"), self.save_as),
                    transient=True,
                )

    def save_as(self) -> None:
        if path := self._ask_save_path((saved.SUFFIX,)):
            self._save_to(path)

    def _pin_timeline_step(self) -> None:
        """Pins the step of a growing timeline before saving, since the latest step will change."""
        timeline = self._store.frame.timeline if self._store.frame else None
        if timeline and timeline.is_growing and self._store.state.step is None:
            self._store.update(step=timeline.step)

    def _recent_folder(self) -> str:
        return next((str(path.parent) for path in self._preferences.recent_files), "")

    def _ask_save_path(self, suffixes: tuple[str, ...], stem: str = "") -> Path | None:
        """Asks where to save, and adds the chosen file type's suffix to a name that lacks one."""
        suffix_by_filter = {
            f"{translated(FILE_TYPES[suffix])} (*{suffix})": suffix for suffix in suffixes
        }
        if not stem:
            layer, head = self._store.shown.head
            stem = f"head-{layer}-{head}"
        suggestion = str(Path(self._recent_folder(), stem))
        name, chosen_filter = QFileDialog.getSaveFileName(
            self._window, tr("Save"), suggestion, ";;".join(suffix_by_filter)
        )
        if not name:
            return None
        if Path(name).suffix.lower() in suffixes:
            return Path(name)
        path = Path(name + suffix_by_filter.get(chosen_filter, suffixes[0]))
        if path.exists():  # the dialog asked about the name as it was typed, not about this one
            self._store.complained.emit(
                tr("{name} exists. To replace it, choose it by name.", name=path.name)
            )
            return None
        return path

    def _save_to(self, path: Path) -> None:
        with self._store.reporting_errors():
            self._run_save(path, partial(self._document.save_as, path))

    def _run_save(self, path: Path, save: Callable[[Weights], None]) -> None:
        """Saves by calling `save` with the model's fingerprint and revision.

        It then tells the user, once, what the file holds beyond what is on screen.
        """
        weights = self._session.weights
        self._pin_timeline_step()
        model_folders = self._session.keep_models_beside(path)
        save(weights)
        self._announce_saved(path)
        unseen_warning = saved.unseen_in(self._document.state, path)
        remarks = [
            tr("The model is kept beside it, as {name}.", name=folder.name)
            for folder in model_folders
        ]
        if unseen_warning and (path, unseen_warning) != self._last_unseen_warning:
            remarks.append(unseen_warning)
        self._last_unseen_warning = (path, unseen_warning)
        if remarks:
            message = join_sentences(tr("Saved {name}.", name=path.name), *remarks)
            self._notices.ask(message, transient=True)

    def _announce_saved(self, path: Path) -> None:
        self.status_message.emit(tr("Saved {name}.", name=path.name))


def _draft_caption(draft: Draft) -> str:
    """Returns a draft's menu caption: the start of its text, what else it holds, and its time."""
    state = draft.state
    text = state.text or state.notes or ""
    preview = " ".join(text[:200].split())
    if len(preview) > MAX_DRAFT_CAPTION:
        preview = f"{preview[: MAX_DRAFT_CAPTION - 1]}…"
    extras = {
        tr("with notes"): state.notes,
        tr("with pairs"): state.pairs,
        tr("with masks"): state.masks or state.memory,
        tr("with a head of your own"): state.design,
        tr("an earlier version"): draft.is_earlier_version,
    }
    phrases = [phrase for phrase, is_present in extras.items() if is_present]
    caption = translated(join_with_commas([f"“{plain_caption(preview)}”", *phrases]))
    timestamp = draft.time.strftime(tr("%d %b, %H:%M"))
    return with_detail(caption, timestamp)
