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
from headscope.explorer.exports.export import Style, export, export_view, focus_of, result_of
from headscope.explorer.exports.script import script
from headscope.explorer.exports.textbook import textbook
from headscope.explorer.session.session import Session
from headscope.explorer.shell.notices import Notices
from headscope.language import Message, in_english, listed, sentences, tr, translated, with_commas
from headscope.models.errors import HeadscopeError
from headscope.widgets.base import theme
from headscope.widgets.controls.banner import Offer
from headscope.widgets.controls.buttons import add_action, plain_caption

Keys = QKeySequence.StandardKey
KINDS = {
    saved.SUFFIX: Message("headscope file"),
    ".svg": Message("SVG figure"),
    ".pdf": Message("PDF figure"),
    ".png": Message("PNG image"),
    ".csv": Message("CSV table"),
    ".npz": Message("numpy arrays"),
    ".html": Message("Web page"),
}
DRAFTS_LISTED = 20  # in one menu
FIGURES = (".svg", ".pdf", ".png")


class FileMenu(QMenu):
    """The File menu, and the dialogs and saving behind its actions."""

    told = Signal(str)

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
        session.exporter.saved.connect(self._tell_saved)
        self._last_unseen: tuple[Path, str] | None = None
        add_action(
            self, tr("&New"), tr("An empty document, on the same model"), store.begin_anew, Keys.New
        )
        add_action(
            self, tr("&Open…"), tr("A .headscope file, or any text file"), self._ask_open, Keys.Open
        )
        self.recent = self.addMenu(tr("Open &recent"))
        self.recent.aboutToShow.connect(self._list_recent)
        add_action(self, tr("&Save"), tr("Save everything you chose"), self._save, Keys.Save)
        add_action(self, tr("Save &as…"), tr("Save to a new file"), self.save_as, "Ctrl+Shift+S")
        self.addSeparator()
        exports = self.addMenu(tr("&Export"))
        tip = tr("The centre view as SVG, PDF or PNG, with a caption")
        add_action(exports, tr("View as a figure…"), tip, partial(self._export_view, FIGURES))
        tip = tr("The centre view's numbers, for a spreadsheet")
        add_action(exports, tr("View as CSV…"), tip, partial(self._export_view, (".csv",)))
        exports.addSeparator()
        for caption, tip, suffixes, ribbon in (
            (
                tr("Grid as a figure…"),
                tr("SVG, PDF or PNG, with a legend and a caption"),
                FIGURES,
                False,
            ),
            (tr("Tokens as a figure…"), tr("The row of tokens with its arcs"), FIGURES, True),
            (
                tr("Grid as CSV…"),
                tr("The numbers in the grid, for a spreadsheet"),
                (".csv",),
                False,
            ),
            (
                tr("Head as .npz…"),
                tr("This head's ids, vectors, scores and weights"),
                (".npz",),
                False,
            ),
        ):
            add_action(exports, caption, tip, partial(self._export, suffixes, ribbon))
        tip = tr("One file with the tokens, all heads and the grid, for any browser")
        add_action(exports, tr("A page to hand on…"), tip, self._export_page)
        tip = tr("That page with your notes, A and B, and the next word without each head")
        add_action(exports, tr("A page with a lesson…"), tip, self._export_lesson)
        exports.addSeparator()
        self.light = add_action(
            exports, tr("On a light background"), tr("Whatever the theme"), lambda: None
        )
        self.captioned = add_action(
            exports, tr("With a caption"), tr("Off for a paper"), lambda: None
        )
        for each in (self.light, self.captioned):
            each.setCheckable(True)
            each.setChecked(True)
        as_png = self.addMenu(tr("Save a &picture of"))
        to_clipboard = self.addMenu(tr("&Copy a picture of"))
        for name, panel in panels.items():
            add_action(
                as_png,
                f"{translated(name)}…",
                tr("As a sharp PNG"),
                partial(self._save_picture, panel),
            )
            add_action(
                to_clipboard, name, tr("To the clipboard"), partial(self._copy_picture, panel)
            )
        tip = tr("A script that gives the numbers on screen")
        add_action(self, tr("Copy as P&ython"), tip, partial(self._copy, script), "Ctrl+Shift+C")
        tip = tr("The chosen head in a few lines of torch, as a textbook writes it")
        add_action(self, tr("Copy the &head as plain torch"), tip, partial(self._copy, textbook))

    def open(self, path: Path) -> None:
        with self._reporting():
            content = saved.read_file(path)
            self._opened(self._document.open(path, content))
            self.offer_unsaved_changes()
            if isinstance(content, TextFile) and content.remark:
                self._notices.ask(content.remark, passing=True)

    def offer_unsaved_changes(self) -> None:
        """Says so if the file that was just opened has a draft."""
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
        self._opened(self._document.restore(draft))

    def _opened(self, missing: ModelChoice | None) -> None:
        self._notices.error.hide()
        if missing:
            self._notices.offer_download(missing)

    def _ask_open(self) -> None:
        kinds = tr("headscope and text files (*.headscope *.txt *.md);;All files (*)")
        if name := QFileDialog.getOpenFileName(self._window, tr("Open"), self._folder(), kinds)[0]:
            self.open(Path(name))

    def _list_recent(self) -> None:
        self.recent.clear()
        for older in self.recent.findChildren(QMenu):
            older.deleteLater()
        for path in self._preferences.recent_files:
            add_action(self.recent, plain_caption(path.name), str(path), partial(self.open, path))
        drafts = self._document.other_drafts()
        if first := next(drafts, None):
            self.recent.addSeparator()
            self.recent.addAction(tr("Never saved")).setEnabled(False)
            self._list_drafts(self.recent, chain([first], drafts))
            self.recent.addSeparator()
            add_action(
                self.recent, tr("Delete the drafts…"), tr("It asks first"), self._ask_to_delete
            )
        if self.recent.isEmpty():
            self.recent.addAction(tr("Nothing yet")).setEnabled(False)

    def _list_drafts(self, menu: QMenu, drafts: Iterator[Draft]) -> None:
        """Lists the first drafts in a menu, and the rest in a submenu filled when it opens."""
        for draft in islice(drafts, DRAFTS_LISTED):
            tip = "\n".join(filter(None, (draft.state.text[:300], (draft.state.notes or "")[:300])))
            add_action(menu, _caption(draft), tip, partial(self._restore, draft))
        if following := next(drafts, None):
            older = menu.addMenu(tr("Older"))
            fill = partial(self._list_drafts, older, chain([following], drafts))
            older.aboutToShow.connect(fill, Qt.ConnectionType.SingleShotConnection)

    def _ask_to_delete(self) -> None:
        self._notices.ask(
            tr("Delete all the drafts of work that was never saved? This cannot be undone."),
            Offer(tr("Delete"), tr("Saved files stay"), self._document.autosave.delete_drafts),
            passing=True,
        )

    def _save(self) -> None:
        if (path := self._document.path) is None:
            self.save_as()
            return
        with self._reporting():
            try:
                self._write_with(path, self._document.save)
            except ChangedOnDiskError as error:
                overwrite = partial(self._write, path)
                self._notices.ask(
                    tr("{reason} Replace it?", reason=error),
                    Offer(tr("Replace"), tr("Lose what was written there since"), overwrite),
                    Offer(tr("Save as…"), tr("Keep both"), self.save_as),
                    passing=True,
                )

    def save_as(self) -> None:
        if path := self._ask_path((saved.SUFFIX,)):
            self._write(path)

    def _hold_step(self) -> None:
        """Fixes the step of a growing timeline before saving, as “the latest” will change."""
        timeline = self._store.frame.timeline if self._store.frame else None
        if timeline and timeline.is_growing and self._store.state.step is None:
            self._store.update(step=timeline.step)

    def _export(self, suffixes: tuple[str, ...], ribbon: bool) -> None:
        with self._reporting():
            frame, _ = focus_of(self._current_frame())
            if path := self._ask_path(suffixes):
                make = partial(
                    export, frame, path.suffix.lower(), ribbon=ribbon, style=self._style()
                )
                self._session.exporter.save(path, make)

    def _export_view(self, suffixes: tuple[str, ...]) -> None:
        with self._reporting():
            frame, _ = result_of(self._current_frame())
            if path := self._ask_path(suffixes, frame.state.view):
                make = partial(export_view, frame, path.suffix.lower(), style=self._style())
                self._session.exporter.save(path, make)

    def _export_page(self) -> None:
        with self._reporting():
            make = self._session.page(focus_of(self._current_frame())[0])
            if path := self._ask_path((".html",), "attention"):
                self._session.exporter.save(path, make)

    def _export_lesson(self) -> None:
        with self._reporting():
            lesson.check_lesson(frame := focus_of(self._current_frame())[0])
            make = partial(lesson.lesson, frame, self._session.traces(frame))
            if path := self._ask_path((".html",), "lesson"):
                self._session.exporter.save(path, make)
                self._notices.ask(lesson.contents(frame), passing=True)

    def _picture(self, panel: QWidget) -> QImage:
        if not panel.isVisible() or panel.size().isEmpty():
            raise HeadscopeError("That panel is not on screen. Go to a room that shows it.")
        with theme.styled(panel, self._look()):
            return render.picture(panel)

    def _save_picture(self, panel: QWidget) -> None:
        with self._reporting():
            image = self._picture(panel)
            if path := self._ask_path((".png",)):
                self._session.exporter.save(path, partial(render.png, image))

    def _copy_picture(self, panel: QWidget) -> None:
        with self._reporting():
            QGuiApplication.clipboard().setImage(self._picture(panel))
            self.told.emit(tr("Copied the picture."))

    def _copy(self, write: Callable[[Frame], str]) -> None:
        with self._reporting():
            with in_english():
                code = write(focus_of(self._current_frame())[0])
            QGuiApplication.clipboard().setText(code)
            self.told.emit(tr("Copied the script."))
            sources = self._store.state.sources
            if shown := [x for x in sources if Path(x).anchor and repr(x)[1:-1] in code]:
                said = tr(
                    "The script holds the full path {path}. Change that before you hand it on.",
                    path=listed(shown),
                )
                self._notices.ask(said, passing=True)

    def _current_frame(self) -> Frame:
        frame = self._store.current_frame
        if frame is None:
            raise HeadscopeError(NOT_YET)
        return frame

    def _look(self) -> theme.Theme:
        return theme.LIGHT if self.light.isChecked() else theme.current()

    def _style(self) -> Style:
        return Style(self._look(), self.captioned.isChecked())

    def _folder(self) -> str:
        return next((str(path.parent) for path in self._preferences.recent_files), "")

    def _ask_path(self, suffixes: tuple[str, ...], stem: str = "") -> Path | None:
        kinds = {f"{translated(KINDS[suffix])} (*{suffix})": suffix for suffix in suffixes}
        stem = stem or f"head-{'-'.join(map(str, self._store.shown.head))}"
        start = str(Path(self._folder(), stem))
        name, kind = QFileDialog.getSaveFileName(self._window, tr("Save"), start, ";;".join(kinds))
        if not name or Path(name).suffix.lower() in suffixes:
            return Path(name) if name else None
        path = Path(name + kinds.get(kind, suffixes[0]))
        if path.exists():  # the dialog asked about the name as it was typed, not about this one
            self._store.complained.emit(
                tr("{name} exists. To replace it, choose it by name.", name=path.name)
            )
            return None
        return path

    def _write(self, path: Path) -> None:
        with self._reporting():
            self._write_with(path, partial(self._document.save_as, path))

    def _write_with(self, path: Path, save: Callable[[Weights], None]) -> None:
        """Saves by calling `save` with the model's fingerprint and revision.

        It then tells the user, once, what the file holds beyond what is on screen.
        """
        weights = self._session.weights
        self._hold_step()
        kept = self._session.keep_models_beside(path)
        save(weights)
        self._tell_saved(path)
        unseen = saved.unseen_in(self._document.state, path)
        told = [tr("The model is kept beside it, as {name}.", name=folder.name) for folder in kept]
        told += [unseen] if unseen and (path, unseen) != self._last_unseen else []
        self._last_unseen = path, unseen
        if told:
            self._notices.ask(sentences(tr("Saved {name}.", name=path.name), *told), passing=True)

    def _tell_saved(self, path: Path) -> None:
        self.told.emit(tr("Saved {name}.", name=path.name))

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except HeadscopeError as error:
            self._store.complained.emit(str(error))


def _caption(draft: Draft) -> str:
    state = draft.state
    words = " ".join((state.text or state.notes or "")[:200].split())
    if len(words) > 44:
        words = f"{words[:43]}…"
    extras = {
        tr("with notes"): state.notes,
        tr("with pairs"): state.pairs,
        tr("with masks"): state.masks,
        tr("with a head of your own"): state.design,
        tr("an earlier version"): draft.is_earlier_version,
    }
    held = [phrase for phrase, is_there in extras.items() if is_there]
    caption = translated(with_commas([f"“{plain_caption(words)}”", *held]))
    when = draft.time.strftime(tr("%d %b, %H:%M"))
    return f"{caption}\t{when}"
