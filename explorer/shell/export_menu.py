"""The Export menu, and the actions that copy a figure or code."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtGui import QActionGroup, QGuiApplication, QImage
from PySide6.QtWidgets import QMenu, QWidget

from headscope.explorer.compute.frame import NOT_YET, Frame
from headscope.explorer.exports import lesson
from headscope.explorer.exports.export import (
    Style,
    export,
    export_view,
    export_wall,
    focus_of,
    result_of,
)
from headscope.explorer.exports.figure_size import FigureSize
from headscope.explorer.exports.script import script
from headscope.explorer.exports.textbook import textbook
from headscope.explorer.exports.wall import finished_wall
from headscope.explorer.session.session import Session
from headscope.explorer.shell.notices import Notices
from headscope.language import (
    Message,
    in_english,
    join_with_and,
    tr,
)
from headscope.models.errors import HeadscopeError
from headscope.widgets.base import theme
from headscope.widgets.controls.buttons import add_action

FIGURE_SUFFIXES = (".svg", ".pdf", ".png")
SIZES = (
    (None, Message("As large as it needs"), Message("Figures have no fixed size")),
    (FigureSize.SLIDE, Message("For a slide"), Message("Figures fill a page of 16:9")),
    (
        FigureSize.COLUMN,
        Message("For a paper's column"),
        Message("Figures are 5.5 inches wide, with type of 7 points or more"),
    ),
)


class ExportMenu(QMenu):
    """Writes figures, numbers and pages, of what is on screen."""

    status_message = Signal(str)

    def __init__(
        self,
        session: Session,
        notices: Notices,
        ask_save_path: Callable[[tuple[str, ...], str], Path | None],
        parent: QWidget,
    ) -> None:
        """`ask_save_path` takes the suffixes to offer, and a name to suggest or ""."""
        super().__init__(tr("&Export"), parent)
        self._session = session
        self._store = session.store
        self._notices = notices
        self._ask_save_path = ask_save_path
        self._size: FigureSize | None = None
        tip = tr("The centre view as SVG, PDF or PNG, with a caption")
        add_action(self, tr("View as a figure…"), tip, partial(self._export_view, FIGURE_SUFFIXES))
        tip = tr("The centre view's numbers, for a spreadsheet")
        add_action(self, tr("View as CSV…"), tip, partial(self._export_view, (".csv",)))
        self.addSeparator()
        tip = tr("SVG, PDF or PNG, with a legend and a caption")
        add_action(self, tr("Grid as a figure…"), tip, partial(self._export_head, FIGURE_SUFFIXES))
        tip = tr("The row of tokens with its arcs")
        export_ribbon = partial(self._export_head, FIGURE_SUFFIXES, ribbon=True)
        add_action(self, tr("Tokens as a figure…"), tip, export_ribbon)
        tip = tr("The numbers in the grid, for a spreadsheet")
        add_action(self, tr("Grid as CSV…"), tip, partial(self._export_head, (".csv",)))
        tip = tr("This head's ids, vectors, scores and weights")
        add_action(self, tr("Head as .npz…"), tip, partial(self._export_head, (".npz",)))
        self.addSeparator()
        tip = tr("Every head's pattern, or the numbers that Find shows")
        add_action(
            self, tr("All heads as a figure…"), tip, partial(self._export_wall, FIGURE_SUFFIXES)
        )
        add_action(self, tr("All heads as CSV…"), tip, partial(self._export_wall, (".csv",)))
        self.addSeparator()
        tip = tr("One file with the tokens, all heads and the grid, for any browser")
        add_action(self, tr("A web page to share…"), tip, self._export_page)
        tip = tr("That page with your notes, A and B, and the next word without each head")
        add_action(self, tr("A page with a lesson…"), tip, self._export_lesson)
        self.addSeparator()
        sizes = QActionGroup(self)
        for size, caption, tip in SIZES:
            action = add_action(self, caption, tip, partial(self._choose_size, size))
            action.setCheckable(True)
            sizes.addAction(action).setChecked(size is None)
        self.addSeparator()
        self.light_background = add_action(
            self, tr("On a light background"), tr("Whatever the theme"), lambda: None
        )
        self.with_caption = add_action(
            self, tr("With a caption"), tr("Off for a paper"), lambda: None
        )
        for action in (self.light_background, self.with_caption):
            action.setCheckable(True)
            action.setChecked(True)

    def add_copy_actions(self, menu: QMenu) -> None:
        tip = tr("To the clipboard, as Export would write it")
        add_action(menu, tr("&Copy the view as a figure"), tip, self._copy_figure)
        tip = tr("A script that gives the numbers on screen")
        add_action(
            menu, tr("Copy as P&ython"), tip, partial(self._copy_code, script), "Ctrl+Shift+C"
        )
        tip = tr("The chosen head in a few lines of torch, as a textbook writes it")
        add_action(
            menu, tr("Copy the &head as plain torch"), tip, partial(self._copy_code, textbook)
        )

    def _choose_size(self, size: FigureSize | None) -> None:
        self._size = size

    def _export_head(self, suffixes: tuple[str, ...], ribbon: bool = False) -> None:
        """Exports the chosen head's grid or arrays or, with `ribbon`, the row of tokens."""
        with self._store.reporting_errors():
            frame = self._exportable_frame()
            if path := self._ask_save_path(suffixes, ""):
                suffix = path.suffix.lower()
                build = partial(export, frame, suffix, ribbon=ribbon, style=self._export_style())
                self._session.exporter.save(path, build)

    def _export_view(self, suffixes: tuple[str, ...]) -> None:
        with self._store.reporting_errors():
            frame, _ = result_of(self._current_frame())
            if path := self._ask_save_path(suffixes, frame.state.view):
                build = partial(export_view, frame, path.suffix.lower(), style=self._export_style())
                self._session.exporter.save(path, build)

    def _export_wall(self, suffixes: tuple[str, ...]) -> None:
        with self._store.reporting_errors():
            frame = self._exportable_frame()
            finished_wall(frame)
            if path := self._ask_save_path(suffixes, "all-heads"):
                build = partial(export_wall, frame, path.suffix.lower(), style=self._export_style())
                self._session.exporter.save(path, build)

    def _export_page(self) -> None:
        with self._store.reporting_errors():
            build = self._session.page(self._exportable_frame())
            if path := self._ask_save_path((".html",), "attention"):
                self._session.exporter.save(path, build)

    def _export_lesson(self) -> None:
        with self._store.reporting_errors():
            frame = self._exportable_frame()
            lesson.check_lesson(frame)
            build = partial(lesson.lesson, frame, self._session.traces(frame))
            if path := self._ask_save_path((".html",), "lesson"):
                self._session.exporter.save(path, build)
                self._notices.ask(lesson.contents(frame), transient=True)

    def _copy_figure(self) -> None:
        with self._store.reporting_errors():
            png = export_view(self._current_frame(), ".png", style=self._export_style())
            assert isinstance(png, bytes)
            QGuiApplication.clipboard().setImage(QImage.fromData(png))
            self.status_message.emit(tr("Copied the picture."))

    def _copy_code(self, generate: Callable[[Frame], str]) -> None:
        """Copies generated code to the clipboard, and warns if it contains an absolute path."""
        with self._store.reporting_errors():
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

    def _export_style(self) -> Style:
        colours = theme.LIGHT if self.light_background.isChecked() else theme.current()
        return Style(colours, self.with_caption.isChecked(), self._size)


def _as_in_string_literal(text: str) -> str:
    """Returns text as it is escaped between the quotes of a Python string."""
    return repr(text)[1:-1]
