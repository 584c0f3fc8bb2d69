"""The File menu: open, save and export."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import chain, islice
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QGuiApplication, QImage, QKeySequence
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from headscope.explorer.compute.frame import NOT_YET, Frame
from headscope.explorer.document import saved
from headscope.explorer.document.autosave import Draft
from headscope.explorer.document.disk import TextFile
from headscope.explorer.document.document import ChangedOnDiskError
from headscope.explorer.document.model_choice import ModelChoice, Weights
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.exports import lesson, render
from headscope.explorer.exports.export import (
    Style,
    export,
    export_view,
    export_wall,
    focus_of,
    result_of,
)
from headscope.explorer.exports.script import script
from headscope.explorer.exports.textbook import textbook
from headscope.explorer.exports.wall import finished_wall
from headscope.explorer.session.session import Session
from headscope.explorer.shell.keys import with_detail
from headscope.explorer.shell.notices import Notices
from headscope.language import (
    Message,
    in_english,
    join_sentences,
    join_with_and,
    join_with_commas,
    tr,
    translated,
)
from headscope.models.errors import HeadscopeError
from headscope.widgets.base import theme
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
FIGURE_SUFFIXES = (".svg", ".pdf", ".png")


class FileMenu(QMenu):
    """The File menu, and the dialogs and saving behind its actions."""

    status_message = Signal(str)

    def __init__(
        self,
        session: Session,
        preferences: Preferences,
        notices: Notices,
        panels: Mapping[str, QWidget],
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
        exports = self.addMenu(tr("&Export"))
        tip = tr("The centre view as SVG, PDF or PNG, with a caption")
        add_action(
            exports, tr("View as a figure…"), tip, partial(self._export_view, FIGURE_SUFFIXES)
        )
        tip = tr("The centre view's numbers, for a spreadsheet")
        add_action(exports, tr("View as CSV…"), tip, partial(self._export_view, (".csv",)))
        exports.addSeparator()
        tip = tr("SVG, PDF or PNG, with a legend and a caption")
        add_action(
            exports, tr("Grid as a figure…"), tip, partial(self._export_head, FIGURE_SUFFIXES)
        )
        tip = tr("The row of tokens with its arcs")
        export_ribbon = partial(self._export_head, FIGURE_SUFFIXES, ribbon=True)
        add_action(exports, tr("Tokens as a figure…"), tip, export_ribbon)
        tip = tr("The numbers in the grid, for a spreadsheet")
        add_action(exports, tr("Grid as CSV…"), tip, partial(self._export_head, (".csv",)))
        tip = tr("This head's ids, vectors, scores and weights")
        add_action(exports, tr("Head as .npz…"), tip, partial(self._export_head, (".npz",)))
        exports.addSeparator()
        tip = tr("Every head's pattern, or the numbers that Find shows")
        add_action(
            exports, tr("All heads as a figure…"), tip, partial(self._export_wall, FIGURE_SUFFIXES)
        )
        add_action(exports, tr("All heads as CSV…"), tip, partial(self._export_wall, (".csv",)))
        exports.addSeparator()
        tip = tr("One file with the tokens, all heads and the grid, for any browser")
        add_action(exports, tr("A page to hand on…"), tip, self._export_page)
        tip = tr("That page with your notes, A and B, and the next word without each head")
        add_action(exports, tr("A page with a lesson…"), tip, self._export_lesson)
        exports.addSeparator()
        self.light_background = add_action(
            exports, tr("On a light background"), tr("Whatever the theme"), lambda: None
        )
        self.with_caption = add_action(
            exports, tr("With a caption"), tr("Off for a paper"), lambda: None
        )
        for action in (self.light_background, self.with_caption):
            action.setCheckable(True)
            action.setChecked(True)
        save_picture_menu = self.addMenu(tr("Save a &picture of"))
        copy_picture_menu = self.addMenu(tr("&Copy a picture of"))
        for name, panel in panels.items():
            add_action(
                save_picture_menu,
                f"{translated(name)}…",
                tr("As a sharp PNG"),
                partial(self._save_picture, panel),
            )
            add_action(
                copy_picture_menu, name, tr("To the clipboard"), partial(self._copy_picture, panel)
            )
        tip = tr("A script that gives the numbers on screen")
        add_action(
            self, tr("Copy as P&ython"), tip, partial(self._copy_code, script), "Ctrl+Shift+C"
        )
        tip = tr("The chosen head in a few lines of torch, as a textbook writes it")
        add_action(
            self, tr("Copy the &head as plain torch"), tip, partial(self._copy_code, textbook)
        )

    def open(self, path: Path) -> None:
        with self._reporting_errors():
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
        with self._reporting_errors():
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

    def _export_head(self, suffixes: tuple[str, ...], ribbon: bool = False) -> None:
        """Exports the chosen head's grid or arrays or, with `ribbon`, the row of tokens."""
        with self._reporting_errors():
            frame = self._exportable_frame()
            if path := self._ask_save_path(suffixes):
                suffix = path.suffix.lower()
                build = partial(export, frame, suffix, ribbon=ribbon, style=self._export_style())
                self._session.exporter.save(path, build)

    def _export_view(self, suffixes: tuple[str, ...]) -> None:
        with self._reporting_errors():
            frame, _ = result_of(self._current_frame())
            if path := self._ask_save_path(suffixes, frame.state.view):
                build = partial(export_view, frame, path.suffix.lower(), style=self._export_style())
                self._session.exporter.save(path, build)

    def _export_wall(self, suffixes: tuple[str, ...]) -> None:
        with self._reporting_errors():
            frame = self._exportable_frame()
            finished_wall(frame)
            if path := self._ask_save_path(suffixes, "all-heads"):
                build = partial(export_wall, frame, path.suffix.lower(), style=self._export_style())
                self._session.exporter.save(path, build)

    def _export_page(self) -> None:
        with self._reporting_errors():
            build = self._session.page(self._exportable_frame())
            if path := self._ask_save_path((".html",), "attention"):
                self._session.exporter.save(path, build)

    def _export_lesson(self) -> None:
        with self._reporting_errors():
            frame = self._exportable_frame()
            lesson.check_lesson(frame)
            build = partial(lesson.lesson, frame, self._session.traces(frame))
            if path := self._ask_save_path((".html",), "lesson"):
                self._session.exporter.save(path, build)
                self._notices.ask(lesson.contents(frame), transient=True)

    def _render_picture(self, panel: QWidget) -> QImage:
        if not panel.isVisible() or panel.size().isEmpty():
            raise HeadscopeError("That panel is not on screen. Go to a room that shows it.")
        with theme.styled(panel, self._export_theme()):
            return render.picture(panel)

    def _save_picture(self, panel: QWidget) -> None:
        with self._reporting_errors():
            image = self._render_picture(panel)
            if path := self._ask_save_path((".png",)):
                self._session.exporter.save(path, partial(render.encoded, image, "png"))

    def _copy_picture(self, panel: QWidget) -> None:
        with self._reporting_errors():
            QGuiApplication.clipboard().setImage(self._render_picture(panel))
            self.status_message.emit(tr("Copied the picture."))

    def _copy_code(self, generate: Callable[[Frame], str]) -> None:
        """Copies generated code to the clipboard, and warns if it contains an absolute path."""
        with self._reporting_errors():
            with in_english():
                code = generate(self._exportable_frame())
            QGuiApplication.clipboard().setText(code)
            self.status_message.emit(tr("Copied the script."))
            exposed_paths = [
                source
                for source in self._store.state.sources
                if Path(source).anchor and _as_in_string_literal(source) in code
            ]
            if exposed_paths:
                warning = tr(
                    "The script holds the full path {path}. Change that before you hand it on.",
                    path=join_with_and(exposed_paths),
                )
                self._notices.ask(warning, transient=True)

    def _current_frame(self) -> Frame:
        frame = self._store.current_frame
        if frame is None:
            raise HeadscopeError(NOT_YET)
        return frame

    def _exportable_frame(self) -> Frame:
        """Returns the current Frame, or raises if there is nothing to export from it yet."""
        frame, _ = focus_of(self._current_frame())
        return frame

    def _export_theme(self) -> theme.Theme:
        return theme.LIGHT if self.light_background.isChecked() else theme.current()

    def _export_style(self) -> Style:
        return Style(self._export_theme(), self.with_caption.isChecked())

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
        with self._reporting_errors():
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

    @contextmanager
    def _reporting_errors(self) -> Iterator[None]:
        """Catches a HeadscopeError, and shows it in the error banner."""
        try:
            yield
        except HeadscopeError as error:
            self._store.complained.emit(str(error))


def _as_in_string_literal(text: str) -> str:
    """Returns text as it is escaped between the quotes of a Python string."""
    return repr(text)[1:-1]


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
