"""The File menu: open, save and export."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication, QImage, QKeySequence
from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from headscope.explorer.files import figures, saved
from headscope.explorer.files.disk import write_whole
from headscope.explorer.files.export import export, focus_of
from headscope.explorer.files.memory import Memory
from headscope.explorer.files.script import script
from headscope.explorer.frames.frame import Frame
from headscope.explorer.store import Store
from headscope.models.errors import HeadscopeError
from headscope.models.sources.catalog import needs_download
from headscope.widgets import theme
from headscope.widgets.controls import add_action, plain_caption

Keys = QKeySequence.StandardKey
KINDS = {
    saved.SUFFIX: "headscope file",
    ".svg": "SVG figure",
    ".pdf": "PDF figure",
    ".png": "PNG image",
    ".csv": "CSV table",
    ".npz": "numpy arrays",
}
FIGURES = (".svg", ".pdf", ".png")


class FileMenu(QMenu):
    opening = Signal()  # a file has been read, and is about to replace the State
    wants_download = Signal(object)
    told = Signal(str)

    def __init__(
        self, store: Store, memory: Memory, panels: Mapping[str, QWidget], window: QWidget
    ) -> None:
        super().__init__("&File", window)
        self._store, self._memory, self._window = store, memory, window
        self.path: Path | None = None
        self._opened_at = 0
        store.history.indexChanged.connect(self._history_moved)
        add_action(self, "&Open…", "A .headscope file, or any text file", self._ask_open, Keys.Open)
        self.recent = self.addMenu("Open &recent")
        self.recent.aboutToShow.connect(self._list_recent)
        add_action(self, "&Save", "Save everything you chose", self._save, Keys.Save)
        add_action(self, "Save &as…", "Save to a new file", self._save_as, "Ctrl+Shift+S")
        self.addSeparator()
        exports = self.addMenu("&Export")
        for caption, tip, suffixes, ribbon in (
            ("Grid as a figure…", "SVG, PDF or PNG, with a legend and a caption", FIGURES, False),
            ("Tokens as a figure…", "The row of tokens with its arcs", FIGURES, True),
            ("Grid as CSV…", "The numbers in the grid, for a spreadsheet", (".csv",), False),
            ("Head as .npz…", "This head's ids, vectors, scores and weights", (".npz",), False),
        ):
            add_action(exports, caption, tip, partial(self._export, suffixes, ribbon))
        exports.addSeparator()
        self.light = add_action(
            exports, "On a light background", "Whatever the theme", lambda: None
        )
        self.light.setCheckable(True)
        self.light.setChecked(True)
        as_png, to_clipboard = (
            self.addMenu("Save a &picture of"),
            self.addMenu("&Copy a picture of"),
        )
        for name, panel in panels.items():
            add_action(as_png, f"{name}…", "As a sharp PNG", partial(self._save_picture, panel))
            add_action(to_clipboard, name, "To the clipboard", partial(self._copy_picture, panel))
        tip = "A script that gives the numbers on screen"
        add_action(self, "Copy as P&ython", tip, self._copy_script, "Ctrl+Shift+C")

    def open(self, path: Path) -> None:
        with self._reporting():
            content = saved.read_file(path)
            self.opening.emit()
            now = self._store.state
            state = saved.opened(content, now)
            missing = state.model != now.model and needs_download(state.model.source)
            self._store.set(replace(state, model=now.model) if missing else state, "open")
            self.note_opened(path, whole=not (missing or isinstance(content, str)))
            if missing:
                self.wants_download.emit(state.model)

    def note_opened(self, path: Path, *, whole: bool) -> None:
        """Save writes back only to a file that the State came from whole, so none loses a part."""
        self._memory.add_file(path)
        self._opened_at = self._store.history.index()
        self._save_into(path if whole else None)

    def forget_path(self) -> None:
        self._save_into(None)

    def _save_into(self, path: Path | None) -> None:
        self.path = path and path.absolute()
        self._window.setWindowTitle(f"{path.name} – headscope" if path else "headscope")

    def _history_moved(self, index: int) -> None:
        if index < self._opened_at:  # the opening itself was undone
            self._opened_at = 0
            self.forget_path()

    def _ask_open(self) -> None:
        kinds = f"headscope and text files (*{saved.SUFFIX} *.txt *.md);;All files (*)"
        if name := QFileDialog.getOpenFileName(self._window, "Open", self._folder(), kinds)[0]:
            self.open(Path(name))

    def _list_recent(self) -> None:
        self.recent.clear()
        for path in self._memory.recent_files:
            add_action(self.recent, plain_caption(path.name), str(path), partial(self.open, path))
        if self.recent.isEmpty():
            self.recent.addAction("Nothing yet").setEnabled(False)

    def _save(self) -> None:
        if self.path and self._store.history.isActive():  # in the tour, the State is not the file's
            self._write(self.path, self._save_to)
        else:
            self._save_as()

    def _save_as(self) -> None:
        self._write(self._ask_path((saved.SUFFIX,)), self._save_to)

    def _save_to(self, path: Path) -> None:
        saved.save(self._store.state, path)
        self._memory.add_file(path)
        if self._store.history.isActive():
            self._save_into(path)

    def _export(self, suffixes: tuple[str, ...], ribbon: bool) -> None:
        with self._reporting():
            frame, _ = focus_of(self._current_frame())
            write = partial(export, frame, ribbon=ribbon, look=self._look())
            self._write(self._ask_path(suffixes), write)

    def _picture(self, panel: QWidget) -> QImage:
        with theme.using(self._look()):
            return figures.picture(panel)

    def _save_picture(self, panel: QWidget) -> None:
        data = figures.png(self._picture(panel))
        self._write(self._ask_path((".png",)), lambda path: write_whole(path, data))

    def _copy_picture(self, panel: QWidget) -> None:
        QGuiApplication.clipboard().setImage(self._picture(panel))
        self.told.emit("Copied the picture.")

    def _copy_script(self) -> None:
        with self._reporting():
            QGuiApplication.clipboard().setText(script(self._current_frame()))
            self.told.emit("Copied the script.")

    def _current_frame(self) -> Frame:
        frame = self._store.frame
        if frame is None or frame.state != self._store.shown:
            raise HeadscopeError("The results are still being computed. Try again in a moment.")
        return frame

    def _look(self) -> theme.Theme:
        return theme.LIGHT if self.light.isChecked() else theme.current()

    def _folder(self) -> str:
        return next((str(path.parent) for path in self._memory.recent_files), "")

    def _ask_path(self, suffixes: tuple[str, ...]) -> Path | None:
        kinds = {f"{KINDS[suffix]} (*{suffix})": suffix for suffix in suffixes}
        start = str(Path(self._folder(), f"head-{'-'.join(map(str, self._store.shown.head))}"))
        name, kind = QFileDialog.getSaveFileName(self._window, "Save", start, ";;".join(kinds))
        if not name or Path(name).suffix.lower() in suffixes:
            return Path(name) if name else None
        path = Path(name + kinds.get(kind, suffixes[0]))
        if path.exists():  # the dialog asked about the name as it was typed, not about this one
            self._store.complained.emit(f"{path.name} exists. To replace it, choose it by name.")
            return None
        return path

    def _write(self, path: Path | None, write: Callable[[Path], None]) -> None:
        if path:
            with self._reporting():
                write(path)
                self.told.emit(f"Saved {path.name}.")

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except HeadscopeError as error:
            self._store.complained.emit(str(error))
