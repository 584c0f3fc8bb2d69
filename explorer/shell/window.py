"""The main window, which assembles the panels and the menus."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import (
    QCloseEvent,
    QDragEnterEvent,
    QDropEvent,
    QGuiApplication,
    QKeySequence,
    QResizeEvent,
)
from PySide6.QtWidgets import QMainWindow, QMenuBar, QWidget

from headscope.explorer.document.document import Document
from headscope.explorer.document.preferences import Preferences
from headscope.explorer.document.state import State
from headscope.explorer.panels.grid import GridPanel
from headscope.explorer.panels.head_card import HeadsPanel
from headscope.explorer.panels.notes import NotesPanel
from headscope.explorer.panels.predictions import PredictionsPanel
from headscope.explorer.panels.text import TextPanel
from headscope.explorer.panels.timeline import TimelineBar
from headscope.explorer.registry import Pane
from headscope.explorer.session.session import Session
from headscope.explorer.session.store import Store
from headscope.explorer.shell import menus
from headscope.explorer.shell.centre import ViewsPanel
from headscope.explorer.shell.examples import EXAMPLES
from headscope.explorer.shell.faults import log_to
from headscope.explorer.shell.file_menu import FileMenu
from headscope.explorer.shell.model_menu import ModelMenu
from headscope.explorer.shell.notices import Notices
from headscope.explorer.shell.pairs_menu import PairsMenu
from headscope.explorer.shell.presenter import Presenter
from headscope.explorer.shell.rail import Rail
from headscope.explorer.shell.speech import speak
from headscope.explorer.shell.status import Status
from headscope.explorer.shell.tour.guide import Tour
from headscope.explorer.shell.tour.stops import Part
from headscope.explorer.tables.files import dropped_tables
from headscope.language import tr
from headscope.models.errors import HeadscopeError
from headscope.models.loading.catalog import is_model_path
from headscope.widgets.base import theme
from headscope.widgets.base.layout import ScrollArea, boxed, column, row
from headscope.widgets.base.sizes import px, scale, sized
from headscope.widgets.controls.banner import Offer
from headscope.widgets.controls.buttons import add_action, button, restyle
from headscope.widgets.controls.splitter import Splitter

REMEMBER_EVERY = 1000  # milliseconds; this much is lost if the app is killed
USUAL = QSize(1440, 900)
ROOMY = QSize(1100, 600)  # at 100% scale; a scaled window with less room folds its side panels away
FRAME = QSize(0, 32)  # room for the title bar, whose height is not known before it shows
NARROWEST_HEADS = 300  # in a scaled window
SIZES = {"rows": (172, 660), "columns": (360, 660, 350), "right": (428, 224)}


class Window(QMainWindow):
    """The main window. It owns the Document, the Store and the Session."""

    def __init__(
        self, state: State, preferences: Preferences, device: str = "cpu", language: str = ""
    ) -> None:
        """`language` overrules the one in the preferences, for as long as this window is open."""
        super().__init__()
        self.preferences = preferences
        self._device = device
        log_to(preferences.log)
        self._apply_theme()
        self.document = Document(state, preferences)
        self._build(language or preferences.text("language"))
        self.setMinimumSize(1000, 560)
        self.setAcceptDrops(True)
        if not self.restoreGeometry(preferences.layout("layout/window")):
            self.resize(USUAL.boundedTo(self.screen().availableSize() - FRAME))
        self._restore_layout()
        self._forgetful = self._may_lose_work = self._was_interrupted = False
        self._clock = QTimer(self, interval=REMEMBER_EVERY)
        self._clock.timeout.connect(self._remember)
        self._clock.start()
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self.text.editor.setFocus()

    def open(self, path: Path) -> None:
        if is_model_path(path):
            self.models.open(str(path.absolute()))
            return
        try:
            tables = dropped_tables(path)
        except HeadscopeError as error:
            self.notices.complain(str(error))
            return
        if tables:
            self.pairs.take(tables)
        else:
            self.files.open(path)

    def choose_theme(self, name: str) -> None:
        self.preferences.set("theme", name)
        self._apply_theme()

    def choose_language(self, code: str) -> None:
        """Builds the panels and menus anew. The document, its history and the open model stay."""
        self.preferences.set("language", code)
        if not self.session.exporter.finish():  # the banner will say why
            return
        self._remember()
        engine = self.session.open_engine
        stop = self.tour.number
        guess = self.tour.guessed
        self.session.close()
        parts = self.takeCentralWidget(), self.menuBar(), self.files, self.session, self.store
        for old in filter(None, parts):
            old.deleteLater()
        self.setMenuBar(QMenuBar())
        self._build(code)
        self._restore_layout()
        if engine:
            self.session.adopt(engine)
        self.store.show(None)
        self.document.changed()
        if self.document.is_aside:
            self.tour.narrate_stop(stop, guess)
        self.text.editor.setFocus()

    def reset_layout(self) -> None:
        for name, splitter in self.splitters.items():
            splitter.setSizes(SIZES[name])

    def close_anyway(self) -> None:
        self._may_lose_work = True
        self.close()

    def interrupt(self) -> None:
        """Closes the window on a signal. Work that cannot be kept stops only the first try."""
        self._may_lose_work = self._was_interrupted
        self._was_interrupted = True
        if not (self.close() or self.close()):  # an export that fails refuses the first
            print("headscope: your work cannot be kept. See the window.", file=sys.stderr)

    def closeEvent(self, event: QCloseEvent) -> None:
        self._remember(is_leaving=True)
        if self.document.autosave.unwritten and not self._may_lose_work:
            self.notices.ask(
                tr(
                    "Your work could not be kept as a draft, and would be lost. Make room on the "
                    "disk, or save it somewhere else. Earlier work is under File → Open recent."
                ),
                Offer(tr("Save as…"), tr("Save the work on screen to a file"), self.files.save_as),
                Offer(tr("Close anyway"), tr("Lose what was not kept"), self.close_anyway),
            )
            event.ignore()
            return
        self.hide()  # at once, though the threads may take a moment
        if not self.session.exporter.finish():  # the banner will say why
            self.show()
            event.ignore()
            return
        self._clock.stop()
        self.document.autosave.release()
        theme.rescale(1)  # the scale is the application's, and another window may follow
        self.session.close()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if scale() > 1:
            self._enter_room()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        for url in event.mimeData().urls():
            if url.isLocalFile():
                self.open(Path(url.toLocalFile()))
                event.acceptProposedAction()

    def _build(self, language: str) -> None:
        obstacle = speak(language)
        self.store = Store(self.document, self)
        self.session = Session(self.store, self._device, self)
        self._build_panels()
        self._build_menus(language)
        self._show_title()
        self.store.changed.connect(self._show_title)
        if obstacle:
            self.notices.report(HeadscopeError(obstacle))

    def _build_panels(self) -> None:
        store = self.store
        session = self.session
        self.models = ModelMenu(session, self.preferences)
        self.notices = Notices(session, self.models.ask_for)
        self.body = QWidget()
        self.tour = Tour(session, self.body)
        self.tour_button = button(tr("Tour"), tr("A few steps through the idea"), self.tour.begin)
        self._invite_to_tour()
        self.tour.moved.connect(partial(self.preferences.set, "toured", "yes"))
        self.tour.moved.connect(self._invite_to_tour)
        self.rail = Rail(store)
        self.pairs = PairsMenu(session, self.notices)
        self.text = TextPanel(session, EXAMPLES, self.models, self.pairs, self.tour_button)
        self.heads = HeadsPanel(store)
        self.notes = NotesPanel(store)
        self.grid = GridPanel(store)
        self.predictions = PredictionsPanel(store)
        lower = column(self.predictions, spacing=theme.GAP)
        self.views = ViewsPanel(session, lower)
        self.status = Status(session)
        self.timeline = TimelineBar(session)

        self._under_grid = boxed(lower)
        right = Splitter(Qt.Orientation.Vertical, self.grid, self._under_grid)
        columns = Splitter(Qt.Orientation.Horizontal, self.heads, self.views, right)
        rows = Splitter(Qt.Orientation.Vertical, self.text, columns)
        rows.favour_second(up_to=USUAL.height())
        columns.favour_second(up_to=USUAL.width())
        store.changed.connect(self._enter_room)
        self.text.wants.connect(rows.lend)
        self.splitters = {"rows": rows, "columns": columns, "right": right}
        rooms = row(self.rail, rows, spacing=theme.GAP)
        rooms.setStretchFactor(rows, 1)
        layout = column(
            self.tour,
            self.notices.model,
            self.notices.error,
            self.notes,
            rooms,
            self.timeline,
            spacing=theme.GAP,
        )
        layout.setStretchFactor(rooms, 1)
        sized(layout.setContentsMargins, theme.GAP, theme.GAP, theme.GAP, 0)
        self.body.setLayout(layout)
        self.presenter = Presenter(
            self,
            self.status.tell,
            rows,
            self._panels(),
            self.views,
            self._enter_room,
        )
        self.tour.moved.connect(partial(self.presenter.fill, None))  # a stop needs all its panels
        self.setCentralWidget(ScrollArea(self.body))
        self.setStatusBar(self.status)

    def _invite_to_tour(self) -> None:
        is_new = not self.preferences.text("toured")
        self.tour_button.setText(tr("Take the tour") if is_new else tr("Tour"))
        restyle(self.tour_button, "inviting", is_new)

    def _panels(self) -> dict[str, QWidget]:
        return {
            tr("The text and tokens"): self.text,
            tr("All heads"): self.heads,
            tr("The centre view"): self.views,
            tr("The attention grid"): self.grid,
            tr("The next token"): self.predictions,
        }

    def _build_menus(self, language: str) -> None:
        pictured = self._panels() | {tr("The whole window"): self.body}
        self.files = FileMenu(self.session, self.preferences, self.notices, pictured, self)
        self.files.told.connect(self.status.tell)
        self.files.addSeparator()
        self.files.addMenu(self.models.menu()).setText(tr("&Model"))
        self.files.addSeparator()
        quit_keys = QKeySequence.StandardKey.Quit, QKeySequence.StandardKey.Close, "Ctrl+Q"
        add_action(self.files, tr("&Quit"), tr("Your work is remembered"), self.close, *quit_keys)
        bar = self.menuBar()
        bar.addMenu(self.files)
        menus.fill_edit_menu(edit := bar.addMenu(tr("&Edit")), self.store, self.text.editor)
        add_action(
            edit,
            tr("Write &notes"),
            tr("A few lines that are saved with the file"),
            self.notes.write,
        )
        view = bar.addMenu(tr("&View"))
        menus.fill_view_menu(view, self.store)
        view.addSeparator()
        self.presenter.fill_menu(view)
        view.addSeparator()
        menus.fill_theme_menu(view, self.preferences.text("theme"), self.choose_theme)
        menus.fill_language_menu(view, language, self.choose_language)
        add_action(
            view,
            tr("Reset the &layout"),
            tr("Give the panels their usual sizes"),
            self.reset_layout,
        )
        menus.fill_heads_menu(bar.addMenu(tr("He&ads")), self.store, self)
        menus.fill_help_menu(bar.addMenu(tr("&Help")), self, self.tour)

    def _enter_room(self) -> None:
        beside = self.store.state.view.panes
        parts = {self.heads: Pane.HEADS, self.splitters["right"]: Pane.GRID}
        unwanted: list[QWidget] = [part for part, flag in parts.items() if flag not in beside]
        unwanted += self._not_in_tour()
        if scale() > 1 and not (self.presenter.filling or self.document.is_aside):
            room = self.size() / scale()  # the tour points at these panels, so it scrolls instead
            unwanted += [self.heads] if room.width() < ROOMY.width() else []
            unwanted += [self._under_grid] if room.height() < ROOMY.height() else []
        self.heads.setMinimumWidth(px(NARROWEST_HEADS) if scale() > 1 else 0)
        self.presenter.arrange(unwanted)
        if not self.presenter.filling:
            self.splitters["rows"].fold(Pane.TOKENS not in beside)

    def _not_in_tour(self) -> list[QWidget]:
        """Returns the panels that the tour's present stop does not speak of."""
        shown = self.tour.shown
        parts = {
            Part.HEADS: self.heads,
            Part.VIEW: self.views,
            Part.GRID: self.grid,
            Part.BELOW: self._under_grid,
            Part.GRID | Part.BELOW: self.splitters["right"],
        }
        return [widget for part, widget in parts.items() if not part & shown]

    def _show_title(self) -> None:
        """Shows the file's name in the title. Qt turns [*] into its sign of unsaved changes."""
        path = self.document.path
        title = f"{path.name.replace('[*]', '[*][*]')}[*] – headscope" if path else "headscope"
        if title != self.windowTitle():
            self.setWindowModified(False)
            self.setWindowTitle(title)
        self.setWindowModified(self.document.is_modified)

    def _apply_theme(self) -> None:
        system_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        dark = {"light": False, "dark": True}.get(self.preferences.text("theme"), system_dark)
        theme.apply(theme.DARK if dark else theme.LIGHT)

    def _restore_layout(self) -> None:
        self.reset_layout()
        for name, splitter in self.splitters.items():
            splitter.restoreState(self.preferences.layout(f"layout/{name}"))

    def _remember(self, *, is_leaving: bool = False) -> None:
        if self.isVisible() and not self.presenter.filling:
            self.preferences.set("layout/window", self.saveGeometry())
            for name, splitter in self.splitters.items():
                self.preferences.set(f"layout/{name}", splitter.chosen_sizes)
        try:
            self.document.remember(is_leaving=is_leaving)
        except HeadscopeError as error:
            if not self._forgetful:  # once is enough
                self.notices.report(
                    HeadscopeError("Your work cannot be remembered. {reason}", reason=error)
                )
            self._forgetful = True
        else:
            self._forgetful = False
